"""Pure rules on a schedule's runs: their outcomes, their time-outs, and the slots that they have served."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from snapctl_controllers.api.schedules import ServedSlot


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


def with_timeout(run: Run, before: Run | None, timeout: timedelta, now: datetime) -> Run:
    """The run, failed if it has timed out, and with the finish time that was first recorded for it (in `before`)."""
    if run.outcome is Outcome.PENDING:
        if now < run.started + timeout:
            return run
        run = replace(
            run, outcome=Outcome.FAILED, message="it did not finish in time; see snapctl why, or raise spec.timeout"
        )
    same = before is not None and (before.outcome is Outcome.SUCCEEDED) == (run.outcome is Outcome.SUCCEEDED)
    return replace(run, finished=(before.finished if before and same else None) or now)


def served_slots(recorded: Mapping[str, ServedSlot], runs: Iterable[Run]) -> dict[str, ServedSlot]:
    """The latest slot of each section that has had a run, from the status and the runs together.

    So a run counts if a crash kept it out of the status, and also if a user has deleted it since.
    """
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
