"""Asking the API server what has changed since a resourceVersion, without listing what has not.

A list of one object gives the server's version and its count of the objects. Short watches then give the changes. A
server sends a bookmark only if etcd reports its progress, so often nothing marks their end. They count as complete if
they add up to the server's count, once

- an event has reached the server's version, or
- a watch has run its time and shown nothing more.
"""

import asyncio
import time
from contextlib import aclosing, suppress
from typing import Any

import msgspec

from informers import Event
from informers.source import is_older
from snapctl.client.http.decoding import WatchDecoder
from snapctl.client.source import ApiSource
from snapctl.errors import ApiError, UnreachableError

_WATCH_SECONDS = 1
_MOST_WATCHES = 3
_PATIENCE = 2.0  # seconds past the time at which a watch should end


class _Totals(msgspec.Struct, rename="camel"):
    """What the first page of a list says of the whole."""

    resource_version: str = ""
    remaining_item_count: int | None = None


class _FirstPage(msgspec.Struct):
    """A page of which only the totals are read."""

    metadata: _Totals


async def changes_since(source: ApiSource[Any], version: str, count: int) -> list[Event] | None:
    """Every change since `version`, at which there were `count` objects. None if some may be missing."""
    with suppress(ApiError, UnreachableError, TimeoutError, msgspec.DecodeError):
        totals = msgspec.json.decode(await source.transport.send(source.probe_request()), type=_FirstPage).metadata
        latest = totals.resource_version
        if latest == version:
            return []
        if totals.remaining_item_count is None or not is_older(version, latest):  # as after etcd was restored
            return None
        changes: list[Event] = []
        for _ in range(_MOST_WATCHES):
            started = time.monotonic()
            events = await _watch(source, version, latest)
            changes += (each for each in events if each.type != "BOOKMARK")
            if events:
                version = events[-1].object.metadata.resource_version
            is_quiet = not events and time.monotonic() - started > 0.9 * _WATCH_SECONDS
            if is_quiet or not is_older(version, latest):
                return changes if count + _growth(changes, latest) == totals.remaining_item_count + 1 else None
    return None


def _growth(changes: list[Event], until: str) -> int:
    """By how much the changes up to a version raise the number of objects."""
    counted = (each for each in changes if not is_older(until, each.object.metadata.resource_version))
    return sum({"ADDED": 1, "DELETED": -1}.get(each.type, 0) for each in counted)


async def _watch(source: ApiSource[Any], version: str, latest: str) -> list[Event]:
    """The events of one short watch, which ends early if they reach `latest`."""
    events: list[Event] = []
    decoder, request = WatchDecoder(source.kind), source.watch_request(version, _WATCH_SECONDS)
    async with asyncio.timeout(_WATCH_SECONDS + _PATIENCE), aclosing(source.transport.stream(request)) as chunks:
        async for chunk in chunks:
            events += decoder.feed(chunk)
            if events and not is_older(events[-1].object.metadata.resource_version, latest):
                break
    return events
