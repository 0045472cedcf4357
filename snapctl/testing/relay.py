"""A relay in front of the API server, for seeing what a client sends and for breaking it on purpose."""

import asyncio
import json
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import parse_qs, urlsplit

from snapctl.testing.control_plane import ControlPlane

_HOST = "127.0.0.1"


@dataclass(frozen=True)
class RelayedRequest:
    """A request that reached the relay. `verb` is RBAC's word for it, and `at` is monotonic time."""

    verb: str
    resource: str
    name: str
    path: str
    body: bytes = field(repr=False)
    at: float

    @property
    def is_write(self) -> bool:
        """Whether it is meant to change something."""
        return self.verb not in ("get", "list", "watch")


Match = Callable[[RelayedRequest], bool]


@dataclass
class _Fault:
    """A fault to inject: what to do, to which requests, and how many more times."""

    action: str
    when: Match | None
    times: float
    seconds: float
    answer: bytes


class Relay:
    """A proxy in front of the API server, which records each request in `requests` and injects faults.

        async with Relay(plane) as relay, snapctl.connect(relay.kubeconfig) as client:
            relay.fail(500, when=lambda request: request.is_write, times=1)

    A fault hits the requests that `when` picks (by default all), `times` times (by default until `heal`).
    """

    def __init__(self, control_plane: ControlPlane) -> None:
        self.requests: list[RelayedRequest] = []
        self._plane = control_plane
        self._faults: list[_Fault] = []
        self._connections: set[asyncio.Task[None]] = set()
        self._silenced: set[asyncio.Task[None]] = set()
        self._blocked = False

    @property
    def url(self) -> str:
        """The relay's address."""
        return f"https://{_HOST}:{self._server.sockets[0].getsockname()[1]}"

    @property
    def kubeconfig(self) -> Path:
        """An administrator's kubeconfig that leads through the relay."""
        return self._kubeconfig

    def delay(self, seconds: float, *, when: Match | None = None, times: int | None = None) -> None:
        """Delay requests by `seconds`. For a watch, even one that is open already, its events are delayed instead."""
        self._add("delay", when, times, seconds=seconds)

    def fail(
        self, code: int, *, when: Match | None = None, times: int | None = None, retry_after: int | None = None
    ) -> None:
        """Answer with this HTTP status instead of asking the server. A 429 asks for a retry in 1 s by default."""
        self._add("fail", when, times, answer=_refusal(code, 1 if code == 429 and retry_after is None else retry_after))

    def drop_reply(self, *, when: Match | None = None, times: int | None = None) -> None:
        """Let the server carry requests out, then cut the connection before the answer."""
        self._add("drop", when, times)

    def cut(self, *, stay_down: bool = False) -> None:
        """Reset the open connections; with `stay_down`, new ones too, until `heal`."""
        self._blocked = stay_down
        for connection in self._connections:
            connection.cancel()

    def silence(self) -> None:
        """Make the open connections hang: they stay open, but pass nothing ever again. New ones work."""
        self._silenced |= self._connections

    def heal(self) -> None:
        """End every fault. Silenced connections stay silent."""
        self._faults.clear()
        self._blocked = False

    async def __aenter__(self) -> Self:
        folder = self._plane.ca_file.parent
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(folder / "server.crt", folder / "server.key")
        self._trust = ssl.create_default_context(cafile=self._plane.ca_file)
        self._trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._server = await asyncio.start_server(self._accept, _HOST, 0, ssl=serving, family=socket.AF_INET)
        self._kubeconfig = self._plane.write_kubeconfig(url=self.url)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._server.close()
        self.cut(stay_down=True)
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _add(self, action: str, when: Match | None, times: int | None, seconds: float = 0, answer: bytes = b"") -> None:
        self._faults.append(_Fault(action, when, float("inf") if times is None else times, seconds, answer))

    def _hit(self, action: str, request: RelayedRequest) -> _Fault | None:
        """Use up one turn of the first fault of this action that applies to the request, and return it."""
        for fault in self._faults:
            if fault.action == action and fault.times > 0 and (fault.when is None or fault.when(request)):
                fault.times -= 1
                return fault
        return None

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            writer.transport.abort()
            self._connections.discard(task)
            self._silenced.discard(task)

        connection = asyncio.create_task(self._relay(reader, writer))
        connection.add_done_callback(ended)
        self._connections.add(connection)
        if self._blocked:
            connection.cancel()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve one connection. Requests are parsed one by one; answers are passed back as bytes."""
        connection = asyncio.current_task()
        answers = asyncio.Queue[tuple[float, bytes]]()
        request: RelayedRequest | None = None
        dropping = False

        async def forward_requests() -> None:
            nonlocal request, dropping
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                if connection in self._silenced:
                    await asyncio.Future()  # nor is anything more read, so a large request gets stuck
                body = await reader.readexactly(_content_length(head))
                self.requests.append(request := _parse(head, body))
                if request.verb != "watch" and (delay := self._hit("delay", request)):
                    await asyncio.sleep(delay.seconds)
                if failure := self._hit("fail", request):
                    writer.write(failure.answer)
                else:
                    dropping = self._hit("drop", request) is not None
                    upstream.write(head + body)
                    if b"\r\nupgrade:" in head.lower():
                        return await forward_frames()

        async def forward_frames() -> None:
            """Pass on what follows an upgrade, such as the WebSocket of an exec."""
            while data := await reader.read(2**16):
                if connection not in self._silenced:
                    upstream.write(data)

        async def receive_answers() -> None:
            with suppress(OSError):
                while (data := await from_upstream.read(2**16)) and not dropping:
                    lag = self._hit("delay", request) if request and request.verb == "watch" else None
                    answers.put_nowait((time.monotonic() + (lag.seconds if lag else 0), data))
            answers.put_nowait((0, b""))
            await asyncio.Future()

        async def forward_answers() -> None:
            while True:
                due, data = await answers.get()
                await asyncio.sleep(due - time.monotonic())
                if connection not in self._silenced:
                    if not data:
                        return
                    writer.write(data)

        try:
            from_upstream, upstream = await asyncio.open_connection(
                _HOST, urlsplit(self._plane.url).port, ssl=self._trust
            )
        except OSError:
            return
        parts = [asyncio.create_task(part()) for part in (forward_requests, receive_answers, forward_answers)]
        try:
            await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
        finally:
            upstream.transport.abort()
            for part in parts:
                part.cancel()
            await asyncio.gather(*parts, return_exceptions=True)


def _content_length(head: bytes) -> int:
    _, found, rest = head.lower().partition(b"\r\ncontent-length:")
    return int(rest.split(b"\r\n")[0]) if found else 0


def _parse(head: bytes, body: bytes) -> RelayedRequest:
    method, target, _ = head.decode("latin-1").split(" ", 2)
    url = urlsplit(target)
    parts = url.path.split("/")[3 if url.path.startswith("/api/") else 4 :]
    if len(parts) > 2 and parts[0] == "namespaces":
        parts = parts[2:]
    resource, name = "/".join(parts[:1] + parts[2:]), "".join(parts[1:2])
    reading = "watch" if "watch" in parse_qs(url.query) else "list" if resource and not name else "get"
    verb = {"GET": reading, "POST": "create", "PUT": "update"}.get(method, method.lower())
    return RelayedRequest(verb, resource, name, target, body, time.monotonic())


def _refusal(code: int, retry_after: int | None) -> bytes:
    """The bytes of an HTTP error answer with a Status body."""
    status = {"kind": "Status", "apiVersion": "v1", "code": code, "message": f"the relay answered {code}"}
    body = json.dumps(status).encode()
    retry = "" if retry_after is None else f"Retry-After: {retry_after}\r\n"
    head = f"HTTP/1.1 {code} Relayed\r\nContent-Type: application/json\r\n{retry}Content-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body
