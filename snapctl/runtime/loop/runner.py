"""One run of a controller: its lifespan, its queue, and the workers that run its passes."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from prometheus_client.registry import Collector

from informers import Key, UnreadableError
from snapctl.errors import LeadershipLostError, SnapctlError, traceback_of
from snapctl.model.resource import ObjectMeta
from snapctl.runtime.context import Context, Runtime, Services
from snapctl.runtime.controller import Controller, Trigger
from snapctl.runtime.events import Occurrence, Subject
from snapctl.runtime.health import Problem
from snapctl.runtime.lasting_warnings import LastingWarnings
from snapctl.runtime.loop.caches import ControllerCaches
from snapctl.runtime.loop.dispatcher import Dispatcher, unwrapped
from snapctl.runtime.loop.hot_loops import HotLoops
from snapctl.runtime.loop.observer import PassObserver
from snapctl.runtime.loop.own_writes import OwnWrites
from snapctl.runtime.loop.retries import Retries
from snapctl.runtime.loop.router import Cause, EventRouter
from snapctl.runtime.loop.running import RunningPass, RunningPasses
from snapctl.runtime.loop.shard_gate import ShardGate
from snapctl.runtime.loop.triggers import follow_trigger
from snapctl.runtime.metrics import RESULTS, Metrics, registered_by_lifespan
from snapctl.runtime.tasks import OnFailure, Tasks, is_being_cancelled
from workqueue import LOW_PRIORITY, ExponentialRateLimiter, ShutDownError, WorkQueue

HUNG_AFTER = 2.0
_SWEEP_PERIOD = 30.0
_LOOK_UP_RETRY = 1.0

OnFault = Callable[[str, Key | str, BaseException], None]
"""Is told a controller's name, what its code failed on, and the error. Strict tests use it."""

current_runner = ContextVar["Runner | None"]("current_runner", default=None)
"""The runner whose pass, trigger or lifespan the current task belongs to."""


@dataclass(frozen=True)
class Tuning:
    """The manager's defaults for its controllers. Times are seconds."""

    workers: int
    resync: float
    retry_start: float
    retry_max: float


class Runner:
    """Runs a controller's passes from `start` to `stop`. To start the controller again, make a new one."""

    def __init__(
        self,
        controller: Controller[Any],
        caches: ControllerCaches,
        own_writes: OwnWrites,
        services: Services,
        metrics: Metrics,
        tuning: Tuning,
        gate: ShardGate | None,
        on_failure: OnFailure,
        on_fault: OnFault,
    ) -> None:
        name = controller.name
        limiter = ExponentialRateLimiter(tuning.retry_start, tuning.retry_max)
        self.queue = WorkQueue[Key](name, rate_limiter=limiter, clock=services.clock)
        self._observer = PassObserver(name, services.clock)
        self.retries = Retries(self.queue, metrics)
        self.lifespan_collectors: list[Collector] = []
        self.has_started = self.has_stopped = False
        self.passes = 0
        self._controller = controller
        self._caches = caches
        self._services = services
        self._gate = gate
        self._runtime = Runtime(services)
        self._on_fault = partial(on_fault, name)
        self._worker_count = controller.workers or tuning.workers
        self._resync = tuning.resync if controller.resync is None else controller.resync
        self._router = EventRouter(controller, caches, self._wake, self._forget, self._on_fault)
        self._dispatcher = Dispatcher(controller, self._router, self.retries)
        self._own_writes = own_writes
        self._hot_loops = HotLoops(tuning.retry_start, tuning.retry_max)
        self.running = RunningPasses(HUNG_AFTER)
        self._waiting_for_cache: set[Key] = set()
        self._paused: set[Key] = set()  # keys that came up while a required kind was unavailable
        self._workers, self._helpers, self._lifespan = Tasks(on_failure), Tasks(on_failure), Tasks(on_failure)
        self._is_open = False
        self._closing = asyncio.Event()

        metrics.workers.labels(name).set(self._worker_count)
        metrics.active.labels(name).set_function(lambda: len(self.running))
        self._results = {result: metrics.passes.labels(name, result) for result in RESULTS}
        self._seconds = metrics.seconds.labels(name)

    @property
    def is_working(self) -> bool:
        """Whether a pass is under way. After `stop`, that is one which ignores its cancellation."""
        return bool(self.running)

    @property
    def unsettled(self) -> str:
        """What it is still busy with, or "" if it only waits for changes and for `requeue_after`."""
        for keys, what in (
            (self.running, "has a pass under way"),
            (self.retries.pending, "is to be retried"),
            (self._waiting_for_cache, "waits for the cache"),
            (self._paused, "waits for a kind that cannot be read"),
            (self._hot_loops.slowed, "is in a hot loop"),
        ):
            for key in keys:
                return f"{key} {what}"
        return f"{len(self.queue)} keys are queued" if len(self.queue) else ""

    async def start(self) -> None:
        """Open the lifespan, then start the workers. Raises what opening the lifespan raises."""
        opened = asyncio.get_running_loop().create_future()
        self._lifespan.spawn(self._live(opened), f"lifespan of {self._controller.name}")
        await opened
        if self.queue.shutting_down:
            return
        self.has_started = True
        self._router.start(self._resync, wake_all=self._gate is None)
        # A cache gets a shard's objects before their passes may start, so `begin` wakes them, and not their arrival.
        if self._gate is not None:
            self._router.wake_all()
        for trigger in self._controller.triggers:
            self._helpers.spawn(self._follow(trigger), f"trigger of {self._controller.name}")
        self._helpers.spawn(self._sweep(), f"sweep of {self._controller.name}")
        for _ in range(self._worker_count):
            self._workers.spawn(self._work(), self._controller.name)

    async def stop(self, grace: float) -> None:
        """Take no new work, give running passes `grace` seconds, cancel them, and close the lifespan."""
        self._router.stop()
        self.queue.shut_down()
        self._helpers.cancel()
        await _finish(self._workers, grace)
        await self._helpers.wait(HUNG_AFTER)
        self._closing.set()
        await _finish(self._lifespan, max(grace, HUNG_AFTER) if self._is_open else 0)
        self.has_stopped = True

    def cancel_passes(self) -> None:
        self._workers.cancel()

    def begin(self, shards: frozenset[int]) -> None:
        """Give each object of some new shards a pass."""
        if (gate := self._gate) is not None and self.has_started and not self.queue.shutting_down:
            self._router.wake_all(lambda key: gate.shard_of(key) in shards)

    def forget_others(self) -> None:
        """Drop what is remembered of the keys of shards that were given up. Those in the queue go as they come up."""
        if (gate := self._gate) is not None:
            gate.forget_others()
            for key in {*self.retries.pending, *self.retries.last_errors, *self._hot_loops.slowed, *self._paused}:
                if gate.tenure_of(key) is None:
                    self._forget(key)
                    self._paused.discard(key)

    def resume(self) -> None:
        """Queue the keys that were put off while the controller was paused, and give every object a pass."""
        if self.has_started and not self.queue.shutting_down:
            while self._paused:
                self.queue.add(self._paused.pop())
            self._router.wake_all()

    def problems(self) -> list[Problem]:
        """The passes that hang."""
        return self.running.hung(self._controller.name, self._controller.timeout)

    async def _live(self, opened: asyncio.Future[None]) -> None:
        """Keep the lifespan open. One task enters and leaves it, as task groups and context variables require."""
        current_runner.set(self)
        registered_by_lifespan.set(self.lifespan_collectors)
        try:
            lifespan = self._controller.lifespan
            async with nullcontext() if lifespan is None else lifespan(self._runtime):
                self._is_open = True
                if not opened.done():
                    opened.set_result(None)
                await self._closing.wait()
        except Exception as error:
            if isinstance(unwrapped(error), LeadershipLostError):  # the election deals with that
                self._runtime.log.warning(f"its lifespan could not write: {error}")
                self.queue.shut_down()
            elif opened.done():
                raise
            else:
                opened.set_exception(error)
        finally:
            if not opened.done():
                opened.set_result(None)

    def _wake(self, key: Key, cause: Cause, unchanged: bool, why: str) -> None:
        if key in self.running:
            self.running[key].wakes.append((cause, unchanged, why))
        elif self._gate is not None and self._gate.tenure_of(key) is None:
            return
        elif unchanged:
            self._observer.woken(key, why)
            self.queue.add(key, priority=LOW_PRIORITY)
        elif not self.retries.is_own_write(key, cause):
            self._observer.woken(key, why)
            if delay := self._hot_loops.delay_of_wake(key, cause):
                self.queue.add_after(key, delay, priority=0)
            else:
                self.queue.add(key)

    def _forget(self, key: Key) -> None:
        """Drop all that is remembered of an object that is gone."""
        self.retries.forget(key)
        self._hot_loops.forget(key)
        self._observer.forget(key)
        self._services.warnings.forget(key)
        if self._gate is not None:
            self._gate.forget_warnings(key)

    async def _follow(self, trigger: Trigger) -> None:
        current_runner.set(self)
        on_error = partial(self._on_fault, "a trigger")
        await follow_trigger(
            trigger, lambda key: self._wake(key, None, False, "a trigger"), on_error, self._runtime.log
        )

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_PERIOD)
            self._own_writes.sweep()
            self._hot_loops.sweep()

    async def _add_when_cached(self, key: Key) -> None:
        """Queue a key again once the cache shows what its last pass wrote."""
        reported = False
        while True:
            try:
                await self._own_writes.wait(key)
                break
            except Exception as error:
                if not reported:
                    details = {} if isinstance(error, SnapctlError) else {"exception": traceback_of(error)}
                    self._runtime.log.warning(f"cannot look up a write: {error}; retrying", key=str(key), **details)
                reported = True
            await asyncio.sleep(_LOOK_UP_RETRY)
        self._waiting_for_cache.remove(key)
        self.queue.add(key)

    async def _work(self) -> None:
        current_runner.set(self)
        while not self.queue.shutting_down:
            try:
                key = await self.queue.get()
            except ShutDownError:
                return
            try:
                if self.queue.shutting_down or key in self._waiting_for_cache:
                    continue
                if not self._caches.serves(key.namespace):
                    self._paused.add(key)
                elif self._own_writes.caught_up(key):
                    await self._process(key)
                else:
                    self._waiting_for_cache.add(key)
                    self._helpers.spawn(self._add_when_cached(key), f"own writes of {key}")
            finally:
                self.queue.done(key)

    async def _process(self, key: Key) -> None:
        """Run one pass, and arrange the next."""
        services, tenure = self._services, None
        if self._gate is not None and (tenure := self._gate.tenure_of(key)) is not None:
            services = self._gate.services(tenure, services)
        found = self._caches.primary._newest(key)
        if found is None or (self._gate is not None and tenure is None):
            self._forget(key)
            return
        informer, stored = found
        metadata = cast(ObjectMeta, stored.metadata)
        try:
            obj = informer.lister.unpack(stored)
        except UnreadableError as error:
            self._report_unreadable(key, metadata, error, services.warnings)
            return

        ctx = Context(services, self._controller.kind, obj, metadata)
        running = self.running[key] = RunningPass(time.monotonic(), ctx, tenure)
        self.passes += 1
        with self._observer.observing(key) as outcome:
            try:
                failure = await self._dispatcher.run(key, obj, ctx)
            finally:
                del self.running[key]
                self._own_writes.expect(key, ctx._writes, ctx._unanswered)
            if is_being_cancelled():
                raise asyncio.CancelledError
            if ctx._cancelled_at is None:
                self._seconds.observe(time.monotonic() - running.started)
                outcome.result = self._schedule_next(key, ctx, failure)
                self._results[outcome.result].inc()
                if failure is not None:
                    outcome.failure, outcome.error = failure, self.retries.last_errors.get(key)
        for wake in running.wakes:
            self._wake(key, *wake)

    def _schedule_next(self, key: Key, ctx: Context, failure: BaseException | None) -> str:
        """Queue the retry, requeue or renewal of warnings that a pass calls for. Returns the pass's `result` label."""
        if failure is None:
            self.retries.forget(key)
            self._hot_loops.after_pass(key, ctx)
            result = "success" if ctx._requeue_at is None else "requeue_after"
        else:
            result = self.retries.after_failure(key, ctx, failure)
            if key in self.retries.pending:
                self._observer.woken(key, "a failure of its last pass")
            if result == "error":
                self._on_fault(key, failure)
        asked = None if ctx._requeue_at is None else ctx._requeue_at - self._services.clock.monotonic()
        if (delay := self._hot_loops.delay_of_requeue(key, ctx, asked)) is not None:
            self._observer.woken(key, "requeue_after", delay)
            self.queue.add_after(key, delay, priority=0)
        if warning := self._hot_loops.warning_for(key):
            self._on_fault(key, SnapctlError(warning))
        if failure is None or ctx._lasting:  # a pass that failed early has not shown that a state is over
            self._renew_warnings_later(key, ctx._lasting, ctx._services.warnings)
        return result

    def _renew_warnings_later(self, key: Key, given: set[Occurrence], warnings: LastingWarnings) -> None:
        if (delay := warnings.end_pass(key, given)) is not None:
            self._observer.woken(key, "a lasting warning", delay)
            self.queue.add_after(key, delay, priority=LOW_PRIORITY)

    def _report_unreadable(
        self, key: Key, metadata: ObjectMeta, error: UnreadableError, warnings: LastingWarnings
    ) -> None:
        kind, finalizer, message = self._controller.kind, self._controller.finalizer, str(error)
        holding = [name for name in metadata.finalizers if finalizer is None or name == finalizer.name]
        if metadata.deletion_timestamp is not None and holding:
            message = (
                f"its deletion waits for the finalizer {', '.join(holding)}, and no cleanup can run while it cannot be "
                f"read; correct the object, or clean up by hand and remove the finalizer with kubectl edit. {error}"
            )
        self.retries.last_errors[key] = message
        self._on_fault(key, SnapctlError(message))
        subject = Subject(kind.api_version, kind.name, key.namespace, key.name, metadata.uid)
        warning = Occurrence(self._services.event_source, subject, "Warning", "Unreadable", message)
        warnings.warn(key, warning)
        self._renew_warnings_later(key, {warning}, warnings)


async def _finish(tasks: Tasks, grace: float) -> None:
    await tasks.wait(grace)
    tasks.cancel()
    await tasks.wait(HUNG_AFTER)
