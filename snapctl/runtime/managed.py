"""One controller inside a manager: its caches, and a runner for each time that it is started."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import structlog

from snapctl.client.client import Client
from snapctl.errors import SnapctlError, traceback_of
from snapctl.model.kind import Kind
from snapctl.runtime.children import Children
from snapctl.runtime.context import Services
from snapctl.runtime.controller import Controller
from snapctl.runtime.election.shards import Shards
from snapctl.runtime.events import Recorder
from snapctl.runtime.health import ControllerState, Problem
from snapctl.runtime.informer_pool import InformerPool
from snapctl.runtime.lasting_warnings import LastingWarnings
from snapctl.runtime.loop.caches import ControllerCaches
from snapctl.runtime.loop.own_writes import OwnWrites
from snapctl.runtime.loop.runner import OnFault, Runner, Tuning
from snapctl.runtime.loop.shard_gate import ShardGate
from snapctl.runtime.metrics import Metrics
from snapctl.runtime.tasks import OnFailure
from workqueue import Clock

SLOW_LIFESPAN = 10.0

_log = structlog.get_logger()


@dataclass(frozen=True)
class SharedParts:
    """What all the controllers of one manager share."""

    client: Client
    pool: InformerPool
    recorder: Recorder
    metrics: Metrics
    clock: Clock
    tuning: Tuning
    namespaces: Sequence[str]
    on_failure: OnFailure
    on_fault: OnFault
    shards: Shards | None


class ManagedController:
    """A controller that can be started, stopped and started again. Its caches stay warm until `release`."""

    def __init__(self, controller: Controller[Any], shared: SharedParts) -> None:
        self.controller = controller
        self.shards = shared.shards if controller.sharded else None
        self.needs_lease = controller.leader_only and self.shards is None
        """Whether it runs only on the holder of the main Lease."""
        self.caches = ControllerCaches(controller, shared.pool, shared.client, shared.namespaces)
        self.caches.on_change = self._on_availability
        self.has_synced = False
        self.is_removed = False
        self._shared = shared
        self._own_writes = OwnWrites(self.caches.scopes, shared.client)  # like the caches, it outlives each runner
        self._started_at = 0.0
        self._is_active = False
        self._is_paused = False
        self._stopping: asyncio.Task[None] | None = None
        self.runner = self._new_runner()  # before the start, so that a standby's metrics show zeros

    @property
    def state(self) -> ControllerState:
        if self.has_synced and not self.caches.is_complete:
            return "paused"
        if self._is_active and not self.runner.has_started:
            return "starting"
        if self._is_active and (self.shards is None or self.shards.serving):
            return "running"
        return "standby" if self.has_synced else "starting"

    async def start(self, fence: Callable[[], None]) -> None:
        """Start passes, unless they are running. `fence` raises once they must no longer write."""
        if self._is_active:
            return
        self._is_active, self._stopping, self._started_at = True, None, time.monotonic()
        self._retire_runner()
        self.runner = self._new_runner(fence)
        await self.runner.start()

    async def stop(self, grace: float) -> None:
        """Stop passes, giving those under way `grace` seconds. Any number of callers can wait for the same stop."""
        if self._is_active:
            self._is_active = False
            self._stopping = asyncio.create_task(self.runner.stop(grace), name=f"stop {self.controller.name}")
        if self._stopping is not None:
            await asyncio.shield(self._stopping)

    async def wait_for_own_writes(self, timeout: float) -> None:
        """Wait until the informers show what it wrote, since a controller that is added in its place may share them."""
        await self._own_writes.wait_for_all(timeout)

    async def release(self) -> None:
        """Give up its metrics and its informers, after the last stop."""
        self._retire_runner()
        self._shared.metrics.remove_controller(self.controller.name)
        await self.caches.release()

    def problems(self) -> list[Problem]:
        problems = [*self.caches.problems(), *self.runner.problems()]
        if self._is_active and not self.runner.has_started and time.monotonic() - self._started_at > SLOW_LIFESPAN:
            problems.append(Problem(f"controller {self.controller.name} is still opening its lifespan"))
        return problems

    def _new_runner(self, fence: Callable[[], None] = lambda: None) -> Runner:
        controller, shared = self.controller, self._shared

        def fence_writes() -> None:
            fence()
            if runner.has_stopped:
                raise SnapctlError(f"controller {controller.name} has stopped, and may write no more")

        services = Services(
            name=controller.name,
            event_source=controller.event_source or controller.name,
            client=shared.client._fenced(fence_writes),
            cache=self.caches.cache,
            recorder=shared.recorder,
            registry=shared.metrics.registry,
            clock=shared.clock,
            by_owner=self.caches.by_owner,
            cached_resources={kind.resource for kind in controller.kinds},
            children=Children(
                {Kind.of(watch.kind) for watch in controller._all_watches if watch.transform},
                {kind.resource for kind in self.caches.divided_children},
            ),
            warnings=LastingWarnings(shared.recorder, shared.clock),
            error_condition=controller.report_errors,
            fence=fence,
        )
        shards = self.shards
        runner: Runner = Runner(
            controller,
            self.caches,
            self._own_writes,
            services,
            shared.metrics,
            shared.tuning,
            ShardGate(str(controller.sharded), shards.layout.shards, shards.tenures) if shards else None,
            self._on_failure,
            shared.on_fault,
        )
        shared.metrics.queues.append(runner.queue)
        return runner

    def _on_failure(self, error: BaseException) -> None:
        """Stop the manager because a task of this controller failed, unless the controller is going anyway."""
        if self.is_removed:
            _log.error(
                "it failed while it was being removed", controller=self.controller.name, exception=traceback_of(error)
            )
        else:
            self._shared.on_failure(error)

    def _retire_runner(self) -> None:
        self._shared.metrics.queues.remove(self.runner.queue)
        self._shared.metrics.unregister(self.runner.lifespan_collectors)

    def _on_availability(self) -> None:
        paused = self.state == "paused"
        if paused and not self._is_paused:
            _log.warning("paused until it can read all its kinds again", controller=self.controller.name)
        elif self._is_paused and not paused:
            _log.info("no longer paused", controller=self.controller.name)
        self._is_paused = paused
        if self.caches.serves(""):  # at least in some namespaces
            self.runner.resume()
