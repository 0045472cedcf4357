"""Pure rules: judging a schedule's health from its status."""

from dataclasses import dataclass
from datetime import datetime

from snapctl import Condition
from snapctl_controllers.api.schedules import WAITING_REASONS, Schedule
from snapctl_controllers.commands.common.display import span

# Suspended comes last, since a claim that another schedule protects is still protected.
WORST_FIRST = ("Overdue", "Failing", "Waiting", "Protected", "Suspended")


@dataclass(frozen=True)
class Protection:
    """The state of a schedule or claim, such as Protected or Overdue, and the cause of any other than Protected."""

    state: str
    cause: str = ""
    advice: str = ""
    """Empty where the cause is the controller's own message, which has its advice in it."""

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.advice}" if self.advice else self.cause


def condition_of(schedule: Schedule, type: str) -> Condition | None:
    """The schedule's condition of this type, if it has one."""
    return next((each for each in schedule.status.conditions if each.type == type), None) if schedule.status else None


def health_of(schedule: Schedule, now: datetime) -> Protection:
    """Judge a schedule's health. Overdue is decided by the clock, so that it shows even when the controller is down."""
    status, ready = schedule.status, condition_of(schedule, "Ready")
    if schedule.spec.suspend:
        return Protection("Suspended", "no runs start", "set spec.suspend to false")
    if status is None or ready is None or ready.reason == "Suspended":
        return Protection("Waiting", "the schedule controller has not seen it", "check that it runs")
    problem = "" if ready.status == "True" else ready.message or ready.reason
    if status.overdue_time and status.overdue_time <= now:
        cause = problem or "check that the schedule controller runs"
        return Protection("Overdue", f"overdue by {span(now - status.overdue_time)}: {cause}")
    if problem:
        return Protection("Waiting" if ready.reason in WAITING_REASONS else "Failing", problem)
    return Protection("Protected")
