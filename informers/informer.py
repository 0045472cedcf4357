"""The informer: a store that a reflector keeps current, and that tells its handlers of each change."""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from traceback import format_exc
from typing import Generic, TypeVar

import structlog

from informers.errors import UnreadableError
from informers.key import Key
from informers.lister import Lister, warn_unreadable
from informers.metrics import Latency
from informers.reflector import Reflector
from informers.source import Event, Page, Source, Stored, Unreadable, is_older
from informers.store import IndexFunction, Store
from informers.subscription import TIME_SLICE, Change, Listener, Subscription

T = TypeVar("T")

_identity = attrgetter("namespace", "name", "uid", "resource_version")
_log = structlog.get_logger()


class Informer(Generic[T]):
    """A local copy of the objects of one kind, kept current by a list and then a watch.

        pods = factory.informer(V1Pod, labels="app=web")
        pods.add_event_handler(on_add=lambda pod: queue.add(Key.of(pod)))

    Read it through `lister`. Any number of handlers can share it.

    `transform` changes each object before it is stored, and must keep its name, UID and resourceVersion.
    `resync` is the handlers' default period for hearing of every object again; 0 is never.
    """

    def __init__(self, source: Source[T], *, resync: float = 0, transform: Callable[[T], T] | None = None) -> None:
        self.source = source
        self.lister = Lister(source, lambda: self._store)
        self._resync = resync
        self._transform = transform
        self._index_functions: dict[Hashable, IndexFunction] = {}
        self._store = Store(source.unpack, {})
        self._subscriptions: tuple[Subscription, ...] = ()
        self._waiters: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._latency = Latency()
        self._version = ""
        self._error: Exception | None = None
        self._is_news: Callable[[Exception], bool] = lambda _: True  # whether a new error is worth a line in the log
        self._heard_at: float | None = None
        self._started = self._synced = self._stopped = False

    @property
    def has_synced(self) -> bool:
        """Whether the first list is stored. It never turns false again."""
        return self._synced

    @property
    def resource_version(self) -> str:
        """The version of the last list, event or bookmark."""
        return self._version

    @property
    def error(self) -> Exception | None:
        """Why listing or watching fails, until a watch connects again."""
        return self._error

    @property
    def watch_age(self) -> float | None:
        """Seconds since a watch last connected or delivered anything. None before the first."""
        return None if self._heard_at is None else time.monotonic() - self._heard_at

    @property
    def unreadable(self) -> list[Key]:
        """The keys of the objects that do not fit their type. Reading one raises `UnreadableError`."""
        return sorted(self._store.unreadable.copy())

    def add_index(self, name: Hashable, function: Callable[[T], Iterable[Hashable] | Key | None]) -> None:
        """File each object under the value, or values, that `function` returns. Works while running too."""
        if name in self._index_functions:
            raise ValueError(f"{self.source} already has an index {name!r}; choose another name")
        self._index_functions[name] = function
        self._store.add_index(name, function)

    def remove_index(self, name: Hashable) -> None:
        """Drop an index, if there is one of that name."""
        self._index_functions.pop(name, None)
        self._store.indexes.pop(name, None)

    def add_event_handler(
        self,
        *,
        on_add: Callable[[T], object] | None = None,
        on_update: Callable[[T, T], object] | None = None,
        on_delete: Callable[[T], object] | None = None,
        on_initial: Callable[[T], object] | None = None,
        resync: float | None = None,
    ) -> Subscription:
        """Call plain functions on each change, after the store has it.

        Objects that were there before the handler, or in the first list, go to `on_initial` if it is
        given, else to `on_add`. A resync is `on_update(x, x)`. `on_delete` gets the last known object.
        Handlers hear nothing of an object while it is unreadable, but do when it is corrected or deleted.
        """
        for handler in (on_add, on_update, on_delete, on_initial):
            if inspect.iscoroutinefunction(handler):
                raise TypeError(f"{handler!r} must be a plain def; add a key to a WorkQueue and await there")

        unpack = self.lister.unpack
        last_readable: dict[Key, T] = {}  # of the objects that have turned unreadable

        def read(stored: Stored) -> T | None:
            try:
                return unpack(stored)
            except UnreadableError:
                return None

        def last_told(old: Stored) -> T | None:
            kept = last_readable.pop(Key.of(old), None) if last_readable else None
            return read(old) if kept is None else kept

        def listener(old: Stored | None, new: Stored | None, initial: bool) -> None:
            if new is None:
                if old is not None and (on_delete is not None or last_readable):
                    last = last_told(old)
                    if on_delete is not None and last is not None:
                        on_delete(last)
                return
            current = read(new)
            previous = None if old is None else current if old is new else last_told(old)
            if current is None:
                if previous is not None:
                    last_readable[Key.of(new)] = previous
            elif previous is not None:
                if on_update is not None:
                    on_update(previous, current)
            elif (add := (on_initial if initial else None) or on_add) is not None:
                add(current)

        return self.add_listener(listener, resync=resync)

    def add_listener(self, listener: Listener, *, resync: float | None = None) -> Subscription:
        """Call `listener(old, new, initial)` with stored forms, unreadable ones too. Nothing is decoded."""
        if self._stopped:
            raise RuntimeError(f"the informer for {self.source} has stopped; add handlers while it runs")
        subscription = Subscription(listener, self._resync if resync is None else resync, self._detach)
        self._subscriptions += (subscription,)
        if self._synced:
            subscription._start(self._everything)
        return subscription

    async def wait_until(self, condition: Callable[[], bool]) -> None:
        """Wait until `condition()` holds. It is checked whenever the store or `error` may have changed."""
        while not condition():
            waiter = asyncio.get_running_loop().create_future()
            self._waiters[waiter] = condition
            try:
                await waiter
            finally:
                del self._waiters[waiter]

    async def run(self) -> None:
        """List and watch until cancelled. Failures are retried for ever, and show in `error`."""
        if self._started:
            raise RuntimeError(f"the informer for {self.source} has already been run; make a new one")
        self._started = True
        try:
            await self._follow()
        finally:
            self._stopped = True
            for subscription in self._subscriptions:
                subscription.remove()

    async def _follow(self) -> None:
        await Reflector(self.source, self).run()

    def _is_first_list_of(self, namespace: str) -> bool:
        """Whether a later list is the first to include a namespace, which only a subclass can have left out."""
        return False

    def _note_life(self) -> None:
        self._heard_at = time.monotonic()

    def _detach(self, subscription: Subscription) -> None:
        self._subscriptions = tuple(other for other in self._subscriptions if other is not subscription)

    def _everything(self) -> list[Stored]:
        return list(self._store.values())

    def _admit(self, stored: Stored) -> Stored:
        """The form to store: transformed, and reported if it is unreadable."""
        if self._transform is not None and type(stored) is not Unreadable:
            stored = self._transformed(stored, self._transform)
        if type(stored) is Unreadable:
            warn_unreadable(self.source, stored)
        return stored

    def _transformed(self, stored: Stored, transform: Callable[[T], T]) -> Stored:
        try:
            obj = self.source.unpack(stored)
        except ValueError as error:
            return Unreadable(stored.metadata, str(error))
        try:
            result = self.source.pack(transform(obj))
        except Exception as error:
            _log.error("a transform failed", key=str(Key.of(stored)), exception=format_exc())
            return Unreadable(stored.metadata, f"the transform raised {type(error).__name__}")
        if _identity(result.metadata) != _identity(stored.metadata):
            return Unreadable(stored.metadata, "the transform changed its name, namespace, UID or resourceVersion")
        return result

    async def _replace(self, pages: AsyncIterator[Page]) -> str:
        """Replace the store with the result of a list, and tell the handlers what differs.

        A second store is filled beside the live one and then swapped in, so no reader sees half a list.
        """
        current, fresh = self._store, Store(self.source.unpack, self._index_functions)
        deleted: list[Change] = []
        changed: list[Change] = []
        time_slice = TimeSlice()
        async for page in pages:
            # After etcd is restored from a backup, a version that we know may stand for other content.
            versions_hold = not is_older(page.resource_version, self._version)
            for stored in page.items:
                metadata = stored.metadata
                old = current.get(metadata.namespace, metadata.name) if self._synced else None
                if old is not None and old.metadata.uid != metadata.uid:
                    deleted.append((old, None, False))
                    old = None
                version = metadata.resource_version
                if old is not None and version and versions_hold and old.metadata.resource_version == version:
                    fresh.put(old)
                else:
                    fresh.put(new := self._admit(stored))
                    if self._synced and new != old:
                        changed.append((old, new, old is None and self._is_first_list_of(metadata.namespace)))
                if time.monotonic() > time_slice.deadline:
                    await time_slice.pause()
        for old in current.values():
            if fresh.get(old.metadata.namespace, old.metadata.name) is None:
                deleted.append((old, None, False))
            if time.monotonic() > time_slice.deadline:
                await time_slice.pause()
        fresh.set_indexes(self._index_functions)  # they may have changed during the list

        self._store, self._version = fresh, page.resource_version
        for subscription in self._subscriptions:
            if self._synced:
                subscription._send_all(chain(deleted, changed), len(deleted) + len(changed))
            else:
                subscription._start(self._everything)
        self._synced = True
        self._wake_waiters()
        return self._version

    async def _apply(self, events: Sequence[Event]) -> None:
        """Store a batch of watch events and tell the handlers. An empty batch means that a watch has connected."""
        time_slice = TimeSlice()
        self._heard_at = started = time_slice.deadline - TIME_SLICE
        if self._error is not None:
            self._error = None
            _log.info(f"watching {self.source} again")
        for event in events:
            metadata = event.object.metadata
            self._version = metadata.resource_version
            if event.type == "DELETED":
                old = self._store.remove(metadata.namespace, metadata.name)
                if old is not None:
                    as_sent = self._transform is None and type(event.object) is not Unreadable
                    self._send(event.object if as_sent else old, None)
            elif event.type != "BOOKMARK":
                new = self._admit(event.object)
                old = self._store.put(new)
                if old is not None and old.metadata.uid != metadata.uid:
                    self._send(old, None)
                    old = None
                self._send(old, new)
            if time.monotonic() > time_slice.deadline:
                await time_slice.pause()
        if events:
            self._latency.observe(time.monotonic() - started)
        if self._waiters:
            self._wake_waiters()

    def _send(self, old: Stored | None, new: Stored | None) -> None:
        for subscription in self._subscriptions:
            subscription._send(old, new)

    def _report(self, error: Exception) -> None:
        if str(error) != str(self._error) and self._is_news(error):
            _log.warning(str(error) or repr(error))
        self._error = error
        self._wake_waiters()

    def _wake_waiters(self) -> None:
        for waiter, condition in self._waiters.items():
            try:
                if not waiter.done() and condition():
                    waiter.set_result(None)
            except Exception as error:
                waiter.set_exception(error)


class TimeSlice:
    """Lets a long loop hand the event loop back every so often."""

    __slots__ = ("deadline",)

    def __init__(self) -> None:
        self.deadline = time.monotonic() + TIME_SLICE

    async def pause(self) -> None:
        await asyncio.sleep(0)
        self.deadline = time.monotonic() + TIME_SLICE

    async def pause_if_over(self) -> None:
        if time.monotonic() > self.deadline:
            await self.pause()
