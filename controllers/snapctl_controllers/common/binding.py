"""Pure rules on which snapshots, contents and claims belong together."""

from snapctl import Key, OwnerReference
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import GROUP_SNAPSHOTS
from snapctl_controllers.api.storage import Claim


def group_of(snapshot: VolumeSnapshot) -> OwnerReference | None:
    """The snapshot's owner reference to a VolumeGroupSnapshot, if it has one."""
    for owner in snapshot.metadata.owner_references:
        if owner.kind == "VolumeGroupSnapshot" and owner.api_version.startswith(f"{GROUP_SNAPSHOTS}/"):
            return owner
    return None


def group_name(snapshot: VolumeSnapshot) -> str | None:
    """The name of the VolumeGroupSnapshot that the snapshot belongs to, by its status or else by its owner."""
    owner = group_of(snapshot)
    return (snapshot.status and snapshot.status.volume_group_snapshot_name) or (owner.name if owner else None)


def is_dynamic(snapshot: VolumeSnapshot) -> bool:
    """Whether we create the snapshot's content: it names no existing content, and is not a member of a group."""
    return snapshot.spec.source.volume_snapshot_content_name is None and group_of(snapshot) is None


def bound_name(snapshot: VolumeSnapshot) -> str | None:
    """The name of the content that the snapshot's status says it is bound to, if any."""
    return (snapshot.status.bound_volume_snapshot_content_name or None) if snapshot.status else None


def was_taken(snapshot: VolumeSnapshot) -> bool:
    """Whether the snapshot has been cut. It need not be ready yet."""
    return snapshot.ready or bool(snapshot.status and snapshot.status.creation_time)


def content_name(snapshot: VolumeSnapshot) -> str | None:
    """The name that the snapshot's content has or will have. None for a group's member that is not bound yet."""
    if is_dynamic(snapshot):
        return bound_name(snapshot) or dynamic_content_name(snapshot)
    return bound_name(snapshot) or snapshot.spec.source.volume_snapshot_content_name


def snapshot_key(content: VolumeSnapshotContent) -> Key:
    """The namespace and name of the snapshot that the content refers to."""
    reference = content.spec.volume_snapshot_ref
    return Key(reference.namespace or "", reference.name or "")


def points_back(content: VolumeSnapshotContent, snapshot: VolumeSnapshot) -> bool:
    """Whether the content refers to this very snapshot, by namespace, name and UID."""
    return content.spec.volume_snapshot_ref.uid == snapshot.metadata.uid and snapshot_key(content) == Key.of(snapshot)


def blocks_deletion(claim: Claim, snapshot: VolumeSnapshot) -> bool:
    """Whether a pending claim still needs a deleted snapshot's data. A claim made after the deletion never does."""
    created, deleted = claim.metadata.creation_timestamp, snapshot.metadata.deletion_timestamp
    return (
        claim.restores_from == Key.of(snapshot)
        and claim.phase == "Pending"
        and claim.metadata.deletion_timestamp is None
        and (created is None or deleted is None or created <= deleted)
    )


def driver_and_handle(content: VolumeSnapshotContent) -> tuple[str, str] | None:
    """The driver and the snapshot handle, which together identify a content's data. None without a handle."""
    handle = handle_of(content)
    return (content.spec.driver, handle) if handle else None


def handle_of(content: VolumeSnapshotContent) -> str | None:
    """The storage system's name for a content's snapshot, from its status or else its spec."""
    return (content.status and content.status.snapshot_handle) or content.spec.source.snapshot_handle or None


def dynamic_content_name(snapshot: VolumeSnapshot) -> str:
    """The name of the content that is created for a snapshot. It comes from the UID, which no tenant can forge."""
    return f"snapcontent-{snapshot.metadata.uid}"
