"""A manager's informers. Each runs for as long as some controller uses it."""

import asyncio
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

from informers import Informer, Source
from snapctl.errors import ForbiddenError, MissingKindError
from snapctl.runtime.cache import Index
from snapctl.runtime.tasks import OnFailure, Tasks

Transform = Callable[[Any], Any] | None


class Availability(Enum):
    """Whether an informer's kind can be read. An outage of the server does not change it."""

    UNKNOWN = auto()
    """No watch has connected yet, and none was refused."""
    SERVED = auto()
    UNAVAILABLE = auto()
    """The server does not serve the kind, or RBAC forbids it."""


class PooledInformer:
    """An informer, with the controllers that use it and the indexes that they need."""

    def __init__(self, source: Source[Any], transform: Transform) -> None:
        self.informer = Informer(source, transform=transform)
        self.transform = transform
        self.availability = Availability.UNKNOWN
        self.users: list[Callable[[], None]] = []  # each is called when the availability changes
        self.required_by = 0  # the users that cannot run without it
        self.tasks: list[asyncio.Task[None]] = []
        self._index_users = Counter[Index[Any]]()

    def add_index(self, index: Index[Any]) -> None:
        self._index_users[index] += 1
        if self._index_users[index] == 1:
            self.informer.add_index(index, index.values)

    def remove_index(self, index: Index[Any]) -> None:
        self._index_users[index] -= 1
        if not self._index_users[index]:
            del self._index_users[index]
            self.informer.remove_index(index)

    async def track_availability(self) -> None:
        while True:
            await self.informer.wait_until(lambda: self._observe() is not self.availability)
            self.availability = self._observe()
            for on_change in list(self.users):
                on_change()

    def _observe(self) -> Availability:
        error = self.informer.error
        if error is None:
            return Availability.UNKNOWN if self.informer.watch_age is None else Availability.SERVED
        return Availability.UNAVAILABLE if _refusal(error) else self.availability


def _refusal(error: Exception | None) -> type[BaseException] | None:
    """The type of the error, if it means that the server does not serve the kind, or that RBAC forbids it."""
    causes = (error, error.__cause__) if error else ()
    return next((type(each) for each in causes if isinstance(each, MissingKindError | ForbiddenError)), None)


class InformerPool:
    """Hands out one informer for each source and transform, and stops it when its last user has released it."""

    def __init__(self, on_failure: OnFailure) -> None:
        self.is_running = False
        self.on_new: Callable[[Informer[Any]], None] = lambda _: None
        self._pooled: dict[tuple[Source[Any], Transform], PooledInformer] = {}
        self._tasks = Tasks(on_failure)

    @property
    def informers(self) -> list[Informer[Any]]:
        """The informers in use, but for optional kinds that are not served: an alert would call those stale."""
        pooled = list(self._pooled.values())
        return [
            each.informer for each in pooled if each.required_by or each.availability is not Availability.UNAVAILABLE
        ]

    def acquire(
        self, source: Source[Any], transform: Transform, user: Callable[[], None], *, optional: bool
    ) -> PooledInformer:
        """The informer for a source. `user` is called whenever its availability changes."""
        pooled = self._pooled.get((source, transform))
        if pooled is None:
            pooled = self._pooled[source, transform] = PooledInformer(source, transform)
            pooled.informer._is_news = partial(self._is_news, pooled)
            self.on_new(pooled.informer)
            if self.is_running:
                self._start(pooled)
        pooled.users.append(user)
        pooled.required_by += not optional
        return pooled

    def release(self, pooled: PooledInformer, user: Callable[[], None], *, optional: bool) -> list[asyncio.Task[None]]:
        """Undo one `acquire`. Returns the tasks that this cancelled."""
        pooled.users.remove(user)
        pooled.required_by -= not optional
        if pooled.users:
            return []
        del self._pooled[pooled.informer.source, pooled.transform]
        self._tasks.cancel(pooled.tasks)
        return pooled.tasks

    def start(self) -> None:
        self.is_running = True
        for pooled in self._pooled.values():
            self._start(pooled)

    async def stop(self) -> None:
        """Stop the informers. Their stores can still be read."""
        self.is_running = False
        await self._tasks.stop()

    def _is_news(self, pooled: PooledInformer, error: Exception) -> bool:
        """Whether to log an informer's error. The optional kinds of one API group are mostly missing together."""
        if pooled.required_by or not (refusal := _refusal(error)):
            return True
        group = pooled.informer.source.group_version_resource[0]
        return not any(
            other.source.group_version_resource[0] == group and _refusal(other.error) is refusal
            for other in (each.informer for each in self._pooled.values() if each is not pooled)
        )

    def _start(self, pooled: PooledInformer) -> None:
        source = pooled.informer.source
        pooled.tasks = [
            self._tasks.spawn(pooled.informer.run(), f"watch {source}"),
            self._tasks.spawn(pooled.track_availability(), f"availability of {source}"),
        ]
