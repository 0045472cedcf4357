"""Pure rules: making sense of times that lie in the future, because a clock was ahead or is behind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from snapctl_controllers.api.schedules import ScheduleStatus, ServedSlot
from snapctl_controllers.schedule.runs import Run, is_future


def redate(runs: Sequence[Run], recorded: Mapping[str, Run], now: datetime) -> list[Run]:
    """The runs, with a believable start for each that says it started in the future.

    That is the time when the API server created it, or else the time when we first noticed. The status (`recorded`)
    then remembers it, and the run's own record stays as it is, in case it is our clock that is wrong.
    """
    corrected = {run.name: at for run in runs if (at := _earlier_correction(run, recorded.get(run.name), now))}
    noticed = min(
        [now, *(corrected[run.name] for run in runs if run.name in corrected and is_future(run.created, now))]
    )
    result, floor = [], None
    for run in sorted(runs, key=lambda run: (run.created or run.started, run.started)):
        started = corrected.get(run.name, run.started)
        if is_future(started, now):
            started = noticed if run.created is None or is_future(run.created, now) else run.created
            started = min(now, max(started, floor or started))  # never before a run that was created earlier
        floor = max(started, floor or started)
        result.append(run if started == run.started else replace(run, started=started, claimed_start=run.started))
    return result


def _earlier_correction(run: Run, before: Run | None, now: datetime) -> datetime | None:
    """The start that an earlier pass gave the run, if that still holds: for good if the API server bears it out."""
    if before is None or is_future(before.started, now) or not is_future(run.started, before.started):
        return None
    return before.started if is_future(run.started, now) or not is_future(run.created, before.started) else None


def past_slots(served: Mapping[str, ServedSlot], now: datetime) -> dict[str, ServedSlot]:
    """The served slots without those in the future, which would hold up every slot before them."""
    return {type: last for type, last in served.items() if not is_future(last.slot, now)}


def has_future_times(status: ScheduleStatus, runs: Sequence[Run], created: datetime, now: datetime) -> bool:
    """Whether a schedule's creation, its status or one of its runs is dated in the future."""
    times = [
        created,
        status.resumed_time,
        status.last_success_time,
        *(last.slot for last in status.last_slots.values()),
    ]
    return any(is_future(at, now) for at in (*times, *(run.claimed_start for run in runs)))


def may_be_ahead(run: Run) -> bool:
    """Whether our clock was ahead of the API server's when the run started."""
    return run.created is not None and is_future(run.started, run.created)
