"""What taking and giving up a shard means for the caches and the passes of the sharded controllers."""

import asyncio
from collections.abc import Callable

from snapctl.runtime.election.tenure import Stage, Tenure
from snapctl.runtime.managed import ManagedController, SharedParts

_EVENT_FLUSH = 2.0


class ShardedControllers:
    """A manager's sharded controllers, as `Shards` sees them. `controllers` gives those of the moment."""

    def __init__(
        self, controllers: Callable[[], list[ManagedController]], shared: SharedParts, stop_timeout: float
    ) -> None:
        self._controllers = controllers
        self._shared = shared
        self._stop_timeout = stop_timeout

    def list_again(self, shards: frozenset[int]) -> None:
        self._shared.pool.take(shards, (scope.pooled for each in self._controllers() for scope in each.caches.scopes))

    async def wait_until_current(self) -> None:
        while behind := [each for each in self._controllers() if not (each.is_removed or each.caches.is_current)]:
            await behind[0].caches.wait_until_current()

    def begin(self, shards: frozenset[int]) -> None:
        for each in self._controllers():
            each.runner.begin(shards)

    async def finish(self, tenure: Tenure) -> None:
        """Let the shard's passes end, and send their events."""
        await asyncio.gather(*(each.runner.running.finish(tenure, self._stop_timeout) for each in self._controllers()))
        if tenure.stage is not Stage.CLOSED:
            await self._shared.recorder.wait_for_queued(_EVENT_FLUSH)

    def cancel(self, tenure: Tenure) -> None:
        for each in self._controllers():
            each.runner.running.cancel(tenure)

    def is_working(self, tenure: Tenure) -> bool:
        return any(each.runner.running.of(tenure) for each in self._controllers())

    def keep_only(self, shards: frozenset[int]) -> None:
        self._shared.pool.keep_only(shards)
        for each in self._controllers():
            each.runner.forget_others()
