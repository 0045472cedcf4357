"""Pure rules: what a VolumeGroupSnapshot, or one of its members, waits for."""

from collections.abc import Sequence

from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.applications import listed
from snapctl_controllers.commands.common.restore_points import claim_name
from snapctl_controllers.commands.common.stored_data import StoredData, error_of
from snapctl_controllers.commands.why.diagnosis import Finding
from snapctl_controllers.common.binding import blocks_deletion, bound_name, group_name
from snapctl_controllers.common.groups import bound_content_name, is_content_of, is_member

_CHECK_CONTROLLER = "check that the snapshot controller runs with groups turned on, and read its log"
_CHECK_SIDECAR = "check that its csi-snapshotter runs with --feature-gates=CSIVolumeGroupSnapshot=true"


def members_of(group: VolumeGroupSnapshot, data: StoredData) -> list[VolumeSnapshot]:
    return sorted((each for each in data.snapshots or () if is_member(each, group)), key=claim_name)


def of_group(
    group: VolumeGroupSnapshot, contents: Sequence[VolumeGroupSnapshotContent] | None, data: StoredData
) -> tuple[str, list[Finding]]:
    """A group's state and findings. `contents` has its content if that exists, and is None if it may not be read."""
    content = next((each for each in contents or () if is_content_of(each, group)), None)
    if not group.ready:
        return "NotReady", [
            _of_unready(group, content),
            *(_of_members(group, data) if content and content.ready else ()),
        ]
    findings = _of_members(group, data)
    if contents is not None and not (content and content.ready):
        cause = f"it says that it is ready, but content {bound_content_name(group)} is gone or not ready"
        findings.insert(0, Finding(cause, "do not rely on it; take another"))
    return "NotReady" if findings else "Ready", findings


def _of_unready(group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent | None) -> Finding:
    if content and not content.ready:
        return _of_driver(content, "make it ready")
    if error := error_of(group):
        return Finding(error, "fix that; the snapshot controller notices the change by itself")
    if content:
        return Finding(f"content {content.metadata.name} is ready, but not yet all the members", _CHECK_CONTROLLER)
    if name := bound_content_name(group):
        return Finding(f"it waits for content {name}", f"check that its driver runs; {_CHECK_CONTROLLER}")
    return Finding("no controller has started on it", _CHECK_CONTROLLER)


def _of_driver(content: VolumeGroupSnapshotContent, task: str, finalizer: str | None = None) -> Finding:
    cause = f"content {content.metadata.name} waits for driver {content.spec.driver} to {task}"
    if error := error_of(content):
        return Finding(f"{cause}, which reports: {error}", "fix that, and the driver tries again", finalizer)
    return Finding(cause, f"give it time, or {_CHECK_SIDECAR}", finalizer)


def _of_members(group: VolumeGroupSnapshot, data: StoredData) -> list[Finding]:
    members, findings = members_of(group, data), []
    if not members and data.snapshots is not None:
        return [Finding("it has no members, so nothing can be restored from it", _CHECK_CONTROLLER)]
    for member in members:
        name, problem = member.metadata.name, data.content_problem(bound_name(member))
        if member.metadata.deletion_timestamp or not member.ready or problem:
            state = "is being deleted" if member.metadata.deletion_timestamp else "is not ready"
            cause = f"its member for claim {claim_name(member) or '?'} {state}"
            reason = error_of(member) or problem
            advice = f"see snapctl why vs/{name} -n {member.metadata.namespace}"
            findings.append(Finding(f"{cause}: {reason}" if reason else cause, advice))
    return findings


def of_deleted_group(
    group: VolumeGroupSnapshot,
    contents: Sequence[VolumeGroupSnapshotContent] | None,
    data: StoredData,
    claims: Sequence[Claim],
) -> list[Finding]:
    """Explain our finalizer on a deleted group."""
    finalizer, members = keys.GROUP_BOUND_FINALIZER, members_of(group, data)
    if finalizer not in group.metadata.finalizers:
        return []
    holders = [claim.metadata for claim in claims if any(blocks_deletion(claim, each) for each in members)]
    deleted = [each for each in contents or () if is_content_of(each, group) and each.metadata.deletion_timestamp]
    if holders and not deleted:
        return [
            Finding(
                f"the pending claim {claim.name} restores from one of its members",
                f"wait until it is bound, or delete it: kubectl delete pvc {claim.name} -n {claim.namespace}",
                finalizer,
            )
            for claim in holders
        ]
    if deleted:
        return [_of_driver(deleted[0], "delete its data", finalizer)]
    return [Finding("the snapshot controller has not removed its finalizer", _CHECK_CONTROLLER, finalizer)]


def summary_of_group(group: VolumeGroupSnapshot, data: StoredData) -> str | None:
    members = [f"{each.metadata.name} (claim {claim_name(each) or '?'})" for each in members_of(group, data)]
    return f"its members are {listed(members, 20)}" if members else None


def summary_of_member(snapshot: VolumeSnapshot) -> str | None:
    if (group := group_name(snapshot)) is None:
        return None
    see = f"snapctl why vgs/{group} -n {snapshot.metadata.namespace}"
    return f"it is a member of VolumeGroupSnapshot {group}, and is deleted with that; see {see}"
