"""Pure rules: the snapshots, groups and sets from which some claims can get their data back."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.api.groups import VolumeGroupSnapshot
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.commands.common.applications import Application
from snapctl_controllers.commands.common.display import span
from snapctl_controllers.commands.common.rollbacks import is_safety
from snapctl_controllers.commands.common.stored_data import StoredData, created_at, error_of, taken_at
from snapctl_controllers.common.binding import bound_name, group_name, group_of
from snapctl_controllers.common.groups import claim_selector, is_member

SINGLE, GROUP, SET, BACKUP = "Snapshot", "Group", "Set", "Backup"
KIND_WORDS = {SINGLE: "vs", GROUP: "vgs", SET: "set", BACKUP: "backup"}
MANUAL, SCHEDULED, SAFETY = "Manual", "Schedule", "Safety"
READY, FLAWED = "Ready", "Flawed"
_WORST_FIRST = ("Deleting", "Damaged", "Failed", "NotReady", "InDoubt", "Unknown", FLAWED, READY)


@dataclass(frozen=True)
class Verdict:
    """Whether some stored data can be relied on, and why not. Flawed data can be restored, but is not good."""

    state: str = READY
    cause: str = ""


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    return min(verdicts, key=lambda each: (_WORST_FIRST.index(each.state), not each.cause))


@dataclass(frozen=True)
class Point:
    """A restore point, as far as it concerns the claims that were asked about."""

    kind: str
    namespace: str
    name: str
    time: datetime
    """When the last of its snapshots was cut."""
    verdict: Verdict
    origin: str
    made_by: str
    """The schedule or rollback that made it, if that is known."""
    claims: Sequence[str]
    snapshots: Mapping[str, VolumeSnapshot] = field(default_factory=dict)
    """The snapshot of each claim. A backup has none."""
    other_claims: Sequence[str] = ()
    """The claims of a group or set that were not asked about."""

    @property
    def label(self) -> str:
        return f"{KIND_WORDS[self.kind]}/{self.name}"

    @property
    def usable(self) -> bool:
        return self.verdict.state == READY

    def lacks(self, claims: Sequence[str]) -> list[str]:
        return [name for name in claims if name not in self.claims]


def newest_first(points: Sequence[Point]) -> list[Point]:
    """Times are whole seconds. In a tie, the later request is the newer point."""

    def order(point: Point) -> tuple[datetime, datetime, str]:
        return point.time, max(map(created_at, point.snapshots.values()), default=point.time), point.name

    return sorted(points, key=order, reverse=True)


def cut_at(snapshot: VolumeSnapshot) -> datetime:
    """When the snapshot was cut, in whole seconds, so that a time that was printed selects it."""
    return taken_at(snapshot).replace(microsecond=0)


def apart(snapshots: Collection[VolumeSnapshot]) -> str:
    """Says that these snapshots are not of one instant, and how far apart they are."""
    spread = max(map(cut_at, snapshots)) - min(map(cut_at, snapshots))
    return f"not one instant: taken {f'up to {span(spread)}' if spread > timedelta(0) else 'under 1s'} apart"


def claim_name(snapshot: VolumeSnapshot) -> str:
    """The name of the claim that the snapshot was taken of, or "" for one that adopts a content."""
    return snapshot.spec.source.persistent_volume_claim_name or ""


@dataclass(frozen=True)
class Catalogue:
    """A namespace's snapshots and groups, and the schedules and rollbacks that made some of them."""

    data: StoredData
    groups: Sequence[VolumeGroupSnapshot]
    schedule_names: Mapping[str, str]
    """By UID."""
    rollbacks: Sequence[VolumeSnapshotRestore]

    def points(self, application: Application) -> list[Point]:
        """The points that hold any of the application's claims, newest first."""
        together, points = defaultdict[tuple[str, str, str], list[VolumeSnapshot]](list), []
        for snapshot in self.data.snapshots or ():
            owner, set_name = group_of(snapshot), snapshot.metadata.labels.get(keys.SNAPSHOT_SET)
            if group := group_name(snapshot):
                together[GROUP, group, owner.uid if owner else ""].append(snapshot)
            else:
                together[(SET, set_name, "") if set_name else (SINGLE, snapshot.metadata.name, "")].append(snapshot)
        for (kind, name, _), members in together.items():
            own = [each for each in members if claim_name(each) in application.names]
            if len({claim_name(each) for each in own}) < len(own):  # as when a schedule hands the set's label down
                points += [self.single(each) for each in own]
            elif own:
                points.append(self._point(kind, name, own, members))
        named = {point.name for point in points if point.kind == GROUP}
        empty = (each for each in self.groups if each.metadata.name not in named and not each.ready)
        return newest_first([*points, *filter(None, (_unfinished(each, application) for each in empty))])

    def single(self, snapshot: VolumeSnapshot) -> Point:
        """The snapshot as a point of its own, even if it belongs to a group or set."""
        return self._point(SINGLE, snapshot.metadata.name, [snapshot], [snapshot])

    def _point(self, kind: str, name: str, own: Sequence[VolumeSnapshot], members: Sequence[VolumeSnapshot]) -> Point:
        snapshots = {claim_name(each): each for each in sorted(own, key=claim_name)}
        verdicts = [self._verdict(each) for each in own]
        if len(own) > 1:
            verdicts = [
                Verdict(it.state, it.cause and f"{claim_name(each)}: {it.cause}")
                for each, it in zip(own, verdicts, strict=True)
            ]
        verdicts += [_of_group(group) for group in self.groups if is_member(own[0], group)]
        others = sorted({claim_name(each) or each.metadata.name for each in members} - snapshots.keys())
        namespace, time = own[0].metadata.namespace, max(map(cut_at, own))
        return Point(
            kind, namespace, name, time, worst(verdicts), *self._origin(own[0]), [*snapshots], snapshots, others
        )

    def _verdict(self, snapshot: VolumeSnapshot) -> Verdict:
        annotations, content = snapshot.metadata.annotations, self.data.content(bound_name(snapshot))
        error, problem = error_of(snapshot), self.data.content_problem(bound_name(snapshot))
        if snapshot.metadata.deletion_timestamp or (content and content.metadata.deletion_timestamp):
            return Verdict("Deleting", "it is being deleted")
        if content and not content.ready and keys.FOUND_DAMAGED in content.metadata.annotations:
            return Verdict("Damaged", error or problem)
        if not snapshot.ready or problem:
            return Verdict("NotReady", error or problem or "it is not ready yet")
        if keys.UNDER_RULE in annotations:
            return Verdict("InDoubt", "it is not known yet whether it was cut while its pre rule was in force")
        if flaw := annotations.get(keys.RULE_FAILURE) or annotations.get(keys.DRIVER_WARNING):
            return Verdict(FLAWED, flaw)
        return Verdict()

    def _origin(self, snapshot: VolumeSnapshot) -> tuple[str, str]:
        metadata = snapshot.metadata
        for rollback in self.rollbacks:
            for volume in rollback.status.volumes if rollback.status else ():
                if (volume.namespace, volume.safety_snapshot) == (metadata.namespace, metadata.name):
                    return SAFETY, rollback.metadata.name
        if is_safety(snapshot):
            return SAFETY, ""
        if uid := metadata.labels.get(keys.SCHEDULE_UID):
            return SCHEDULED, self.schedule_names.get(uid, "")
        return (BACKUP if keys.BACKUP_UID in metadata.labels else MANUAL), ""


def _of_group(group: VolumeGroupSnapshot) -> Verdict:
    if group.metadata.deletion_timestamp:
        return Verdict("Deleting", "the group is being deleted")
    return Verdict() if group.ready else Verdict("NotReady", error_of(group) or "the group is not ready yet")


def _unfinished(group: VolumeGroupSnapshot, application: Application) -> Point | None:
    """The point for a group that has no members yet, if it selects any of the claims."""
    try:
        selector = claim_selector(group.spec.source.selector) if group.spec.source.selector else None
    except ValueError:
        return None
    claims = filter(None, map(application.claims.get, application.names))
    names = [it.metadata.name for it in claims if selector is not None and selector.matches(it.metadata.labels)]
    namespace, name = group.metadata.namespace, group.metadata.name
    return Point(GROUP, namespace, name, created_at(group), _of_group(group), MANUAL, "", names) if names else None


def passed_over(points: Sequence[Point]) -> list[str]:
    """A note on the newest of these points, which a choice has skipped, for each reason to skip one."""
    reasons = defaultdict[str, list[Point]](list)
    for point in points:
        if not point.usable:
            reasons[f"is {point.verdict.state}"].append(point)
        elif point.origin == SAFETY:
            reasons["is a safety snapshot, with the data that a rollback replaced"].append(point)
    return [
        f"{skipped[0].label}{f' (and {len(skipped) - 1} more like it)' if skipped[1:] else ''} is newer, but {reason}"
        + (f": {skipped[0].verdict.cause}" if not skipped[0].usable else "; name it to use it")
        for reason, skipped in reasons.items()
    ]
