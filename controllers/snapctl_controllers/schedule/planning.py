"""Pure rules: which run is due, and when the schedule needs its next pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from snapctl_controllers.api.schedules import ServedSlot
from snapctl_controllers.schedule.policy import ParsedSection
from snapctl_controllers.schedule.runs import Outcome, Run

MAX_ATTEMPTS = 3
# A driver goes on trying a failed snapshot, so it gets this long to recover before the next attempt.
RETRY_DELAY = timedelta(seconds=90)


@dataclass(frozen=True)
class Attempt:
    """A run to start: attempt `number` for a `slot` of the policy section `type`, not before `at`."""

    type: str
    slot: datetime
    number: int
    at: datetime


def next_attempts(
    sections: Mapping[str, ParsedSection],
    served: Mapping[str, ServedSlot],
    runs: Sequence[Run],
    since: datetime,
    now: datetime,
) -> list[Attempt]:
    """The next attempt of each section: a slot that is due, a retry, or else the coming slot.

    Of the slots from `since` on that were missed, only the latest is run.
    """
    attempts = []
    for type, section in sections.items():
        last, slot = served.get(type), section.timetable.latest(now)
        upcoming = section.timetable.following(max(now, last.slot) if last else now)
        attempt = Attempt(type, upcoming, 1, upcoming) if upcoming else None
        if slot is not None and slot >= since:
            if last is None or slot > last.slot:
                attempt = Attempt(type, slot, 1, slot)
            elif slot == last.slot and not last.succeeded and last.attempts < MAX_ATTEMPTS:
                mine = [run for run in runs if run.type == type and run.started >= slot]
                retry_at = max((run.finished or now for run in mine), default=slot) + RETRY_DELAY
                failed = not any(run.outcome is Outcome.PENDING or run.contents.retry_is_futile for run in mine)
                if failed and (upcoming is None or retry_at < upcoming):
                    attempt = Attempt(type, slot, last.attempts + 1, retry_at)
        attempts += [_past_early_runs(attempt, runs)] if attempt else []
    return attempts


def _past_early_runs(attempt: Attempt, runs: Sequence[Run]) -> Attempt:
    """The attempt, numbered so that its name is not that of a run which a wrong clock started for the same slot."""
    taken = [run.attempt for run in runs if (run.type, run.slot) == (attempt.type, attempt.slot) and run.early]
    return replace(attempt, number=max(attempt.number, max(taken, default=0) + 1))


def due(attempts: Sequence[Attempt], runs: Sequence[Run], now: datetime) -> Attempt | None:
    """The attempt to start now, or None; always None while a run is under way.

    The oldest slot goes first, so that a busy interval cannot starve a daily run.
    """
    if any(run.outcome is Outcome.PENDING for run in runs):
        return None
    return min((attempt for attempt in attempts if attempt.at <= now), key=lambda each: each.slot, default=None)


def wake_at(attempts: Sequence[Attempt], runs: Sequence[Run], timeout: timedelta, now: datetime) -> datetime | None:
    """The next moment at which an attempt is due or a run times out, if any."""
    deadlines = [run.started + timeout for run in runs if run.outcome is Outcome.PENDING]
    return min((at for at in [*deadlines, *(attempt.at for attempt in attempts)] if at > now), default=None)


def overdue_at(
    sections: Mapping[str, ParsedSection], last_success: datetime | None, since: datetime, timeout: timedelta
) -> datetime | None:
    """When the schedule becomes overdue: one time-out after the first slot that follows its last success."""
    after = max(filter(None, (last_success, since - timedelta(microseconds=1))))
    slots = filter(None, (section.timetable.following(after) for section in sections.values()))
    return min((slot + timeout for slot in slots), default=None)
