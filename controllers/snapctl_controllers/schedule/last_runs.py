"""Pure rules: the last run that holds each claim, and how long it is kept once newer runs lack that claim."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from snapctl_controllers.api.records import DroppedClaims
from snapctl_controllers.schedule.contents import ClaimId
from snapctl_controllers.schedule.runs import Run, newest_usable, oldest_first

# That many fit into an annotation. The last run of any further claim is kept until there is room to record it.
MAX_RECORDED = 10_000


@dataclass
class LastRuns:
    """The newest run that holds a claim. If that one is flawed, the newest sound one comes before it in `runs`."""

    claim: ClaimId | None
    """None for the claims that a run holds without listing them."""
    runs: list[Run]
    successor: tuple[ClaimId, Run] | None = None
    """The next claim of the same name that a run holds, and the first such run."""

    @property
    def newest(self) -> Run:
        return self.runs[-1]

    @property
    def digest(self) -> str:
        """A short name for the claim in `DroppedClaims`."""
        text = f"{self.claim.key}/{self.claim.uid}" if self.claim else self.newest.name
        return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Dropped:
    """A claim that the newest run lacks. Its last runs are kept `until` then, or for ever if that is None."""

    last: LastRuns
    until: datetime | None
    certain: bool
    """False if a run does not list all its claims, so that this may be no loss at all."""


@dataclass
class Review:
    """The runs to keep whatever `retain` says, the claims that dropped out, and the record for the next review."""

    pinned: set[str] = field(default_factory=set)
    dropped: list[Dropped] = field(default_factory=list)
    expired: dict[str, datetime] = field(default_factory=dict)
    """The names of the runs that were pinned for dropped claims, each with when the time of the last was up."""
    record: DroppedClaims = field(default_factory=lambda: DroppedClaims(1))


def last_runs(runs: Sequence[Run]) -> list[LastRuns]:
    """The last runs of each claim that any run holds, oldest first."""
    found: dict[ClaimId, LastRuns] = {}
    previous: dict[object, LastRuns] = {}
    unlisted = []
    for run in (run for run in oldest_first(runs) if run.usable):
        for claim in run.contents.held:
            last = found.get(claim) or found.setdefault(claim, LastRuns(claim, []))
            sound = [] if run.contents.is_sound(claim) else [it for it in last.runs if it.contents.is_sound(claim)]
            last.runs, last.successor = [*sound, run], None
            if (before := previous.get(claim.key, last)) is not last:
                before.successor = claim, run
            previous[claim.key] = last
        unlisted += [LastRuns(None, [run])] if run.contents.unlisted else []
    return sorted([*found.values(), *unlisted], key=lambda last: last.newest.started)


def review(
    runs: Sequence[Run],
    record: DroppedClaims,
    period: timedelta | None,
    now: datetime,
    lives_on: Callable[[LastRuns], bool],
) -> Review:
    """Decide which claims' last runs are kept. A `period` of None means for ever.

    - A claim that the newest run tried to hold keeps its last run for as long as it fails.
    - A claim that `lives_on` in its successor needs no run of its own.
    - Any other claim that the newest run lacks has dropped out, and keeps its last run for `period`.
    """
    result, latest = Review(), newest_usable(runs)
    known_since = {digest: at for at, digests in record.since.items() for digest in digests}
    # A clock that is behind must not date a claim's dropping out earlier than the run that shows it.
    noticed = max([now, *(run.created for run in runs if run.created)])
    known_replaced = set(record.replaced)
    entries: dict[str, datetime | None] = {}
    for last in last_runs(runs):
        names = {run.name for run in last.runs}
        if latest is None or last.newest is latest or _is_missed(last.claim, latest):
            result.pinned |= names
        elif last.successor and (last.digest in known_replaced or lives_on(last)):
            entries[last.digest] = None
        else:
            since = entries[last.digest] = known_since.get(last.digest, noticed)
            if period is None or (period and now < since + period):
                certain = last.claim is not None and not latest.contents.unlisted
                result.dropped.append(Dropped(last, None if period is None else since + period, certain))
                result.pinned |= names
            else:
                result.expired |= {name: max(since + period, result.expired.get(name, since)) for name in names}
    result.record = _record_of(dict(list(entries.items())[:MAX_RECORDED]))
    return result


def witnesses(runs: Sequence[Run], doomed: Sequence[Run]) -> Iterator[Run]:
    """Yield the runs that stay and whose existence justifies deleting `doomed`. One may come more than once."""
    names = {run.name for run in doomed}
    staying = [run for run in oldest_first(runs) if run.usable and run.name not in names]
    sections, keys = {run.type for run in doomed}, {claim.key for run in doomed for claim in run.contents.held}
    yield from {(run.type, run.outcome, run.contents.worth): run for run in staying if run.type in sections}.values()
    for last in last_runs(staying):
        if last.claim and last.claim.key in keys:
            yield from last.runs


def _is_missed(claim: ClaimId | None, run: Run) -> bool:
    """Whether the run lists the claim among those that it failed to hold, with its UID or without any."""
    return claim is not None and not run.contents.missed.isdisjoint((claim, ClaimId(claim.key, "")))


def _record_of(entries: Mapping[str, datetime | None]) -> DroppedClaims:
    """Build the record from each claim's digest and the time when it dropped out, or None if it was replaced."""
    since: dict[datetime, list[str]] = {}
    for digest, at in sorted(entries.items()):
        if at:
            since.setdefault(at, []).append(digest)
    return DroppedClaims(1, dict(sorted(since.items())), sorted(key for key, at in entries.items() if at is None))
