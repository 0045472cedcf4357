"""Waiting for an object that a command has created. It is never deleted on a time-out, since it may yet succeed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from snapctl import ApiError, Client, Key, Resource, SnapctlError, UnreachableError
from snapctl_controllers.commands.common.display import say
from snapctl_controllers.commands.common.options import TIMED_OUT
from snapctl_controllers.commands.common.progress_display import Activity, ProgressDisplay

R = TypeVar("R", bound=Resource)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


class TimedOut(click.ClickException):
    """Raised when --timeout passes. It has an exit code of its own."""

    exit_code = TIMED_OUT


async def wait_until(
    client: Client,
    obj: R,
    *,
    label: str,
    goal: str,
    done: Callable[[R], bool],
    current_problem: Callable[[R], Awaitable[str]] | None = None,
    activity: Callable[[R], Activity] | None = None,
    timeout: float,
    left: str = "",
) -> R:
    """Poll an object until it is `done`, with a spinner on a terminal, and return it.

    `label` is the object as KIND/NAME. Each new problem is printed once and the wait goes on, since controllers retry.
    `activity` says how far the work has come, and `left` what becomes of it if the wait ends early.
    """
    metadata, pause = obj.metadata, _FIRST_PAUSE
    left = left or f"it was left in place; see snapctl why {label} -n {metadata.namespace}"
    display = ProgressDisplay(f"Waiting for {label} to be {goal}")
    try:
        with display.shown():
            async with asyncio.timeout(timeout or None):
                while not done(obj):
                    await asyncio.sleep(pause)
                    pause = min(pause * 1.3, _LONGEST_PAUSE)
                    try:
                        obj = await _read_again(client, obj, label)
                        problem = "" if done(obj) or not current_problem else await current_problem(obj)
                    except (UnreachableError, ApiError) as error:
                        if isinstance(error, ApiError) and error.code < 500 and error.code != 429:
                            raise SnapctlError(f"{error}; {left}") from None
                        problem = str(error)
                    display.problem(problem)
                    if activity and not done(obj):
                        display.update(activity(obj))
    except TimeoutError:
        raise TimedOut(f"{label} is not {goal} after {timeout:g}s; {left}") from None
    except asyncio.CancelledError:
        say(f"snapctl: stopped waiting for {label}; {left}", err=True)
        raise
    return obj


async def _read_again(client: Client, obj: R, label: str) -> R:
    """Get the object again, and raise if it was deleted or replaced. Polling needs no right to watch."""
    live = await client.find(type(obj), Key.of(obj))
    if live is None or live.metadata.uid != obj.metadata.uid or live.metadata.deletion_timestamp:
        raise SnapctlError(f"{label} was deleted while this command waited for it; run the command again")
    return live
