"""One controller at work: its queue, its workers, and what follows from each pass."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, cast

from cachetools import LRUCache

from informers import Key, UnreadableError
from snapctl.errors import ConflictError, LeadershipLostError, NotFoundError, PermanentError, SnapctlError
from snapctl.model.resource import ObjectMeta
from snapctl.runtime.context import Context, Runtime, Services
from snapctl.runtime.controller import Controller, Trigger
from snapctl.runtime.events import Subject
from snapctl.runtime.logs import traceback_of, without_inputs
from snapctl.runtime.loop.own_writes import OwnWrites
from snapctl.runtime.loop.router import Cause, EventRouter, require_key
from snapctl.runtime.metrics import RESULTS, Metrics
from workqueue import LOW_PRIORITY, ExponentialRateLimiter, ShutDownError, WorkQueue

# A conflict usually means that the cache is a moment behind. One that persists is an error like any other.
QUIET_CONFLICTS = 8
HUNG_AFTER = 2.0
_SWEEP_PERIOD = 30.0
_TRIGGER_RETRY = 1.0, 60.0


@dataclass(frozen=True)
class Tuning:
    workers: int
    resync: float
    retry_start: float
    retry_max: float


@dataclass(slots=True)
class _Pass:
    started: float
    # Wake-ups are held back until the pass ends, when it is known which of them it caused itself.
    wakes: list[tuple[Cause, int]] = field(default_factory=list)


class Runner:
    def __init__(
        self,
        controller: Controller[Any],
        router: EventRouter,
        services: Services,
        metrics: Metrics,
        tuning: Tuning,
        fence: Callable[[], None],
    ) -> None:
        self.controller = controller
        self.last_errors = LRUCache[Key, str](maxsize=1024)
        self._router = router
        self._services = services
        self._runtime = Runtime(services)
        self._fence = fence
        self._workers = controller.workers or tuning.workers
        self._resync = tuning.resync if controller.resync is None else controller.resync
        limiter = ExponentialRateLimiter(tuning.retry_start, tuning.retry_max)
        self._queue = WorkQueue[Key](controller.name, rate_limiter=limiter, clock=services.clock)
        self._conflicts = ExponentialRateLimiter(0.02, 1)
        self._own_writes = OwnWrites(router.scopes, services.client)
        self._running: dict[Key, _Pass] = {}
        self._waiting_for_cache: set[Key] = set()
        self._failed_writes: dict[Key, set[Cause]] = {}
        self._helpers: set[asyncio.Task[None]] = set()
        self._worker_tasks: list[asyncio.Task[None]] = []
        self._lifespan: asyncio.Task[None] | None = None
        self._opened, self._closing = asyncio.Event(), asyncio.Event()

        name = controller.name
        metrics.queues.append(self._queue)
        metrics.workers.labels(name).set(self._workers)
        metrics.active.labels(name).set_function(lambda: len(self._running))
        self._results = {result: metrics.passes.labels(name, result) for result in RESULTS}
        self._errors, self._terminal = metrics.errors.labels(name), metrics.terminal.labels(name)
        self._panics, self._timeouts = metrics.panics.labels(name), metrics.timeouts.labels(name)
        self._seconds = metrics.seconds.labels(name)

    async def start(self, on_crash: Callable[[asyncio.Task[None]], None]) -> None:
        if self.controller.lifespan is not None:
            self._lifespan = asyncio.create_task(self._live(self.controller.lifespan(self._runtime)))
            self._lifespan.add_done_callback(on_crash)
            await self._opened.wait()
        self._router.start(self._wake, self._forget, self._resync)
        for trigger in self.controller.triggers:
            self._spawn(self._follow(trigger))
        self._spawn(self._sweep())
        for _ in range(self._workers):
            self._worker_tasks.append(worker := asyncio.create_task(self._work(), name=self.controller.name))
            worker.add_done_callback(on_crash)

    async def stop(self, grace: float) -> None:
        """Stop the intake, give running passes `grace` seconds, then cancel them."""
        self._router.stop()
        self._queue.shut_down()
        for task in self._helpers:
            task.cancel()
        await _finish({*self._helpers, *self._worker_tasks}, grace)
        if self._lifespan is not None:
            self._closing.set()
            await _finish({self._lifespan}, max(grace, HUNG_AFTER) if self._opened.is_set() else 0)

    def cancel_passes(self) -> None:
        for worker in self._worker_tasks:
            _cancel_once(worker)

    @property
    def is_working(self) -> bool:
        return bool(self._running)

    def hung(self) -> list[str]:
        limit = self.controller.timeout
        return [
            f"controller {self.controller.name}: the pass over {key} has run for {age:.0f} s and ignores its "
            f"cancellation after {limit:g} s; let CancelledError through"
            for key, running in self._running.items()
            if (age := time.monotonic() - running.started) > limit + HUNG_AFTER
        ]

    async def _live(self, lifespan: AbstractAsyncContextManager[object]) -> None:
        # One task enters and leaves it, as task groups, time-outs and context variables require.
        async with lifespan:
            self._opened.set()
            await self._closing.wait()

    def _spawn(self, work: Any) -> None:
        self._helpers.add(task := asyncio.create_task(work))
        task.add_done_callback(self._helpers.discard)

    def _wake(self, key: Key, cause: Cause, unchanged: bool) -> None:
        priority = LOW_PRIORITY if unchanged else 0
        if unchanged:
            cause = None
        if key in self._running:
            self._running[key].wakes.append((cause, priority))
        elif not (self._failed_writes and cause in self._failed_writes.get(key, ())):
            self._queue.add(key, priority=priority)

    def _forget(self, key: Key) -> None:
        self._queue.forget(key)
        self._conflicts.forget(key)
        self._failed_writes.pop(key, None)

    async def _follow(self, trigger: Trigger) -> None:
        retries = ExponentialRateLimiter(*_TRIGGER_RETRY)
        while True:
            try:
                async for key in trigger() if callable(trigger) else trigger:
                    self._wake(require_key(key), None, False)
                    retries.forget(None)
                    await asyncio.sleep(0)
                return
            except (Exception, asyncio.CancelledError) as error:
                if _is_being_cancelled():
                    raise
                self._runtime.log.error("a trigger failed", exception=traceback_of(error))
                if not callable(trigger):
                    return
            await asyncio.sleep(retries.when(None))

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_PERIOD)
            self._own_writes.sweep()

    async def _add_when_cached(self, key: Key) -> None:
        await self._own_writes.wait(key)
        self._waiting_for_cache.remove(key)
        self._queue.add(key)

    async def _work(self) -> None:
        while not self._queue.shutting_down:
            try:
                key = await self._queue.get()
            except ShutDownError:
                return
            try:
                if self._queue.shutting_down or key in self._waiting_for_cache:
                    continue
                if self._own_writes.caught_up(key):
                    await self._process(key)
                else:
                    self._waiting_for_cache.add(key)
                    self._spawn(self._add_when_cached(key))
            finally:
                self._queue.done(key)

    async def _process(self, key: Key) -> None:
        found = self._router.primary._newest(key)
        if found is None:
            self._forget(key)
            return
        informer, stored = found
        kind, metadata = self.controller.kind, cast(ObjectMeta, stored.metadata)
        try:
            obj = informer.lister.unpack(stored)
        except UnreadableError as error:
            self.last_errors[key] = str(error)
            subject = Subject(kind.api_version, kind.name, key.namespace, key.name, metadata.uid)
            self._services.record(subject, "Warning", "Unreadable", str(error))
            return

        ctx = Context(self._services, kind, obj, metadata)
        running = self._running[key] = _Pass(time.monotonic())
        try:
            # In a task of its own, a stray cancellation fails the pass and spares the worker.
            error_of_pass = await asyncio.create_task(self._attempt(obj, metadata, ctx))
        except asyncio.CancelledError as cancelled:
            error_of_pass = cancelled
        finally:
            del self._running[key]
        if _is_being_cancelled():
            raise asyncio.CancelledError
        self._seconds.observe(time.monotonic() - running.started)
        self._own_writes.expect(key, ctx._writes, ctx._unanswered)
        self._results[self._settle(key, ctx, error_of_pass)].inc()
        if ctx._requeue_at is not None:
            self._queue.add_after(key, ctx._requeue_at - self._services.clock.monotonic(), priority=0)
        for cause, priority in running.wakes:
            self._wake(key, cause, priority == LOW_PRIORITY)

    async def _attempt(self, obj: Any, metadata: ObjectMeta, ctx: Context) -> BaseException | None:
        deadline = asyncio.timeout(self.controller.timeout)
        try:
            async with deadline:
                self._fence()
                await self._dispatch(obj, metadata, ctx)
        except Exception as error:
            if not deadline.expired():
                return _sole(error)
            self._timeouts.inc()
            return SnapctlError(f"the pass took over {self.controller.timeout:g} s; raise timeout= if it must")
        return None

    async def _dispatch(self, obj: Any, metadata: ObjectMeta, ctx: Context) -> None:
        finalizer = self.controller.finalizer
        if finalizer is None:
            await self.controller.reconcile(obj, ctx)
        elif metadata.deletion_timestamp is not None:
            if finalizer.name in metadata.finalizers:
                await finalizer.cleanup(obj, ctx)
                if ctx._requeue_at is None:
                    await ctx.change_finalizers(remove=[finalizer.name])
        elif self._router.selects(metadata):
            if finalizer.name not in metadata.finalizers:
                await ctx.change_finalizers(add=[finalizer.name])
            await self.controller.reconcile(ctx._latest, ctx)

    def _settle(self, key: Key, ctx: Context, error: BaseException | None) -> str:
        """Arrange the retry that a pass's outcome calls for, and name the outcome."""
        if error is None:
            self._forget(key)
            self.last_errors.pop(key, None)
            return "success" if ctx._requeue_at is None else "requeue_after"
        self.last_errors[key] = str(error) if isinstance(error, SnapctlError) else without_inputs(repr(error))
        if isinstance(error, LeadershipLostError):
            return "requeue"
        if isinstance(error, ConflictError | NotFoundError) and self._conflicts.num_requeues(key) < QUIET_CONFLICTS:
            ctx.log.debug("the cache was behind; retrying", error=str(error))
            self._queue.add_after(key, self._conflicts.when(key))
            return "requeue"

        self._errors.inc()
        self._failed_writes[key] = {
            (write.stored.metadata.uid, "" if write.gone else write.stored.metadata.resource_version)
            for write in ctx._writes
            # With no retry to come, a change that may be someone else's must not be ignored.
            if write.guarded or write.gone or not isinstance(error, PermanentError)
        }
        if isinstance(error, PermanentError):
            self._terminal.inc()
            self._queue.forget(key)
            ctx.log.error(f"{error}; waiting for a change")
            return "error"
        self._queue.add_rate_limited(key)
        failures = self._queue.num_requeues(key)
        if isinstance(error, SnapctlError | UnreadableError):
            ctx.log.error(str(error), failures=failures)
        else:
            self._panics.inc()
            ctx.log.error("the pass raised", failures=failures, exception=traceback_of(error))
        return "error"


def _sole(error: Exception) -> Exception:
    """A task group wraps even one error, which would hide a conflict or a `PermanentError`."""
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def _is_being_cancelled() -> bool:
    return bool(cast(asyncio.Task[None], asyncio.current_task()).cancelling())


def _cancel_once(task: asyncio.Task[None]) -> None:
    if not task.cancelling():  # a second cancellation would interrupt its clean-up
        task.cancel()


async def _finish(tasks: set[asyncio.Task[None]], grace: float) -> None:
    if tasks:
        _, unfinished = await asyncio.wait(tasks, timeout=grace)
        for task in unfinished:
            _cancel_once(task)
        if unfinished:
            await asyncio.wait(unfinished, timeout=HUNG_AFTER)
