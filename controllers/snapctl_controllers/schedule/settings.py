"""Reading a schedule's spec, annotations and policy."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from snapctl import Context, parse_duration
from snapctl_controllers.api.keys import KEEP_DROPPED_CLAIMS
from snapctl_controllers.api.schedules import Policy, Schedule
from snapctl_controllers.api.snapshots import DeletionPolicy
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.parsing import delete_or_retain, parse_days_or_duration
from snapctl_controllers.schedule.policy import ParsedSection, parse_sections
from snapctl_controllers.schedule.policy_lookup import cached_policy

DEFAULT_TIMEOUT = timedelta(hours=1)
DEFAULT_KEEP_DROPPED = timedelta(days=30)


@dataclass
class Settings:
    """A schedule's settings, parsed. If it is `blocked` there are no sections, so nothing starts or is pruned."""

    policy: Policy | None = None
    sections: dict[str, ParsedSection] = field(default_factory=dict)
    timeout: timedelta = DEFAULT_TIMEOUT
    owns_runs: bool = False
    """True if deleting the schedule deletes its runs."""
    keep_dropped: timedelta | None = None
    """How long a dropped claim's last run is kept. It is None, for ever, while the annotation is invalid."""
    blocked: Blocked | None = None
    ignored: list[str] = field(default_factory=list)
    """A message for each setting that has no effect."""


def read_settings(schedule: Schedule, created: datetime, default_reclaim: DeletionPolicy, ctx: Context) -> Settings:
    """Parse the settings of a schedule that was made at `created`."""
    spec, settings = schedule.spec, Settings()
    try:
        settings.keep_dropped = parse_keep_dropped(schedule.metadata.annotations.get(KEEP_DROPPED_CLAIMS, ""))
    except ValueError as error:
        settings.ignored.append(f"{error}. Until then, the last run of a dropped claim is kept for ever")
    try:
        try:
            settings.timeout = _parse_timeout(spec.timeout)
            reclaim = delete_or_retain(spec.reclaim_policy, "spec.reclaimPolicy", default_reclaim)
        except ValueError as error:
            raise Blocked("InvalidSpec", str(error)) from None
        policy = cached_policy(spec.schedule_policy_name, ctx)
        try:
            settings.sections = parse_sections(policy, created)
        except ValueError as error:
            raise Blocked("InvalidPolicy", f"{spec.schedule_policy_name}: {error}") from None
        settings.policy, settings.owns_runs = policy, reclaim == "Delete"
    except Blocked as blocked:
        settings.blocked = blocked
    return settings


def parse_keep_dropped(text: str) -> timedelta:
    """Parse a number of days such as 30d, or a duration such as 12h. Raises ValueError."""
    return parse_days_or_duration(text, f"annotation {KEEP_DROPPED_CLAIMS}") if text.strip() else DEFAULT_KEEP_DROPPED


def _parse_timeout(text: str) -> timedelta:
    """Parse spec.timeout. Raises ValueError."""
    try:
        seconds = parse_duration(text) if text.strip() else DEFAULT_TIMEOUT.total_seconds()
    except ValueError as error:
        raise ValueError(f"spec.timeout: {error}") from None
    if seconds < 1:
        raise ValueError(f"spec.timeout is {text!r}; give at least 1s")
    return timedelta(seconds=int(seconds))
