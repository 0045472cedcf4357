"""Pure rules on a schedule's runs: their outcomes, their time-outs, and the slots that they have served."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from snapctl_controllers.api.schedules import ServedSlot
from snapctl_controllers.schedule.contents import Contents

# Clocks that differ by less than this count as right.
CLOCK_SKEW = timedelta(minutes=1)


class Outcome(Enum):
    """How a run has ended, if it has."""

    PENDING = auto()
    SUCCEEDED = auto()
    PARTIAL = auto()
    """It failed, but may hold data worth having."""
    FAILED = auto()


@dataclass(frozen=True)
class Run:
    """One snapshot or backup of a schedule. `type` is its section of the policy, such as Daily."""

    name: str
    type: str
    started: datetime
    outcome: Outcome
    slot: datetime | None = None  # None for a run that Stork made, or that is gone
    attempt: int = 1
    finished: datetime | None = None
    message: str = ""
    exists: bool = True
    contents: Contents = field(default_factory=Contents)
    created: datetime | None = None
    """When the API server created its object. `started` is by the controller's clock."""
    claimed_start: datetime | None = None
    """The start that a wrong clock gave it, if `started` is a correction."""

    @property
    def usable(self) -> bool:
        """Whether anything can be restored from it."""
        return self.outcome in (Outcome.SUCCEEDED, Outcome.PARTIAL)

    @property
    def early(self) -> bool:
        """Whether a clock that was ahead started it before its slot. It then does not serve that slot."""
        return is_future(self.slot, self.started)


def is_future(moment: datetime | None, now: datetime) -> bool:
    """Whether the moment is later than `now` by more than clocks usually differ."""
    return moment is not None and moment > now + CLOCK_SKEW


def oldest_first(runs: Iterable[Run]) -> list[Run]:
    """The runs in the order in which they started."""
    return sorted(runs, key=_position)


def newest_usable(runs: Iterable[Run]) -> Run | None:
    """The newest run from which anything can be restored."""
    return max((run for run in runs if run.usable), key=_position, default=None)


def _position(run: Run) -> tuple[datetime, datetime, int, str]:
    return run.started, run.claimed_start or run.started, run.attempt, run.name


def with_timeout(run: Run, before: Run | None, timeout: timedelta, now: datetime) -> Run:
    """The run, failed if it has timed out, and with the finish time that was first recorded for it (in `before`)."""
    if run.outcome is Outcome.PENDING:
        if now < run.started + timeout:
            return run
        run = replace(
            run, outcome=Outcome.FAILED, message="it did not finish in time; see snapctl why, or raise spec.timeout"
        )
    same = before is not None and (before.outcome is Outcome.SUCCEEDED) == (run.outcome is Outcome.SUCCEEDED)
    finished = before.finished if before and same and not is_future(before.finished, now) else None
    return replace(run, finished=finished or now)


def served_slots(recorded: Mapping[str, ServedSlot], runs: Iterable[Run]) -> dict[str, ServedSlot]:
    """The latest slot of each section that has had a run, from the status and the runs together.

    So a run counts if a crash kept it out of the status, and also if a user has deleted it since.
    """
    served = dict(recorded)
    for run in reversed(oldest_first(run for run in runs if not run.early)):
        last = served.get(run.type)
        succeeded = run.outcome is Outcome.SUCCEEDED
        if run.slot is None:
            if last is None:  # Stork's newest run stands for every slot before it
                served[run.type] = ServedSlot(slot=run.started, attempts=1, succeeded=succeeded)
        elif last is None or run.slot > last.slot:
            served[run.type] = ServedSlot(slot=run.slot, attempts=run.attempt, succeeded=succeeded)
        elif run.slot == last.slot:
            attempts = max(last.attempts, run.attempt)
            served[run.type] = ServedSlot(slot=run.slot, attempts=attempts, succeeded=last.succeeded or succeeded)
    return served
