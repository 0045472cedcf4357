"""What a manager reports of its health, to its probes and to `manager.health()`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from snapctl.errors import without_inputs

ControllerState = Literal["starting", "standby", "running", "paused", "stopped"]


@dataclass(frozen=True, kw_only=True)
class Health:
    """A manager's health at one moment, as `/healthz` and `/readyz` would report it."""

    live: bool
    """False if only a restart can help: a pass hangs, the watches are dead, or the manager has failed."""
    ready: bool
    """Whether nothing is wrong. A standby is ready."""
    problems: Sequence[str]
    """What is wrong, one line each."""
    controllers: Mapping[str, ControllerState]
    """The state of each controller. One is `paused` while a kind that it needs is missing or forbidden."""


class Problem(NamedTuple):
    """Something that fails the readiness probe, and the liveness probe too if a restart could mend it."""

    text: str
    needs_restart: bool = False


@dataclass(frozen=True)
class Check:
    """A user's own health check."""

    name: str
    function: Callable[[], bool | None]
    liveness: bool

    def problems(self) -> list[Problem]:
        try:
            result = self.function()
            if inspect.isawaitable(result):
                if inspect.iscoroutine(result):
                    result.close()
                raise TypeError("it must return a plain value; let a task of yours keep a flag for it to read")
        except Exception as error:
            reason = without_inputs(str(error)) or type(error).__name__
            return [Problem(f"the check {self.name} fails: {reason}", self.liveness)]
        return [] if result or result is None else [Problem(f"the check {self.name} fails", self.liveness)]
