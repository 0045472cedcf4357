"""Pure rules: why a claim is not protected, and what deleting it would take along."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from snapctl import Key, Resource
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.commands.common.coverage import Coverage, Inventory
from snapctl_controllers.commands.common.display import Report
from snapctl_controllers.commands.why.diagnosis import Finding

_MOST_NAMES = 5


class ProtectionReport(Report):
    """A claim's state as `snapctl status` shows it, and each reason why a schedule does not protect it."""

    state: str
    findings: list[Finding]


class Consequence(Report):
    """What deleting a claim would do to another object. `deleted` is None if the user may not find out."""

    kind: str
    name: str
    deleted: bool | None
    message: str
    snapshots: list[str]
    """The snapshots that would go with that object."""


def protection_of(coverage: Coverage) -> ProtectionReport:
    """Explain a claim's state, schedule by schedule."""
    overall, findings = coverage.overall, []
    if coverage.transfer:
        findings.append(Finding(overall.cause, "nothing; it needs no protection"))
    elif not coverage.is_complete:
        findings.append(Finding(overall.cause, "ask for the right to list volumesnapshotschedules"))
    elif not coverage.verdicts:
        cause = "no snapshot schedule names it, and no backup schedule that you may list includes it"
        findings.append(Finding(cause, "create a VolumeSnapshotSchedule or an ApplicationBackupSchedule for it"))
    for schedule, verdict in coverage.verdicts:
        if verdict.cause:
            kind = "schedule" if isinstance(schedule, VolumeSnapshotSchedule) else "backupschedule"
            label = f"{kind}/{schedule.metadata.name} -n {schedule.metadata.namespace}"
            advice = verdict.advice or f"see snapctl why {label}"
            findings.append(Finding(f"{kind} {Key.of(schedule)}: {verdict.cause}", advice))
    if overall.state != "Protected":
        advice = "check its selectors, resourceTypes and includeResources, and the claim's skip-resource annotation"
        findings += [Finding(f"backupschedule {Key.of(each)} leaves it out", advice) for each in coverage.left_out_by]
    return ProtectionReport(overall.state, findings)


def of_deletion(claim: Claim, volume: Volume | None, inventory: Inventory) -> list[Consequence]:
    """What would become of the claim's volume, and of the schedules and snapshots that it owns."""
    found = [_of_volume(claim.spec.volume_name, volume)] if claim.spec.volume_name else []
    schedules = [each for each in inventory.schedules or () if _goes_with(each, {claim.metadata.uid})]
    going = {claim.metadata.uid, *(each.metadata.uid for each in schedules)}
    snapshots_of = defaultdict[str, list[VolumeSnapshot]](list)
    for snapshot in inventory.data.snapshots or ():
        if _goes_with(snapshot, going):
            snapshots_of[snapshot.metadata.owner_references[0].uid].append(snapshot)
    if inventory.schedules is None:
        message = "is deleted if the claim owns it, perhaps with its snapshots; you may not list schedules"
        found.append(Consequence("VolumeSnapshotSchedule", "", None, message, []))
    for schedule in schedules:
        names = [each.metadata.name for each in snapshots_of[schedule.metadata.uid]]
        if inventory.data.snapshots is None:
            message = "is deleted, perhaps with its snapshots, which you may not list"
        elif names:
            message = f"is deleted, with {_some(names)}; to keep its snapshots, set its reclaimPolicy to Retain first"
        else:
            message = "is deleted; no snapshot goes with it"
        found.append(Consequence("VolumeSnapshotSchedule", schedule.metadata.name, True, message, names))
    return found + [
        Consequence("VolumeSnapshot", each.metadata.name, True, "is deleted, because the claim owns it", [])
        for each in snapshots_of[claim.metadata.uid]
    ]


def _of_volume(name: str, volume: Volume | None) -> Consequence:
    if volume is None:
        message = "cannot be read; unless its reclaim policy is Retain, its data is deleted"
        return Consequence("PersistentVolume", name, None, message, [])
    policy = volume.spec.persistent_volume_reclaim_policy
    fate = {"Retain": "is kept with its data", "Recycle": "is wiped"}.get(policy, "is deleted with its data")
    return Consequence("PersistentVolume", name, policy != "Retain", f"{fate} (reclaim policy {policy})", [])


def _goes_with(obj: Resource, owner_uids: Collection[str]) -> bool:
    """Whether the garbage collector would delete the object after these owners: it must have no other."""
    owners = obj.metadata.owner_references
    return bool(owners) and all(owner.uid in owner_uids for owner in owners)


def _some(snapshots: Sequence[str]) -> str:
    """A count of snapshots and their first few names, as text."""
    names = ", ".join(snapshots[:_MOST_NAMES]) + (", ..." if len(snapshots) > _MOST_NAMES else "")
    return f"{len(snapshots)} snapshot{'s' if len(snapshots) > 1 else ''} ({names})"
