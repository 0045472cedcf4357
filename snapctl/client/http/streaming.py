"""Reading the body of a watch, with few wake-ups while it is busy and a deadline for when it is silent."""

import asyncio
import math
import socket
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import suppress

import aiohttp

# Waking up costs more than decoding an event, so a busy watch is read at most this often.
_GATHER = 0.01
_LARGE_CHUNK = 2**15


class BodyReader:
    """Reads a streaming response in chunks, and fails it if it is silent for `deadline` seconds.

    aiohttp's own read timeout would set a timer for each event; this sets one for each deadline.
    """

    def __init__(self, response: aiohttp.ClientResponse, deadline: float) -> None:
        self._response = response
        self._deadline = deadline
        self._waiting_since: float | None = None

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        """Yield an empty chunk, then the body. Raises TimeoutError after `deadline` seconds of silence."""
        self._check_silence()
        try:
            chunk, waited = b"", math.inf
            while True:
                yield chunk
                if waited < _GATHER and len(chunk) < _LARGE_CHUNK:
                    await self._let_gather()
                started = self._waiting_since = time.monotonic()
                if not (chunk := await self._response.content.readany()):
                    return
                waited, self._waiting_since = time.monotonic() - started, None
        finally:
            self._timer.cancel()

    def _check_silence(self) -> None:
        silent = 0 if self._waiting_since is None else time.monotonic() - self._waiting_since
        if silent < self._deadline:
            self._timer = asyncio.get_running_loop().call_later(self._deadline - silent, self._check_silence)
        else:
            self._response.content.set_exception(TimeoutError())

    async def _let_gather(self) -> None:
        """Wait a moment, so that several events collect in the socket and are read together.

        Linux wakes a reader only once a socket holds its low-water mark, so that mark is raised meanwhile.
        """
        transport = self._response.connection.transport if self._response.connection else None
        if sys.platform != "linux" or transport is None or (own := transport.get_extra_info("socket")) is None:
            return
        with suppress(OSError):
            own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _LARGE_CHUNK)
            try:
                await asyncio.sleep(_GATHER)
            finally:
                if not transport.is_closing():
                    own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)
