"""Pure rules: which runs a schedule no longer keeps.

`retain` is applied to several series of a section's runs, and a run stays while it is among the newest of any:

- the successful runs, and all the runs that can be restored, partial ones too;
- of each of those, the runs that hold objects, and the runs that hold volume data;
- for each claim that the schedule still covers, the runs that hold its data.

While every run succeeds and holds the same claims, these series are one and the same.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence

from snapctl import Key
from snapctl_controllers.schedule.contents import Worth
from snapctl_controllers.schedule.runs import Outcome, Run, newest_usable, oldest_first

MAX_FAILURES = 3


def surplus(runs: Sequence[Run], retain: Mapping[str, int], pinned: Collection[str] = ()) -> list[Run]:
    """The runs to delete, oldest first, given how many to `retain` in each section.

    Unfinished runs, those of any other section, and those whose names are `pinned` are never surplus.
    """
    runs, latest = oldest_first(runs), newest_usable(runs)
    covered = {claim.key for claim in (*latest.contents.held, *latest.contents.missed)} if latest else set()
    wanted = set()
    for type, count in retain.items():
        section = [run for run in reversed(runs) if run.type == type]
        wanted |= {id(run) for run in (*_retained(section, count, covered), *_recent_failures(section, count))}
    finished = (run for run in runs if run.type in retain and run.outcome is not Outcome.PENDING)
    return [run for run in finished if id(run) not in wanted and run.name not in pinned]


def _retained(newest_first: Sequence[Run], count: int, covered: Collection[Key]) -> Iterator[Run]:
    """Yield the runs that are among the newest `count` of a series.

    The partial attempts of one slot count once, so that retries do not shorten the history.
    """
    places = Counter[Hashable]()
    last_slot: dict[Hashable, object] = {}
    for run in newest_first:
        slot = run.slot or run.started
        open_series = [
            series
            for series in _series_of(run, covered)
            if places[series] < count and (run.outcome is Outcome.SUCCEEDED or last_slot.get(series) != slot)
        ]
        if open_series:
            places.update(open_series)
            last_slot.update(dict.fromkeys(open_series, slot))
            yield run


def _series_of(run: Run, covered: Collection[Key]) -> Iterator[Hashable]:
    """Yield each series in which the run counts."""
    if not run.usable or run.contents.flawed:
        return
    for worth in Worth:
        if worth <= run.contents.worth:
            yield "restorable", worth
            if run.outcome is Outcome.SUCCEEDED:
                yield "successful", worth
    yield from {claim.key for claim in run.contents.held.keys() - run.contents.missed if claim.key in covered}


def _recent_failures(newest_first: Sequence[Run], count: int) -> Iterator[Run]:
    """Yield the last few runs that failed, and the newest usable run even if it is a flawed one."""
    successes = failures = 0
    has_data = False
    for run in newest_first:
        if run.outcome is Outcome.SUCCEEDED:
            successes += 1
        elif run.outcome is not Outcome.PENDING:
            failures += 1
            if (run.usable and not has_data) or (failures <= min(count, MAX_FAILURES) and successes < count):
                yield run
        has_data = has_data or run.usable
