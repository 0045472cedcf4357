"""Pure rules: what a schedule's status and its runs together say has happened."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from snapctl_controllers.api.schedules import ServedSlot


class Outcome(Enum):
    PENDING = auto()
    SUCCEEDED = auto()
    PARTIAL = auto()
    """It failed, but may hold data worth having."""
    FAILED = auto()


@dataclass(frozen=True)
class Run:
    name: str
    type: str
    started: datetime
    outcome: Outcome
    slot: datetime | None = None  # None for a run that Stork made, or that is gone
    attempt: int = 1
    finished: datetime | None = None
    message: str = ""
    exists: bool = True


def with_timeout(run: Run, before: Run | None, timeout: timedelta, now: datetime) -> Run:
    """The run with its time-out applied, and with the finish time that it was first seen to have."""
    if run.outcome is Outcome.PENDING:
        if now < run.started + timeout:
            return run
        run = replace(
            run, outcome=Outcome.FAILED, message="it did not finish in time; see snapctl why, or raise spec.timeout"
        )
    same = before is not None and (before.outcome is Outcome.SUCCEEDED) == (run.outcome is Outcome.SUCCEEDED)
    return replace(run, finished=(before.finished if before and same else None) or now)


def served_slots(recorded: Mapping[str, ServedSlot], runs: Iterable[Run]) -> dict[str, ServedSlot]:
    """A run that a crash kept out of the status counts, and so does one that a user has deleted since."""
    served = dict(recorded)
    for run in sorted(runs, key=lambda run: run.started, reverse=True):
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
