"""Pure rules: judging a schedule's health from its status."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from snapctl import Condition, parse_duration
from snapctl_controllers.api.schedules import (
    WAITING_REASONS,
    RunItem,
    Schedule,
    ScheduleStatus,
    VolumeSnapshotSchedule,
)
from snapctl_controllers.commands.common.display import span

LEEWAY = timedelta(minutes=5)
"""How far clocks may differ, and how late a busy controller may be."""

_CHECK_CONTROLLER = "check that the schedule controller runs"
_DEFAULT_TIMEOUT = "1h"


@dataclass(frozen=True)
class Protection:
    """The state of a schedule or claim, such as Protected or Overdue, and the cause of any other than Protected."""

    state: str
    cause: str = ""
    advice: str = ""
    """Empty where the cause is the controller's own message, which has its advice in it."""
    is_fault: bool = True
    """False if the schedule merely does not protect the claim. Then another schedule still can."""

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.advice}" if self.advice else self.cause


PROTECTED = Protection("Protected", is_fault=False)


def condition_of(schedule: Schedule, type: str) -> Condition | None:
    """The schedule's condition of this type, if it has one."""
    return next((each for each in schedule.status.conditions if each.type == type), None) if schedule.status else None


def health_of(schedule: Schedule, now: datetime, *, good_run: str = "") -> Protection:
    """Judge a schedule's health. Lateness is decided by the clock, so that it shows even when the controller is down.

    `good_run` names a run that counts as a success whatever the schedule says: a partial backup is one for the claims
    that it holds.
    """
    status, ready = schedule.status, condition_of(schedule, "Ready")
    if schedule.spec.suspend:
        return Protection("Suspended", "no runs start", "set spec.suspend to false", is_fault=False)
    if status is None or ready is None or ready.reason == "Suspended":
        return Protection("Waiting", "the schedule controller has not seen it", "check that it runs")
    if (recorded := _latest_record(status)) and recorded > now + LEEWAY:
        cause = f"its last run is recorded {span(recorded - now)} in the future, so later runs may be held up"
        return Protection(
            "Failing", cause, f"correct the controller's clock or this machine's, and {_CHECK_CONTROLLER}"
        )
    problem, overdue = "" if ready.status == "True" else ready.message or ready.reason, status.overdue_time
    if ready.reason == "LastRunFailed" and good_run and good_run == _last_finished(status):
        problem, overdue = "", _next_deadline(schedule, status)
    if overdue and overdue <= now:
        return Protection("Overdue", f"overdue by {span(now - overdue)}: {problem or _CHECK_CONTROLLER}")
    if problem:
        return Protection("Waiting" if ready.reason in WAITING_REASONS else "Failing", problem)
    if (due := status.next_run_time) and due + LEEWAY < now and not _may_be_busy(schedule, status):
        return Protection("Overdue", f"a run was due {span(now - due)} ago, and has not started", _CHECK_CONTROLLER)
    if not (due or overdue):
        return Protection("Failing", "it has no next run", "check its policy with snapctl preview")
    if ready.observed_generation and ready.observed_generation < (schedule.metadata.generation or 0):
        return Protection("Waiting", "the schedule controller has not seen its latest edit", "check that it runs")
    return PROTECTED


def _latest_record(status: ScheduleStatus) -> datetime | None:
    """The latest of the times at which the status says that something has happened."""
    times = [status.last_success_time, status.resumed_time, *(each.slot for each in status.last_slots.values())]
    return max(filter(None, times), default=None)


def _runs(status: ScheduleStatus) -> list[RunItem]:
    return [run for runs in status.items.values() for run in runs]


def _last_finished(status: ScheduleStatus) -> str:
    """The name of the newest run that has ended, or ""."""
    ended = [
        (run.creation_timestamp, run.name) for run in _runs(status) if run.creation_timestamp and run.finish_timestamp
    ]
    return max(ended)[1] if ended else ""


def _next_deadline(schedule: Schedule, status: ScheduleStatus) -> datetime | None:
    """When the run that is under way, or else the next one, times out."""
    starts = [status.next_run_time, *(run.creation_timestamp for run in _runs(status) if not run.finish_timestamp)]
    start = min(filter(None, starts), default=None)
    try:
        return start and start + timedelta(seconds=parse_duration(schedule.spec.timeout.strip() or _DEFAULT_TIMEOUT))
    except (ValueError, OverflowError):
        return start


def _may_be_busy(schedule: Schedule, status: ScheduleStatus) -> bool:
    """Whether a run may rightly start late: another is under way, or a pre rule comes first."""
    has_rule = isinstance(schedule, VolumeSnapshotSchedule) and bool(schedule.spec.pre_exec_rule)
    return has_rule or any(not run.finish_timestamp for run in _runs(status))
