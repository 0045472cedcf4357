"""Running the commands that keep going in the background, holding a lock for example, until the snapshots are cut."""

import asyncio
import secrets
from contextlib import suppress
from typing import Any

import aiohttp

from snapctl import Client, SnapctlError
from snapctl_controllers.rules import execution
from snapctl_controllers.rules.execution import ExecTarget, Execution, RuleError

WAIT_CMD = "${WAIT_CMD}"
_MAX_WAIT_SECONDS = 3600
_ANSWER_SECONDS = _END_SECONDS = 30

# Its arguments are a new folder and the command. The wait ends with an empty line on stdin or with the end of stdin, so
# a controller that dies leaves nothing locked; and by itself, in case the connection only falls silent. Any other line
# asks whether the command still waits. On stdout, + says that it does, and - that it does not.
_WRAPPER = f"""
mkdir "$1" && : > "$1/hold" || exit
nap='sleep 0.2 2>/dev/null || sleep 1'
echo "#!/bin/sh
echo \\$\\$ > $1/waiting
end=\\$((\\$(date +%s) + {_MAX_WAIT_SECONDS}))
while [ -e $1/hold ] && [ \\$(date +%s) -lt \\$end ]; do $nap; done" > "$1/wait" && chmod +x "$1/wait" || exit
exec 3<&0
{{
  trap '' PIPE
  while read -r line <&3 && [ "$line" ]; do
    if read -r pid < "$1/waiting" && kill -0 "$pid"; then printf +; else printf -; fi
  done
  rm -f "$1/hold"
}} 2>/dev/null &
reader=$!
{{ while [ -d "$1" ]; do [ -s "$1/waiting" ] && printf + && break; eval "$nap"; done; }} &
sh -c "$2" </dev/null >/dev/null 3<&-
code=$?
kill $reader 2>/dev/null
rm -rf "$1"
exit $code
"""


class _BackgroundCommand:
    """One background command in one container, and the task that holds its connection open."""

    def __init__(self, client: Client, target: ExecTarget, command: str) -> None:
        self._answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._execution: Execution | None = None
        self.task = asyncio.create_task(self._run(client, target, command))

    async def until_waiting(self) -> None:
        """Wait until the command reaches ${WAIT_CMD}. Raises `RuleError` if it ends or takes too long."""
        seconds = execution.COMMAND_SECONDS
        await self._answer_or_end(seconds)
        if self.task.done():
            failure = "it was stopped" if self.task.cancelled() else self.task.result()
            raise RuleError(failure or f"it ended without waiting in {WAIT_CMD}")
        if not self._answer.done():
            raise RuleError(f"it did not reach {WAIT_CMD} within {seconds:g} s")

    async def still_waits(self) -> bool:
        """Ask the container whether the command is still in ${WAIT_CMD}. No answer means no."""
        if self._execution is None or self.task.done():
            return False
        self._answer = asyncio.get_running_loop().create_future()
        with suppress(aiohttp.ClientError, OSError):  # TimeoutError is one
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self._execution.send(b"?\n")
                await self._answer_or_end(None)
        return self._answer.done() and self._answer.result()

    async def end(self) -> None:
        """Let the command continue past ${WAIT_CMD}, give it time to end, and close the connection."""
        try:
            if self._execution is not None and not self.task.done():
                with suppress(aiohttp.ClientError, OSError):  # TimeoutError is one
                    async with asyncio.timeout(_END_SECONDS):
                        await self._execution.send(b"\n")
                        await asyncio.wait([self.task])
        finally:
            self.task.cancel()
        await asyncio.wait([self.task])

    async def _answer_or_end(self, seconds: float | None) -> None:
        either: list[asyncio.Future[Any]] = [self._answer, self.task]
        await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    async def _run(self, client: Client, target: ExecTarget, command: str) -> str:
        """Run the command to its end. Returns why it failed, or "" if it succeeded."""
        folder = f"/tmp/snapctl-rule-{secrets.token_hex(8)}"
        arguments = ["sh", "-c", _WRAPPER, "sh", folder, command.replace(WAIT_CMD, f"{folder}/wait")]
        try:
            async with execution.execution(client, target, arguments, stdin=True) as self._execution:
                await self._execution.finish(self._on_output)
        except SnapctlError as error:
            return str(error)
        return ""

    def _on_output(self, data: bytes) -> None:
        if data and not self._answer.done():
            self._answer.set_result(data.endswith(b"+"))


_by_owner: dict[str, list[_BackgroundCommand]] = {}


async def start_background(client: Client, target: ExecTarget, command: str, owner_uid: str) -> None:
    """Start a background command for an owner (a schedule or a backup), and wait until it reaches ${WAIT_CMD}."""
    started = _BackgroundCommand(client, target, command)
    _by_owner.setdefault(owner_uid, []).append(started)
    await started.until_waiting()


def started_in_background(owner_uid: str) -> int:
    """How many background commands were started for the owner since its last `end_background`."""
    return len(_by_owner.get(owner_uid, ()))


def waiting_in_background(owner_uid: str) -> int:
    """How many of the owner's background commands still run. If fewer than were started, a lock was lost."""
    return sum(not started.task.done() for started in _by_owner.get(owner_uid, ()))


async def confirmed_in_background(owner_uid: str) -> int:
    """How many of the owner's background commands answer that they are still waiting.

    An open connection does not show that: the news of its end may be on its way, or a command may have left its wait.
    """
    return sum(await asyncio.gather(*(started.still_waits() for started in _by_owner.get(owner_uid, ()))))


async def end_background(owner_uid: str) -> None:
    """Let the owner's background commands continue past their wait, and give them time to end. It never fails."""
    await asyncio.gather(*(started.end() for started in _by_owner.pop(owner_uid, ())))
