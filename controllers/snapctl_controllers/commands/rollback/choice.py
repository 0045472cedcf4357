"""Pure rules: the snapshot that each claim goes back to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from snapctl import SnapctlError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.commands.common.applications import listed
from snapctl_controllers.commands.common.display import local_time, span
from snapctl_controllers.commands.common.restore_points import (
    BACKUP,
    FLAWED,
    GROUP,
    KIND_WORDS,
    SAFETY,
    SINGLE,
    Point,
    apart,
    claim_name,
    passed_over,
)
from snapctl_controllers.commands.common.timeline import Timeline
from snapctl_controllers.commands.rollback.destination import TIME_FORMS, Destination


@dataclass(frozen=True)
class Choice:
    """The snapshot for each claim, and what the user should know about them."""

    point: Point | None
    """None if the snapshots were chosen claim by claim."""
    snapshots: Mapping[str, VolumeSnapshot]
    notes: Sequence[str]


def choose(timeline: Timeline, namespace: str, destination: Destination, now: datetime) -> Choice:
    """Choose by name, by time, or else the newest. Raises if no usable snapshots cover all the claims."""
    see = f"see snapctl history {timeline.application.label} -n {namespace}"
    if point := _named(timeline, destination, see):
        _require_fit(point, timeline.application.names, see)
        flaw = [f"{point.label} is flawed, so check the data: {point.verdict.cause}"] if not point.usable else []
        return _choice([point], flaw)
    moment = destination.moment
    if destination.name and not moment:
        asked = f"{KIND_WORDS[destination.kind]}/{destination.name}" if destination.kind else destination.name
        raise SnapctlError(f"{timeline.application.label} has no restore point {asked}; {see}, or give {TIME_FORMS}")
    if moment and moment > now:
        raise SnapctlError(f"{local_time(moment)} is in the future; check the time zone, or leave --to out")
    return _newest(timeline, destination, see)


def _named(timeline: Timeline, destination: Destination, see: str) -> Point | None:
    """The point of that name. A member of a group or set, or a backup's snapshot, can be named too."""
    name, kind, application = destination.name, destination.kind, timeline.application
    found = [each for each in timeline.points if each.name == name and each.kind != SINGLE and kind in ("", each.kind)]
    named = (each for each in timeline.catalogue.data.snapshots or () if each.metadata.name == name)
    for snapshot in named if kind in ("", SINGLE) else ():
        if claim_name(snapshot) in application.names:
            found.append(timeline.catalogue.single(snapshot))
        elif not found:
            raise SnapctlError(
                f"snapshot {name} was not taken of {application.label}; {see}, or make a claim with snapctl restore"
            )
    if len(labels := dict.fromkeys(each.label for each in found)) > 1:
        raise SnapctlError(f"several restore points are named {name}; write --to {' or '.join(labels)}")
    return found[0] if found else None


def _require_fit(point: Point, claims: Sequence[str], see: str) -> None:
    if point.kind == BACKUP:
        raise SnapctlError(f"{point.name} is a backup, and a rollback needs snapshots; {_restore_hint(point)}")
    if point.verdict.state != FLAWED and not point.usable:
        raise SnapctlError(f"{point.label} is {point.verdict.state}: {point.verdict.cause}; {see}")
    if lacking := point.lacks(claims):
        raise SnapctlError(
            f"{point.label} holds no snapshot of {listed(lacking)}; {see}, or roll back one claim, as pvc/NAME"
        )


def _newest(timeline: Timeline, destination: Destination, see: str) -> Choice:
    """The newest point that holds all the claims, unless each claim has a snapshot of its own that is newer.

    A safety snapshot counts only for its very time, as pasted from the history: after that, the claim held other data.
    """
    claims, moment = timeline.application.names, destination.moment
    in_time = [each for each in timeline.points if moment is None or each.time <= moment]
    usable = [each for each in in_time if each.usable and (each.origin != SAFETY or each.time == moment)]
    backups = [each for each in usable if BACKUP in (each.kind, each.origin)]
    usable = [each for each in usable if BACKUP not in (each.kind, each.origin)]
    whole = [each for each in usable if not each.lacks(claims)][:1]
    singles = {each.claims[0]: each for each in reversed(usable) if each.kind == SINGLE}
    own = [*singles.values()] if len(singles) == len(claims) else []
    chosen = own if own and (not whole or min(each.time for each in own) > whole[0].time) else whole
    when = f" at or before {local_time(moment)}" if moment else ""
    if not chosen:
        bare = [name for name in claims if all(name not in each.claims for each in usable)]
        problem = f"there is no usable snapshot of {listed(bare)}" if bare else "no usable point holds all the claims"
        hint = f", but there is backup {backups[0].name}; {_restore_hint(backups[0])}" if backups else ""
        is_backup = bool(backups) and backups[0].kind == BACKUP
        raise SnapctlError(problem + when + (hint if is_backup else f"; {see}"))
    oldest = min(each.time for each in chosen)
    notes = [f"this is the newest usable point{when}" + " (this machine's time zone)" * destination.zone_is_assumed]
    newer = [it for it in in_time if it not in chosen and any(_is_newer(it, each, in_time) for each in chosen)]
    notes += passed_over([each for each in newer if each not in usable])
    if partial := [each for each in newer if each in usable]:
        notes.append(f"{partial[0].label} is newer, but lacks {listed(partial[0].lacks(claims))}")
    for backup in [each for each in backups if each.time > oldest][:1]:
        hint = _restore_hint(backup) if backup.kind == BACKUP else "name it to use it"
        notes.append(f"{backup.label} is newer, but is {'a' if backup.kind == BACKUP else 'part of a'} backup; {hint}")
    if moment and (later := [each for each in timeline.points if each.time > moment and each.usable]):
        notes.append(f"the next point, {later[-1].label}, is {span(later[-1].time - moment)} after that time")
    if whole and chosen != whole:
        notes.append(f"{whole[0].label} holds all the claims, but is {span(oldest - whole[0].time)} older")
    return _choice(chosen, notes)


def _is_newer(point: Point, chosen: Point, newest_first: Sequence[Point]) -> bool:
    """Whether the point has later data of one of the chosen point's claims."""
    return not set(point.claims).isdisjoint(chosen.claims) and newest_first.index(point) < newest_first.index(chosen)


def _choice(points: Sequence[Point], notes: Sequence[str]) -> Choice:
    snapshots = {claim: snapshot for each in points for claim, snapshot in each.snapshots.items()}
    point, notes = points[0] if len(points) == 1 else None, [*notes]
    if len(snapshots) > 1 and not (point and point.kind == GROUP):
        notes.append(f"the snapshots are {apart(snapshots.values())}")
    if point and point.origin == SAFETY:
        rollback = f"rollback {point.made_by}" if point.made_by else "a rollback"
        notes.append(f"{point.label} is a safety snapshot, with the data that {rollback} replaced")
    if point and point.other_claims:
        notes.append(f"{point.label} also holds {listed(point.other_claims)}, which is not rolled back")
    return Choice(point, snapshots, notes)


def _restore_hint(backup: Point) -> str:
    return f"to restore it, start with snapctl backup restore {backup.name} -n {backup.namespace} --replace --dry-run"
