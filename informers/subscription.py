"""Delivering changes to one listener, in order, without holding up the event loop."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from traceback import format_exc

import structlog

from informers.key import Key
from informers.source import Stored

Change = tuple[Stored | None, Stored | None, bool]
Listener = Callable[[Stored | None, Stored | None, bool], object]

TIME_SLICE = 0.01
MIN_RESYNC = 1.0

_log = structlog.get_logger()


class Subscription:
    """A handler that is registered with an informer. Call `remove` to unregister it."""

    def __init__(self, listener: Listener, resync: float, detach: Callable[["Subscription"], None]) -> None:
        self._listener = listener
        self._resync = max(resync, MIN_RESYNC) if resync > 0 else 0.0
        self._detach = detach
        # Bulk changes are worked off in slices. Live ones pass straight through unless they would overtake.
        self._backlog: deque[Iterator[Change]] = deque()
        self._next_slice: asyncio.Handle | None = None
        self._next_resync: asyncio.TimerHandle | None = None
        self._queued = 0
        self._synced = False
        self._removed = False

    @property
    def has_synced(self) -> bool:
        """Whether the handler has been told of every object of the first list."""
        return self._synced

    def remove(self) -> None:
        """Stop calling the handler."""
        self._removed = True
        self._backlog.clear()
        for handle in (self._next_slice, self._next_resync):
            if handle is not None:
                handle.cancel()
        self._detach(self)

    def _start(self, everything: Callable[[], list[Stored]]) -> None:
        def initial(objects: list[Stored]) -> Iterator[Change]:
            yield from ((None, stored, True) for stored in objects)
            self._synced = True

        def resync() -> None:
            if not self._backlog:
                objects = everything()
                self._send_all(((stored, stored, False) for stored in objects), len(objects))
            self._next_resync = loop.call_later(self._resync, resync)

        loop = asyncio.get_running_loop()
        existing = everything()
        self._send_all(initial(existing), len(existing))
        if self._resync:
            self._next_resync = loop.call_later(self._resync, resync)

    def _send(self, old: Stored | None, new: Stored | None) -> None:
        if self._backlog:
            self._send_all([(old, new, False)], 1)
        elif not self._removed:
            self._call(old, new, False)

    def _send_all(self, changes: Iterable[Change], count: int) -> None:
        self._queued += count
        self._backlog.append(iter(changes))
        if self._next_slice is None:
            self._next_slice = asyncio.get_running_loop().call_soon(self._work_off)

    def _work_off(self) -> None:
        deadline = time.monotonic() + TIME_SLICE
        while self._backlog:
            for change in self._backlog[0]:
                self._queued -= 1
                self._call(*change)
                if self._removed:
                    return
                if time.monotonic() > deadline:
                    self._next_slice = asyncio.get_running_loop().call_soon(self._work_off)
                    return
            self._backlog.popleft()
        self._next_slice = None

    def _call(self, old: Stored | None, new: Stored | None, initial: bool) -> None:
        try:
            self._listener(old, new, initial)
        except (Exception, asyncio.CancelledError):
            _log.error("an event handler failed", key=str(Key.of(new or old)), exception=format_exc())
