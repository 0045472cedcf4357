"""The list-then-watch loop.

no version ── list ──▶ version ── watch ──▶ ended, or interrupted: watch again from the same version
     ▲                                 │
     └── expired, or any other error ──┘
"""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any, Protocol

from informers.errors import ExpiredError, WatchInterruptedError
from informers.source import Event, Page, Source

PAGE_SIZE = 500
FIRST_BACKOFF = 0.4
# Well under client-go's 30 s: work has to resume soon after a server comes back.
MAX_BACKOFF = 5.0
CALM_PERIOD = 120.0
SHORTEST_WATCH = 1.0
POLL_PERIOD = 5.0


class Sink(Protocol):
    """Where a reflector puts what it reads: its informer."""

    async def _replace(self, pages: AsyncIterator[Page]) -> str: ...
    async def _apply(self, events: Sequence[Event]) -> None: ...
    def _report(self, error: Exception) -> None: ...


class Backoff:
    """The wait before the next attempt. It doubles with each failure, and starts over after a calm period."""

    def __init__(self) -> None:
        self._delay = FIRST_BACKOFF
        self._failed_at = 0.0

    def next_delay(self, now: float) -> float:
        if now - self._failed_at > CALM_PERIOD:
            self._delay = FIRST_BACKOFF
        self._failed_at = now
        delay, self._delay = self._delay, min(self._delay * 2, MAX_BACKOFF)
        return delay * random.uniform(1, 2)


class Reflector:
    """Lists a source, then watches it, and starts again after every failure."""

    def __init__(self, source: Source[Any], sink: Sink) -> None:
        self._source = source
        self._sink = sink
        self._version = ""

    async def run(self) -> None:
        backoff = Backoff()
        while True:
            listing = not self._version  # some APIs give no versions, so a watch cannot go on where one ended
            try:
                if listing:
                    self._version = await self._list()
                await self._watch(self._version)
                continue
            except WatchInterruptedError as error:
                self._sink._report(error)
            except ExpiredError as error:
                self._version = ""
                if listing:  # routine for an old version, but a new one that expires may do so for ever
                    self._sink._report(error)
            except Exception as error:
                self._version = ""
                self._sink._report(error)
            await asyncio.sleep(backoff.next_delay(time.monotonic()))

    async def _list(self) -> str:
        try:
            return await self._sink._replace(self._pages(PAGE_SIZE))
        except ExpiredError:
            # Paging again could expire again, for ever.
            return await self._sink._replace(self._pages(None))

    async def _pages(self, limit: int | None) -> AsyncIterator[Page]:
        token = ""
        while True:
            page = await self._source.list(limit=limit, token=token)
            yield page
            if not (token := page.token):
                return

    async def _watch(self, version: str) -> None:
        started = time.monotonic()
        connected = False
        try:
            async with aclosing(self._source.watch(version)) as batches:
                async for events in batches:
                    connected = True
                    await self._sink._apply(events)
                    if events:
                        self._version = events[-1].object.metadata.resource_version
        except NotImplementedError:
            await self._sink._apply([])
            await asyncio.sleep(POLL_PERIOD)
            self._version = ""
        except WatchInterruptedError:
            # A watch that worked for a while is replaced at once.
            if not connected or time.monotonic() - started < SHORTEST_WATCH:
                raise
        if self._version == version and time.monotonic() - started < SHORTEST_WATCH:
            raise EOFError(f"the server ended the watch of {self._source} at once")
