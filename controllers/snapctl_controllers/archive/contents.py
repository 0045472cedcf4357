"""Recording which backup or restore a VolumeSnapshotContent belongs to.

A content is cluster-scoped, so no tenant can forge what it says.
"""

from typing import Any

import msgspec

from snapctl import Client, Index, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BACKUP_OWNER, BACKUP_UID, RESTORE, RESTORE_UID
from snapctl_controllers.api.records import BackupOwner
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.common.binding import handle_of, points_back
from snapctl_controllers.common.names import uid_tail


def owner_of(content: VolumeSnapshotContent) -> Origin | None:
    """The backup that the content belongs to, if any."""
    try:
        owner = msgspec.json.decode(content.metadata.annotations.get(BACKUP_OWNER, ""), type=BackupOwner)
    except msgspec.DecodeError:
        return None
    return Origin(owner.namespace, owner.name, owner.uid)


def restore_of(content: VolumeSnapshotContent) -> Key | None:
    """The restore that created this content as a temporary pointer to a backup's snapshot, if any."""
    name = content.metadata.annotations.get(RESTORE)
    return Key.parse(name) if name and RESTORE_UID in content.metadata.labels else None


CONTENTS_BY_HANDLE = Index(VolumeSnapshotContent, handle_of)


async def adopt_content(
    content: VolumeSnapshotContent, snapshot: VolumeSnapshot, origin: Origin, client: Client
) -> VolumeSnapshotContent | None:
    """Label the content as the backup's, and set it to Retain so that its data outlives the namespace.

    Returns the updated content, or None if it is not this snapshot's, belongs to another backup, is being deleted, or
    was not made from a volume.
    """
    if not points_back(content, snapshot) or owner_of(content) not in (None, origin):
        return None
    if content.metadata.deletion_timestamp or content.spec.source.volume_handle is None:
        return None
    if owner_of(content) == origin:
        return content
    owner = BackupOwner(version=1, namespace=origin.namespace, name=origin.name, uid=origin.uid)
    changes: dict[str, Any] = {
        "labels": {BACKUP_UID: origin.uid},
        "annotations": {BACKUP_OWNER: msgspec.json.encode(owner).decode()},
    }
    return await client.patch(content, {"metadata": changes, "spec": {"deletionPolicy": "Retain"}}, guard=True)


def snapshot_name(backup_uid: str, claim_uid: str) -> str:
    """The name of the VolumeSnapshot that a backup takes of one claim."""
    return f"backup-{uid_tail(backup_uid)}-{uid_tail(claim_uid)}"
