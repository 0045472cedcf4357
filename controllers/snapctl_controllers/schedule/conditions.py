"""Pure rules: the conditions of a schedule, each as a status, a reason and a message."""

from collections.abc import Sequence
from datetime import UTC
from typing import NamedTuple

from snapctl_controllers.api.keys import KEEP_DROPPED_CLAIMS
from snapctl_controllers.api.schedules import MAX_LISTED
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.schedule.contents import Worth
from snapctl_controllers.schedule.last_runs import Dropped
from snapctl_controllers.schedule.run_history import MAX_MESSAGE
from snapctl_controllers.schedule.runs import Outcome, Run
from snapctl_controllers.schedule.settings import Settings

LAST_RUN_FAILED = "LastRunFailed"
_MAX_NAMED = 3


class State(NamedTuple):
    """The status of a condition, where None is Unknown, with its reason and message."""

    status: bool | None
    reason: str
    message: str = ""


def ready(
    blocked: Blocked | None, last: Run | None, dropped: Sequence[Dropped], *, suspended: bool, overdue: bool
) -> State:
    """Ready is true only if runs can start, are on time, and the `last` one that finished protects something."""
    if blocked is not None:
        return State(False, blocked.reason, str(blocked))
    if suspended:
        return State(False, "Suspended", "no runs start; set spec.suspend to false")
    if last is not None and last.outcome is not Outcome.SUCCEEDED:
        return State(False, LAST_RUN_FAILED, f"{last.name}: {last.message[:MAX_MESSAGE]}")
    if last is not None and last.contents.worth is Worth.NOTHING:
        return State(
            False, "EmptyRun", f"{last.name} holds nothing; check the namespaces and selectors in spec.template"
        )
    if last is not None and last.contents.worth is Worth.OBJECTS and any(each.certain for each in dropped):
        message = f"{last.name} holds no volume data, though earlier runs did; see the ClaimsDropped condition"
        return State(False, "EmptyRun", message)
    if overdue:
        return State(False, "Overdue", "a slot has had no successful run within spec.timeout; wait for the next run")
    return State(True, "OnSchedule")


def pruning(settings: Settings, runs: Sequence[Run], listed: int, refusal: str) -> State:
    """Pruning is false while old runs are not being deleted. `listed` is how many runs the status has room for."""
    if not settings.sections:
        return State(False, "NoPolicy", "every run is kept until the schedule is valid")
    if refusal:
        return State(False, "CannotPrune", refusal)
    if removed := sorted({run.type for run in runs if run.exists} - settings.sections.keys()):
        message = f"the policy has no {' or '.join(removed).lower()} section any more; delete those runs yourself"
        return State(False, "SectionRemoved", message)
    shortened = f"it has {len(runs)} runs, and status.items lists the newest {MAX_LISTED} of each section"
    return State(True, "ByPolicy", shortened if listed < len(runs) else "")


def claims_dropped(dropped: Sequence[Dropped]) -> State | None:
    """ClaimsDropped is there while a run is kept because newer ones lack one of its claims, or may lack one."""
    if certain := [each for each in dropped if each.certain]:
        more = f"; and {len(certain) - _MAX_NAMED} more claims" if len(certain) > _MAX_NAMED else ""
        advice = f"Restore what you need, or change how long with the annotation {KEEP_DROPPED_CLAIMS}"
        return State(True, "LastRunKept", f"{'; '.join(map(_describe, certain[:_MAX_NAMED]))}{more}. {advice}")
    if dropped:
        message = (
            "some runs are too large to list their volumes, so a claim may have dropped out unseen; "
            f"{dropped[0].last.newest.name} is kept {_how_long(dropped[0])}, and later runs accordingly. "
            f"Change how long with the annotation {KEEP_DROPPED_CLAIMS}"
        )
        return State(None, "VolumesNotListed", message)
    return None


def settings_ignored(messages: Sequence[str]) -> State | None:
    """SettingsIgnored is there while a setting has no effect, though runs go on."""
    return State(True, "NoEffect", ". ".join(messages)) if messages else None


def _describe(dropped: Dropped) -> str:
    last = dropped.last
    name = last.claim.key if last.claim else ""
    fate = "was re-created, and newer runs hold only the new one" if last.successor else "is gone from the runs"
    return f"claim {name} {fate}: its last run, {last.newest.name}, is kept {_how_long(dropped)}"


def _how_long(dropped: Dropped) -> str:
    return f"at least until {dropped.until.astimezone(UTC):%Y-%m-%d}" if dropped.until else "for ever"
