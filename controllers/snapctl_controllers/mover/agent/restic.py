"""Running one restic command: following its progress, and ending it when that stops."""

import json
import os
import re
import selectors
import signal
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from snapctl_controllers.mover.agent.protocol import PROGRESS, SCRATCH, STORE, Order, Progress

NO_REPOSITORY, LOCKED, WRONG_PASSWORD, INCOMPLETE = 10, 11, 12, 3

_REPORT_SECONDS = 1.0
_TIME_TO_UNLOCK = 20
_LONGEST_LINE = 2**20
_TIMES = re.compile(r"^\[[\d:]+\]|ETA.*")
# What the pod's own identity, and a proxy, are set up with. Nothing else reaches restic.
_INHERITED = re.compile(r"PATH|(AWS|AZURE|GCE|GOOGLE|SSL_CERT)_\w+|(HTTPS?|NO)_PROXY|GO(GC|MAXPROCS|MEMLIMIT)", re.I)


class StoppedError(Exception):
    """restic was ended before it had finished."""


@dataclass(frozen=True)
class Result:
    """How a command has ended."""

    code: int
    summary: dict[str, Any]
    errors: Sequence[str]
    """The first and the last lines of its stderr, without any key."""


class Restic:
    """The repository of one `Order`."""

    def __init__(self, order: Order) -> None:
        self._order, self._stop = order, False
        self._progress, self._reported, self._moved = Progress(mark=1), 0.0, time.monotonic()
        scratch = Path(SCRATCH).absolute()
        self._environment: dict[str, str] = {
            **{name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)},
            **order.environment,
            **order.secrets,
            "RESTIC_REPOSITORY": order.repository or str(Path(STORE).absolute()),
            "RESTIC_PASSWORD": os.fsdecode(order.password),
            "RESTIC_CACHE_DIR": str(scratch / "cache"),
            "RESTIC_PROGRESS_FPS": "1",
            "TMPDIR": str(scratch),
        }
        for name, text in order.files.items():
            (scratch / name).write_text(text)
            self._environment[name] = str(scratch / name)
        signal.signal(signal.SIGTERM, self._on_sigterm)

    def run(self, *arguments: str, cwd: Path | None = None, counting: bool = False) -> Result:
        """Run a command to its end. With `counting`, its output is only counted. Raises `StoppedError`."""
        command = ["restic", *([] if self._order.password else ["--insecure-no-password"]), *arguments]
        pipe, moved = subprocess.PIPE, self._moved
        with subprocess.Popen(
            command, cwd=cwd, env=self._environment, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, bufsize=0
        ) as process:
            try:
                result = self._follow(process, counting)
            finally:
                _end(process)
        if result.code == LOCKED:  # what it has printed about the lock was no progress
            self._moved = moved
        return result

    def wait(self, seconds: float, note: str) -> None:
        """Pause, and say why. It counts as time without progress. Raises `StoppedError`."""
        self._progress = msgspec.structs.replace(self._progress, note=note)
        self._report(now=True)
        for _ in range(round(seconds * 10)):
            self._check()
            time.sleep(0.1)

    def _follow(self, process: "subprocess.Popen[bytes]", counting: bool) -> Result:
        first: list[str] = []
        last: deque[str] = deque(maxlen=3)
        summary, seen, counted = {}, None, 0
        with selectors.DefaultSelector() as selector:
            for stream in (process.stdout, process.stderr):
                selector.register(stream or 0, selectors.EVENT_READ, bytearray())
            while selector.get_map():
                self._check()
                for key, _ in selector.select(0.5):
                    data, is_output = os.read(key.fd, 2**20), key.fileobj is process.stdout
                    if not data:
                        selector.unregister(key.fileobj)
                    if is_output and counting:
                        counted += len(data)
                        self._move_on(counted, 0)
                        continue
                    for line in _whole_lines(key.data, data):
                        if not is_output:
                            if text := self._error_text(line):
                                (first if len(first) < 3 else last).append(text)
                                print(text, flush=True)
                        elif (message := _as_json(line)).get("message_type") == "summary":
                            summary = message
                        elif (state := _state(line, message)) != seen:
                            seen = state
                            self._move_on(*_bytes(message, self._progress))
                self._report()
        return Result(process.wait(), summary or {"total_bytes": counted}, [*first, *last])

    def _move_on(self, done: int, total: int) -> None:
        self._progress, self._moved = Progress(self._progress.mark + 1, done, total), time.monotonic()

    def _report(self, *, now: bool = False) -> None:
        """Print the progress again and again, since the controller reads only the end of the log."""
        if now or time.monotonic() - self._reported >= _REPORT_SECONDS:
            self._reported = time.monotonic()
            print(PROGRESS + msgspec.json.encode(self._progress).decode(), flush=True)

    def _check(self) -> None:
        if self._stop:
            raise StoppedError("its pod was stopped")
        if time.monotonic() - self._moved > self._order.stall_seconds:
            note = f" ({self._progress.note})" if self._progress.note else ""
            raise StoppedError(f"restic made no progress for {self._order.stall_seconds:g} s{note}")

    def _error_text(self, line: str) -> str:
        """One line of stderr as plain text, without any key. While it is the latest word, it is the note."""
        message = _as_json(line)
        error = message.get("error")
        text = str(error.get("message", "") if isinstance(error, dict) else message.get("message", line))
        if (item := str(message.get("item", ""))) not in text:
            text = f"{item}: {text}"
        for secret in filter(None, (*self._order.secrets.values(), self._order.password.decode(errors="replace"))):
            text = text.replace(secret, "(hidden)")
        text = " ".join(text.encode(errors="replace").decode().split())[:300]
        if text and not text.startswith("Fatal"):  # the caller decides what that means
            self._progress = msgspec.structs.replace(self._progress, note=text)
        return text

    def _on_sigterm(self, *_: object) -> None:
        self._stop = True


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End restic if it still runs, in the way that lets it remove its lock."""
    if process.poll() is None:
        process.send_signal(signal.SIGINT)
        try:
            process.communicate(timeout=_TIME_TO_UNLOCK)
        except subprocess.TimeoutExpired:
            process.kill()


def _whole_lines(pending: bytearray, data: bytes) -> list[str]:
    """Add data to a buffer, and take out the lines that are complete. No data means the end."""
    pending += data if data and len(pending) < _LONGEST_LINE else data + b"\n"
    *lines, rest = pending.split(b"\n")
    pending[:] = rest
    return [line.decode(errors="replace") for line in lines if line.strip()]


def _as_json(line: str) -> dict[str, Any]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def _state(line: str, message: dict[str, Any]) -> object:
    """What a line of progress says, apart from the time."""
    if not message:
        return _TIMES.sub("", line)
    return {name: value for name, value in message.items() if name.startswith(("bytes_", "files_", "total_"))}


def _bytes(message: dict[str, Any], before: Progress) -> tuple[int, int]:
    """The bytes that are done, and the total."""
    if "total_bytes" not in message:
        return before.done, before.total
    return message.get("bytes_done") or message.get("bytes_restored") or 0, message["total_bytes"]
