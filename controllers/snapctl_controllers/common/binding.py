"""Pure rules on how snapshots, contents and claims belong together."""

from snapctl import Key, OwnerReference
from snapctl_controllers.api import (
    VolumeSnapshot,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.storage import Claim

GROUP_SNAPSHOTS = "groupsnapshot.storage.k8s.io"


def group_of(snapshot: VolumeSnapshot) -> OwnerReference | None:
    for owner in snapshot.metadata.owner_references:
        if owner.kind == "VolumeGroupSnapshot" and owner.api_version.startswith(f"{GROUP_SNAPSHOTS}/"):
            return owner
    return None


def group_name(snapshot: VolumeSnapshot) -> str | None:
    """The name of the VolumeGroupSnapshot that the snapshot belongs to, by its status or else by its owner."""
    owner = group_of(snapshot)
    return (snapshot.status and snapshot.status.volume_group_snapshot_name) or (owner.name if owner else None)


def is_dynamic(snapshot: VolumeSnapshot) -> bool:
    """Whether making its content is up to us."""
    return snapshot.spec.source.volume_snapshot_content_name is None and group_of(snapshot) is None


def bound_name(snapshot: VolumeSnapshot) -> str | None:
    return (snapshot.status.bound_volume_snapshot_content_name or None) if snapshot.status else None


def was_taken(snapshot: VolumeSnapshot) -> bool:
    return snapshot.ready or bool(snapshot.status and snapshot.status.creation_time)


def content_name(snapshot: VolumeSnapshot) -> str | None:
    """The name that its content has or will have. None for a group's member that is not bound yet."""
    if is_dynamic(snapshot):
        return bound_name(snapshot) or dynamic_content_name(snapshot)
    return bound_name(snapshot) or snapshot.spec.source.volume_snapshot_content_name


def snapshot_key(content: VolumeSnapshotContent) -> Key:
    reference = content.spec.volume_snapshot_ref
    return Key(reference.namespace or "", reference.name or "")


def points_back(content: VolumeSnapshotContent, snapshot: VolumeSnapshot) -> bool:
    return content.spec.volume_snapshot_ref.uid == snapshot.metadata.uid and snapshot_key(content) == Key.of(snapshot)


def blocks_deletion(claim: Claim, snapshot: VolumeSnapshot) -> bool:
    """Whether the claim still needs a snapshot that was deleted. One made after the deletion never does."""
    created, deleted = claim.metadata.creation_timestamp, snapshot.metadata.deletion_timestamp
    return (
        claim.restores_from == Key.of(snapshot)
        and claim.phase == "Pending"
        and claim.metadata.deletion_timestamp is None
        and (created is None or deleted is None or created <= deleted)
    )


def driver_and_handle(content: VolumeSnapshotContent) -> tuple[str, str] | None:
    """The driver, and its name for the data."""
    handle = handle_of(content)
    return (content.spec.driver, handle) if handle else None


def handle_of(content: VolumeSnapshotContent) -> str | None:
    return (content.status and content.status.snapshot_handle) or content.spec.source.snapshot_handle or None


def dynamic_content_name(snapshot: VolumeSnapshot) -> str:
    """Not the name in its status, which a tenant may have written."""
    return f"snapcontent-{snapshot.metadata.uid}"
