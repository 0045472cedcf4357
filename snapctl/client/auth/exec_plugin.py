"""Run a kubeconfig's exec plugin. What it prints is a secret, so no error quotes it."""

import asyncio
import base64
import os
import signal
import sys
from contextlib import suppress
from datetime import datetime
from subprocess import DEVNULL, PIPE
from typing import Annotated

import msgspec

from snapctl.client.auth.config import ExecPlugin, Issued
from snapctl.errors import ConfigError

DEADLINE = 60.0
TERMINAL_DEADLINE = 300.0  # someone may be logging in with a browser
MAX_OUTPUT_BYTES = 2**20


class _Status(msgspec.Struct, rename="camel"):
    """The credentials that an exec plugin prints."""

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    """The JSON document that an exec plugin prints."""

    api_version: str = ""
    kind: str = ""
    status: _Status | None = None


class _PluginError(Exception):
    """What the plugin did wrong, and the fix."""


class _Output(asyncio.SubprocessProtocol):
    """Collects a plugin's standard output, up to a limit, and notes when it ends."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.complete = asyncio.Event()
        self.exited = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self.data) <= MAX_OUTPUT_BYTES:
            self.data += data
        else:
            self.complete.set()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.complete.set()


async def run_plugin(plugin: ExecPlugin, ca: bytes | None, origin: str) -> Issued:
    """Run an exec plugin, and return the credentials that it prints. Raises `ConfigError`."""
    try:
        return _parse(await _run(plugin, ca), plugin.api_version)
    except _PluginError as error:
        problem = str(error)
    raise ConfigError(f"{origin}: the exec plugin {plugin.command!r} {problem}")


def _exec_info(plugin: ExecPlugin, ca: bytes | None, interactive: bool) -> str:
    """The value of $KUBERNETES_EXEC_INFO, which tells a plugin about the cluster and the terminal."""
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.cluster_info is not None:
        authority = {"certificate-authority-data": base64.b64encode(ca).decode()} if ca else {}
        spec["cluster"] = {**plugin.cluster_info, **authority}
    return msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}).decode()


async def _run(plugin: ExecPlugin, ca: bytes | None) -> bytes:
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise _PluginError("needs a terminal; run this from one, or set interactiveMode to IfAvailable")
    attended = interactive or os.isatty(2)
    try:
        process, output = await asyncio.get_running_loop().subprocess_exec(
            _Output,
            plugin.command,
            *plugin.args,
            env={
                **os.environ,
                **dict(plugin.env),
                "KUBERNETES_EXEC_INFO": _exec_info(plugin, ca, interactive),
            },
            stdin=None if interactive else DEVNULL,
            stdout=PIPE,
            stderr=None if os.isatty(2) else DEVNULL,  # prompts are for a person; anything else is a log
            start_new_session=not attended,  # so that its children can be stopped with it
        )
    except FileNotFoundError:
        raise _PluginError(f"was not found; {plugin.install_hint or 'install it or correct the command'}") from None
    except OSError as error:
        raise _PluginError(f"cannot be started: {error.strerror}; check that it is an executable") from None
    except ValueError:
        raise _PluginError("cannot be started; remove NUL from its args and env, and = from env names") from None
    deadline = TERMINAL_DEADLINE if attended else DEADLINE
    try:
        async with asyncio.timeout(deadline):
            await output.complete.wait()
    except TimeoutError:
        raise _PluginError(f"did not finish in {deadline:g} s; run it in a terminal to see why") from None
    finally:
        unfinished = not output.complete.is_set() or process.get_returncode() is None
        if unfinished and not attended and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.get_pid(), signal.SIGKILL)
        elif unfinished:
            with suppress(ProcessLookupError, PermissionError):
                process.kill()
        with suppress(TimeoutError):
            await asyncio.wait_for(output.exited.wait(), 5)
        process.close()
    if len(output.data) > MAX_OUTPUT_BYTES:
        raise _PluginError("printed more than 1 MiB; it must print one ExecCredential")
    if code := process.get_returncode():
        raise _PluginError(f"failed with exit code {code}; log in again, or run it in a terminal to see why")
    return bytes(output.data)


def _parse(output: bytes, api_version: str) -> Issued:
    try:
        credential = msgspec.json.decode(output.decode("utf-8-sig"), type=_ExecCredential)
    except (ValueError, RecursionError):
        raise _PluginError("did not print an ExecCredential as JSON; send other output to stderr") from None
    if (credential.kind, credential.api_version) != ("ExecCredential", api_version):
        raise _PluginError(f"did not print an ExecCredential of {api_version}; make exec.apiVersion match it")
    status = credential.status or _Status()
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise _PluginError("returned half of a key pair; it must set clientCertificateData and clientKeyData")
    token = (status.token or "").strip()
    if not (token or status.client_key_data):
        raise _PluginError("returned neither a token nor a certificate; log in again")
    return Issued(
        token=token,
        certificate=status.client_certificate_data.encode() if status.client_certificate_data else None,
        key=status.client_key_data.encode() if status.client_key_data else None,
        expires=status.expiration_timestamp.timestamp() if status.expiration_timestamp else float("inf"),
    )
