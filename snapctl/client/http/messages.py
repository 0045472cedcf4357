"""A request to the API server, and its answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import aiohttp

JSON = "application/json"

Fence = Callable[[], None]
"""A check before each write, which raises if this replica may no longer be the leader."""


@dataclass(slots=True)
class Request:
    """One HTTP request to the API server. `action` describes it in errors, as in "get Pod shop/web"."""

    method: str
    path: str
    action: str
    params: Mapping[str, str] | None = None
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    fence: Fence | None = None


@dataclass(slots=True)
class Answer:
    """What the server answered. A watch that has begun has `stream` in place of a body."""

    status: int = 0
    retry_after: str = ""
    warnings: Sequence[str] = ()
    body: bytes = b""
    stream: aiohttp.ClientResponse | None = None


class ConnectError(OSError):
    """No connection came about, so nothing was sent."""

    def __init__(self, os_error: OSError) -> None:
        self.os_error = os_error
