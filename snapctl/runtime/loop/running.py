"""The passes of one controller that are under way: ending those of a shard, and noticing those that hang."""

import asyncio
import math
import time
from dataclasses import dataclass, field

from informers import Key
from snapctl.runtime.context import Context
from snapctl.runtime.election.tenure import Tenure
from snapctl.runtime.health import Problem
from snapctl.runtime.loop.router import Cause

_POLL = 0.01


@dataclass(slots=True)
class RunningPass:
    """A pass that has started and not yet ended."""

    started: float
    ctx: Context
    tenure: Tenure | None
    # Wake-ups are held back until the pass ends, when it is known which of them it caused itself.
    wakes: list[tuple[Cause, bool, str]] = field(default_factory=list)


class RunningPasses(dict[Key, RunningPass]):
    """The running passes, by key. One that goes on for `patience` seconds after its cancellation hangs."""

    def __init__(self, patience: float) -> None:
        self._patience = patience

    def of(self, tenure: Tenure) -> list[Context]:
        return [each.ctx for each in self.values() if each.tenure is tenure]

    def cancel(self, tenure: Tenure) -> None:
        """Cancel the passes of one shard, each only once."""
        for ctx in self.of(tenure):
            if ctx._cancelled_at is None:
                ctx._cancelled_at = time.monotonic()
                if ctx._task is not None:
                    ctx._task.cancel()

    async def finish(self, tenure: Tenure, grace: float) -> None:
        """Give the passes of one shard `grace` seconds, then cancel them, and wait until they end or hang."""
        cancel_at = time.monotonic() + grace
        while any(time.monotonic() < (ctx._cancelled_at or math.inf) + self._patience for ctx in self.of(tenure)):
            if time.monotonic() >= cancel_at:
                self.cancel(tenure)
            await asyncio.sleep(_POLL)

    def hung(self, controller: str, timeout: float) -> list[Problem]:
        """The passes that go on although they were cancelled, at their `timeout` or with their shard."""
        problems = []
        for key, each in list(self.items()):
            age = time.monotonic() - each.started
            limit = min(timeout, (each.ctx._cancelled_at or math.inf) - each.started)
            if age > limit + self._patience:
                text = (
                    f"controller {controller}: the pass over {key} has run for {age:.0f} s and ignores its "
                    f"cancellation after {round(limit, 1):g} s; let CancelledError through"
                )
                problems.append(Problem(text, needs_restart=True))
        return problems
