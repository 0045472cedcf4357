"""Deciding which of a manager's controllers run: as they are added and removed, and as the Lease is won and lost."""

import asyncio
import inspect
import time
from collections import Counter
from collections.abc import Callable, Container, Iterable
from contextvars import Context, copy_context
from typing import Any

import structlog

from snapctl.errors import ConfigError, LeadershipLostError, SnapctlError
from snapctl.runtime.controller import Controller
from snapctl.runtime.election.leadership import Leadership
from snapctl.runtime.health import ControllerState, Problem
from snapctl.runtime.loop.runner import current_runner
from snapctl.runtime.managed import ManagedController, SharedParts
from snapctl.runtime.shard_work import ShardedControllers
from snapctl.runtime.tasks import Tasks

_HUNG_POLL = 0.1

_log = structlog.get_logger()


def require_distinct_names(controllers: Iterable[Controller[Any]], taken: Container[str] = ()) -> None:
    for name, count in Counter(controller.name for controller in controllers).items():
        if (count := count + (name in taken)) > 1:
            raise ConfigError(f"{count} controllers are named {name}; give each a name= of its own")


class Supervisor:
    """Starts and stops a manager's controllers. `fence` guards the writes of those that need no Lease."""

    def __init__(
        self,
        shared: SharedParts,
        leadership: Leadership | None,
        fence: Callable[[], None],
        sync_timeout: float,
        stop_timeout: float,
    ) -> None:
        self.controllers: dict[str, ManagedController] = {}
        self._shared = shared
        self._leadership = leadership
        self._fence = fence
        self._sync_timeout, self._stop_timeout = sync_timeout, stop_timeout
        self._sharded = ShardedControllers(lambda: [each for each in self._all() if each.shards], shared, stop_timeout)
        self._joining: set[ManagedController] = set()
        self._leaving: dict[ManagedController, asyncio.Task[None]] = {}
        self._adding, self._removing = Tasks(shared.on_failure), Tasks(shared.on_failure)
        self._election, self._taking_over = Tasks(shared.on_failure), Tasks(shared.on_failure)
        self._has_started = self._is_candidate = self._is_stopping = False
        # Tasks begin in the manager's context, not in that of the pass or web request that added a controller.
        self._context = Context()

    def states(self) -> dict[str, ControllerState]:
        return {name: managed.state for name, managed in list(self.controllers.items())}

    def problems(self) -> list[Problem]:
        """What is wrong with the controllers. One that is still being added fails no probe: `add` reports on it."""
        present = [managed for managed in list(self.controllers.values()) if managed not in self._joining]
        hung = [problem for managed in list(self._leaving) for problem in managed.runner.problems()]
        return [*(problem for managed in present for problem in managed.problems()), *hung]

    def register(self, controller: Controller[Any]) -> ManagedController:
        """Take a controller in and get its informers, without starting it."""
        require_distinct_names([controller], taken=self.controllers)
        rejoins = self._leadership is not None and self._leadership.election.rejoin and controller.leader_only
        if rejoins and not (controller.sharded and self._shared.shards) and not all(map(callable, controller.triggers)):
            raise ConfigError(
                f"controller {controller.name} starts again with each term as leader, which an iterator cannot; "
                "in triggers=, give a function that returns one"
            )
        managed = self.controllers[controller.name] = ManagedController(controller, self._shared)
        return managed

    async def start(self) -> None:
        """Start the informers, wait for the caches, start the controllers that need no Lease, and stand for it."""
        self._context = copy_context()
        self._shared.pool.start()
        deadline, initial = time.monotonic() + self._sync_timeout, list(self.controllers.values())
        for managed in initial:
            await managed.caches.wait_until_synced(deadline)
        for managed in initial:
            managed.has_synced = True
        for managed in initial:
            await self._start_if_allowed(managed)
        self._has_started = True
        self._stand_if_needed()

    async def add(self, controller: Controller[Any]) -> None:
        before = {each: task for each, task in self._leaving.items() if each.controller.name == controller.name}
        if any(each.runner is current_runner.get() for each in before):  # a pass cannot wait for its own end
            self._adding.spawn(self._add_or_log(controller), f"add {controller.name}", self._context.copy())
            return
        if before:
            await asyncio.wait(before.values())
        if any(each.runner.is_working for each in before):
            raise SnapctlError(
                f"cannot add controller {controller.name}: a pass of the removed one ignores its cancellation; "
                "add it once that has ended"
            )
        if any(inspect.isasyncgen(each) and each.ag_frame is None for each in controller.triggers):
            raise ConfigError(
                f"a trigger of controller {controller.name} is an iterator that has ended; "
                "in triggers=, give a function that returns one"
            )
        if self._is_stopping:
            raise SnapctlError(f"cannot add controller {controller.name}: the manager has stopped; make a new one")
        managed = self._context.copy().run(self.register, controller)
        if not self._shared.pool.is_running:
            return
        self._joining.add(managed)
        errors: list[Exception] = []
        joining = self._adding.spawn(self._join(managed, errors), f"add {controller.name}", self._context.copy())
        try:
            await asyncio.wait([joining])
            if errors:
                raise errors[0]
            if joining.cancelled() or not self._has(managed):
                raise SnapctlError(f"controller {controller.name} was stopped before it had started")
        except BaseException:
            self._adding.cancel([joining])
            if self._has(managed) and not self._is_stopping:
                await self.remove(controller.name)
            raise
        finally:
            self._joining.discard(managed)

    async def remove(self, name: str) -> None:
        managed = self.controllers.get(name)
        if managed is None:
            raise ConfigError(f"the manager has no controller {name}; it has {', '.join(self.controllers) or 'none'}")
        del self.controllers[name]
        managed.is_removed = True
        leaving = self._removing.spawn(self._leave(managed), f"remove {name}", self._context.copy())
        self._leaving[managed] = leaving
        if current_runner.get() is not managed.runner:  # a pass that removes its own controller cannot wait for that
            await asyncio.wait([leaving])

    async def stop(self) -> None:
        """Stop every controller. A leader goes on renewing its Lease until `step_down`."""
        self._is_stopping = True
        if self._leadership is not None and not self._leadership.term.was_won:
            await self._election.stop()
        if self._shared.shards is not None:
            await self._shared.shards.stop_taking()
        await self._adding.stop()
        await self._taking_over.stop()
        await asyncio.gather(*(managed.stop(self._grace(managed)) for managed in self._all()))
        await self._removing.wait()

    async def step_down(self) -> None:
        """Stop renewing the Lease, and release it unless a pass may still be writing."""
        if self._shared.shards is not None:  # first, since the next leader may be one that knows no shards
            await self._shared.shards.release()
        await self._election.stop()
        if self._leadership is None or not self._is_candidate:
            return
        if any(managed.runner.is_working for managed in self._all()):
            name = self._leadership.election.name
            _log.warning(f"Lease {name} is left to expire, because a pass ignores its cancellation")
        else:
            await self._leadership.release()

    def _all(self) -> list[ManagedController]:
        return [*self.controllers.values(), *self._leaving]

    def _has(self, managed: ManagedController) -> bool:
        return self.controllers.get(managed.controller.name) is managed

    def _grace(self, managed: ManagedController) -> float:
        """The seconds that running passes get to finish: none, if they can no longer write."""
        if self._leadership is None or not self._leadership.term.has_lapsed:
            return self._stop_timeout
        return self._stop_timeout if self._leadership.election.rejoin and not managed.needs_lease else 0

    async def _join(self, managed: ManagedController, errors: list[Exception]) -> None:
        """Sync and start an added controller. Its errors are for the caller of `add`, and must not stop the manager."""
        try:
            await managed.caches.wait_until_synced(time.monotonic() + self._sync_timeout)
            if (
                managed.shards is not None and managed.shards.tenures
            ):  # it may share a cache that is older than they are
                self._shared.pool.take(frozenset(managed.shards.tenures), (s.pooled for s in managed.caches.scopes))
                await managed.caches.wait_until_current()
            managed.has_synced = True
            await self._start_if_allowed(managed)
            self._stand_if_needed()
        except Exception as error:
            errors.append(error)

    async def _add_or_log(self, controller: Controller[Any]) -> None:
        try:
            await self.add(controller)
        except Exception as error:
            _log.error(f"cannot add controller {controller.name}: {error}")

    async def _leave(self, managed: ManagedController) -> None:
        await managed.stop(self._grace(managed))
        await managed.wait_for_own_writes(0 if self._is_stopping else self._stop_timeout)
        await managed.release()
        # One whose pass hangs still counts for the liveness probe and for the Lease.
        self._leaving = {
            each: task
            for each, task in self._leaving.items()
            if each.runner.is_working or not (each is managed or task.done())
        }

    async def _start_if_allowed(self, managed: ManagedController) -> None:
        if not (managed.has_synced and self._has(managed)) or self._is_stopping:
            return
        if self._leadership is None or not managed.needs_lease:
            await managed.start(self._fence)
        elif self._leadership.term.is_leader:
            await managed.start(self._leadership.term.fence)

    def _stand_if_needed(self) -> None:
        """Stand for election, once a controller needs the Lease. Sharded ones do too: its holder sets the layout."""
        needed = any(managed.controller.leader_only and managed.has_synced for managed in self.controllers.values())
        if self._leadership is not None and needed and self._has_started and not self._is_candidate:
            self._is_candidate = True
            self._election.spawn(self._lead(self._leadership), "leader election", self._context.copy())
        for managed in self.controllers.values():
            if managed.shards is not None and managed.has_synced and self._has_started and not self._is_stopping:
                self._context.copy().run(managed.shards.start, self._sharded)

    async def _lead(self, leadership: Leadership) -> None:
        try:
            await leadership.run(self._on_won, self._on_lost)
        except LeadershipLostError:
            for managed in self._all():  # at once, even if a clean stop is giving them time
                managed.runner.cancel_passes()
            raise

    def _on_won(self) -> None:
        async def take_over() -> None:
            for managed in list(self.controllers.values()):
                await self._start_if_allowed(managed)

        self._taking_over.spawn(take_over(), "start as leader", self._context.copy())

    async def _on_lost(self) -> None:
        """Stop the controllers that need the Lease. Returns once none of their passes is left."""
        elected = [managed for managed in self._all() if managed.needs_lease]
        for managed in elected:
            managed.runner.cancel_passes()
        await self._taking_over.stop()
        await asyncio.gather(*(managed.stop(0) for managed in elected))
        while self._is_stopping or any(managed.runner.is_working for managed in elected):  # noqa: ASYNC110
            await asyncio.sleep(_HUNG_POLL)
