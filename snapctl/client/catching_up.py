"""Asking the API server what has changed since a resourceVersion, without listing what has not.

A list of one object tells the server's version. A short watch then gives every change up to that version: it is known
to be complete once an event or a bookmark has reached it.
"""

import asyncio
from contextlib import aclosing, suppress
from typing import Any

from informers import Event
from informers.source import is_older
from snapctl.client.http.decoding import WatchDecoder
from snapctl.client.source import ApiSource
from snapctl.errors import ApiError, UnreachableError

# The server sends a bookmark about two seconds before a watch ends, so this is the shortest watch that gets one.
_WATCH_SECONDS = 3


async def changes_since(source: ApiSource[Any], version: str) -> list[Event] | None:
    """Every change after `version` up to now, or None if the server does not show that there are no more."""
    latest = await source.latest_version()
    if latest == version:
        return []
    if not is_older(version, latest):  # etcd was restored, or versions are not numbers
        return None
    changes, decoder = [], WatchDecoder(source.kind)
    request = source.watch_request(version, _WATCH_SECONDS)
    with suppress(ApiError, UnreachableError, TimeoutError):
        async with asyncio.timeout(_WATCH_SECONDS + 1), aclosing(source.transport.stream(request)) as chunks:
            async for chunk in chunks:
                for event in decoder.feed(chunk):
                    if event.type != "BOOKMARK":
                        changes.append(event)
                    if (seen := event.object.metadata.resource_version) == latest or is_older(latest, seen):
                        return changes
    return None
