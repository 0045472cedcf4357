"""Running one command in one container, through the API server's exec subresource."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from snapctl import Client, printable
from snapctl_controllers.common.errors import FatalError

COMMAND_SECONDS = 300.0

_STDIN, _STDOUT, _STDERR, _STATUS = (bytes([channel]) for channel in range(4))
_KEPT_BYTES = 200


class RuleError(FatalError):
    """A Rule is missing or invalid, or one of its commands failed."""


class MissingRuleError(RuleError):
    """The named Rule does not exist."""


@dataclass(frozen=True)
class ExecTarget:
    """The container in which a command runs."""

    namespace: str
    pod: str
    container: str


class _Cause(msgspec.Struct):
    """One cause in a Status. That of the reason ExitCode has the code as its message."""

    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    """The details of a Status."""

    causes: list[_Cause] | None = None


class _Status(msgspec.Struct):
    """The Status object with which the kubelet ends an exec."""

    status: str = ""
    message: str = ""
    details: _Details | None = None

    @property
    def failure(self) -> str:
        """Why the command failed. The exit code alone is preferred: the message may quote a password in the command."""
        for cause in (self.details.causes if self.details else None) or ():
            if cause.reason == "ExitCode":
                return f"exit code {cause.message[:_KEPT_BYTES]}"
        # Where the container runtime reports no cause, only its own words have the code.
        _, found, code = self.message.rpartition("exit code")
        return f"exit code {code.strip(': ')}" if found else self.message[:_KEPT_BYTES]


class Execution:
    """A command that is running in a container, reached over a WebSocket."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, data: bytes) -> None:
        """Write to the command's standard input."""
        await self._socket.send_bytes(_STDIN + data)

    async def finish(self, on_output: Callable[[bytes], None] = lambda _: None) -> None:
        """Wait for the command to end. Raises `RuleError` unless the kubelet reports success."""
        stderr = report = b""
        async for message in self._socket:
            if message.type is not aiohttp.WSMsgType.BINARY:
                continue
            channel, data = message.data[:1], message.data[1:]
            if channel == _STDOUT:
                on_output(data)
            elif channel == _STDERR:
                stderr = (stderr + data)[-_KEPT_BYTES:]
            elif channel == _STATUS:
                report = (report + data)[: 2**16]
        try:
            status = msgspec.json.decode(report, type=_Status)
        except msgspec.DecodeError:
            raise RuleError("the connection was lost before the command ended") from None
        if status.status != "Success":
            words = ": ".join(filter(None, [status.failure, stderr.decode(errors="replace")])).split()
            raise RuleError(printable(" ".join(words)))


@asynccontextmanager
async def execution(
    client: Client, target: ExecTarget, command: Sequence[str], *, stdin: bool = False
) -> AsyncIterator[Execution]:
    """Start a command, and yield its `Execution`. A failed connection raises `RuleError`."""
    # The first import takes a second or so.
    models = await asyncio.to_thread(importlib.import_module, "kubernetes_asyncio.client")
    try:
        async with client.api_client(websocket=True) as api:
            sockets: Any = api
            sockets.heartbeat = 30
            connection = await models.CoreV1Api(api).connect_get_namespaced_pod_exec(
                target.pod,
                target.namespace,
                container=target.container,
                command=list(command),
                stdin=stdin,
                stdout=True,
                stderr=True,
                _preload_content=False,
            )
            async with connection as socket:
                yield Execution(socket)
    except aiohttp.ClientResponseError as error:
        fix = "grant get and create on pods/exec" if error.status == 403 else "check the pod and its node"
        raise RuleError(f"exec was refused (HTTP {error.status}); {fix}") from None
    except (aiohttp.ClientError, OSError):
        raise RuleError("the connection to the API server failed") from None


async def run_command(client: Client, target: ExecTarget, command: str) -> None:
    """Run a shell command to its end. Raises `RuleError` if it fails or takes too long."""
    try:
        async with asyncio.timeout(COMMAND_SECONDS), execution(client, target, ["sh", "-c", command]) as running:
            await running.finish()
    except TimeoutError:
        raise RuleError(f"it did not end within {COMMAND_SECONDS:g} s, and may still be running") from None
