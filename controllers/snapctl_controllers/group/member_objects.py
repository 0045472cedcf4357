"""Pure rules: the VolumeSnapshot and the VolumeSnapshotContent of each member of a group."""

import hashlib

from msgspec.structs import replace

from snapctl import ObjectMeta, OwnerReference
from snapctl_controllers.api import (
    ContentSource,
    ContentSpec,
    ContentStatus,
    SnapshotReference,
    SnapshotSource,
    SnapshotSpec,
    VolumeSnapshot,
    VolumeSnapshotContent,
    keys,
)
from snapctl_controllers.api.groups import (
    GROUP_API_VERSION,
    MemberInfo,
    VolumeGroupSnapshot,
    VolumeGroupSnapshotContent,
)
from snapctl_controllers.api.snapshots import API_VERSION
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.claim_settings import settings_annotation

_SECRET = {keys.SECRET_NAME: keys.GROUP_SECRET_NAME, keys.SECRET_NAMESPACE: keys.GROUP_SECRET_NAMESPACE}


def member_names(group: VolumeGroupSnapshot, volume_handle: str) -> tuple[str, str]:
    """The names of a volume's snapshot and content. They are upstream's, so that either can finish the other's work."""
    digest = hashlib.sha256(f"{group.metadata.uid}{volume_handle}".encode()).hexdigest()
    return f"snapshot-{digest}", f"snapcontent-{digest}"


def owner_reference(group: VolumeGroupSnapshot) -> OwnerReference:
    metadata = group.metadata
    return OwnerReference(
        api_version=GROUP_API_VERSION, kind="VolumeGroupSnapshot", name=metadata.name, uid=metadata.uid
    )


def new_member(name: str, group: VolumeGroupSnapshot, policy: str, claim: Claim | None) -> VolumeSnapshot:
    """A member's snapshot. It has the finalizers that the snapshot reconciler would add, which saves a write."""
    finalizers = [keys.GROUP_FINALIZER, keys.SOURCE_FINALIZER, *([keys.BOUND_FINALIZER] if policy == "Delete" else [])]
    member = VolumeSnapshot(
        metadata=ObjectMeta(name=name, owner_references=[owner_reference(group)], finalizers=finalizers),
        spec=SnapshotSpec(source=SnapshotSource(persistent_volume_claim_name=claim.metadata.name if claim else "")),
    )
    annotations = settings_annotation(claim, member) if claim else {}
    return replace(member, metadata=replace(member.metadata, annotations=annotations))


def new_content(
    name: str,
    member: VolumeSnapshot,
    parent: VolumeGroupSnapshotContent,
    group_handle: str,
    volume_handle: str,
    volume: Volume | None,
) -> VolumeSnapshotContent:
    """A member's content. Its Secret comes from the group's content, since the class may have gone."""
    given, metadata = parent.metadata.annotations, member.metadata
    annotations = {own: given[theirs] for own, theirs in _SECRET.items() if theirs in given}
    return VolumeSnapshotContent(
        metadata=ObjectMeta(
            name=name, annotations={**annotations, keys.GROUP_HANDLE: group_handle}, finalizers=[keys.CONTENT_FINALIZER]
        ),
        spec=ContentSpec(
            driver=parent.spec.driver,
            deletion_policy=parent.spec.deletion_policy,
            source=ContentSource(volume_handle=volume_handle),
            source_volume_mode=volume.spec.volume_mode if volume else None,
            volume_snapshot_ref=SnapshotReference(
                api_version=API_VERSION,
                kind="VolumeSnapshot",
                namespace=metadata.namespace,
                name=metadata.name,
                uid=metadata.uid,
            ),
        ),
    )


def first_status(info: MemberInfo, group_handle: str) -> ContentStatus:
    """The status that a member's content starts with. From then on it is the sidecar's."""
    return ContentStatus(
        snapshot_handle=info.snapshot_handle,
        creation_time=info.creation_time,
        ready_to_use=bool(info.ready_to_use),
        restore_size=None if info.restore_size is None else max(info.restore_size, 0),
        volume_group_snapshot_handle=group_handle,
    )
