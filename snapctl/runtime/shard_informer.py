"""The informers of a manager that has shards: they list again on request, and may keep only some namespaces."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Sequence
from functools import lru_cache
from typing import Any

from informers import Event, ExpiredError, Informer, Key, Page, Source
from informers.informer import TimeSlice
from informers.reflector import Reflector


def shard_of(text: str, count: int) -> int:
    """The shard of a namespace or a key. Replicas must agree on it, so a change needs a new version of the layout."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()) % count


shard_of_namespace = lru_cache(maxsize=2**14)(shard_of)


def home_of(key: Key) -> str:
    """The namespace whose shard a key is in. A cluster-scoped object is in that of its name."""
    return key.namespace or key.name


class ShardInformer(Informer[Any]):
    """An informer that a replica can make current when it takes a shard.

    One that `is_divided` stores only the namespaces of the replica's shards. Its handlers hear nothing of the objects
    that it evicts, and get those of a new shard as they do a first list.
    """

    def __init__(
        self,
        source: Source[Any],
        transform: Callable[[Any], Any] | None,
        count: int,
        shards: frozenset[int],
        *,
        is_divided: bool,
    ) -> None:
        super().__init__(source, transform=transform)
        self.is_divided = is_divided
        self._count = count
        self._wanted = shards
        self._complete: frozenset[int] = frozenset()  # the shards of which the store has everything
        self._lists_asked, self._lists_done = 1, 0
        self._changing = asyncio.Lock()  # lists, batches of events and evictions all pause midway
        self._task: asyncio.Task[Any] | None = None
        self._is_restarting = False

    @property
    def is_current(self) -> bool:
        """Whether the store comes from a list that began after the last `take`."""
        return self._lists_done == self._lists_asked

    def holds(self, namespace: str) -> bool:
        """Whether the store has all the objects of a namespace."""
        return not self.is_divided or shard_of_namespace(namespace, self._count) in self._complete

    def take(self, shards: frozenset[int]) -> None:
        """End the watch, or a list under way, and list again, for these shards."""
        self._wanted = shards
        self._lists_asked += 1
        if self._task is not None and not self._is_restarting:
            self._is_restarting = True
            self._task.cancel()

    def keep_only(self, shards: frozenset[int]) -> None:
        """Stop holding the other shards. `evict` then frees their memory."""
        self._wanted &= shards
        self._complete &= shards

    async def evict(self) -> None:
        async with self._changing:
            await self._evict()

    async def _follow(self) -> None:
        task = self._task = asyncio.current_task()
        try:
            while True:
                try:
                    await Reflector(self.source, self).run()
                except asyncio.CancelledError:
                    if not (task and self._is_restarting) or task.uncancel():
                        raise
                    self._is_restarting = False
        finally:
            self._task = None

    async def _replace(self, pages: AsyncIterator[Page]) -> str:
        async with self._changing:
            await self._evict()  # or the list would show what is left as deleted
            asked, listed = self._lists_asked, self._wanted
            version = await super()._replace(self._only(listed, pages))
            self._lists_done, self._complete = asked, listed & self._wanted
            self._wake_waiters()
            return version

    async def _only(self, shards: frozenset[int], pages: AsyncIterator[Page]) -> AsyncIterator[Page]:
        async for page in pages:
            if self._heard_at is not None and not self.is_current:
                self._note_life()  # a long list that we asked for is no dead watch
            if not self.is_divided:
                yield page
                continue
            items = [each for each in page.items if shard_of_namespace(each.metadata.namespace, self._count) in shards]
            yield Page(items, page.resource_version)
            if not shards:  # the first page has given a version to watch from
                return

    async def _apply(self, events: Sequence[Event]) -> None:
        if not self.is_current:
            raise ExpiredError("a new list was asked for")  # and its cancellation was swallowed
        async with self._changing:
            if self.is_divided:  # the others' events still move the version on
                events = [e if self.holds(e.object.metadata.namespace) else Event("BOOKMARK", e.object) for e in events]
            await super()._apply(events)

    def _is_first_list_of(self, namespace: str) -> bool:
        return not self.holds(namespace)

    async def _evict(self) -> None:
        store, time_slice = self._store, TimeSlice()
        # Another shard may be given up during a pause.
        while others := [each for each in store.namespaces() if not self.holds(each)]:
            for namespace in others:
                for stored in list(store.values(namespace)):
                    store.remove(namespace, stored.metadata.name)
                    await time_slice.pause_if_over()
