"""Whose a snapshot's content is. It is cluster-scoped, so no tenant can write what it says."""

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
    try:
        owner = msgspec.json.decode(content.metadata.annotations.get(BACKUP_OWNER, ""), type=BackupOwner)
    except msgspec.DecodeError:
        return None
    return Origin(owner.namespace, owner.name, owner.uid)


def restore_of(content: VolumeSnapshotContent) -> Key | None:
    """The restore that made this content, as a second name for a backup's snapshot."""
    name = content.metadata.annotations.get(RESTORE)
    return Key.parse(name) if name and RESTORE_UID in content.metadata.labels else None


CONTENTS_BY_HANDLE = Index(VolumeSnapshotContent, handle_of)


async def adopt_content(
    content: VolumeSnapshotContent, snapshot: VolumeSnapshot, origin: Origin, client: Client
) -> VolumeSnapshotContent | None:
    """Make it the backup's, and let it outlive its namespace. None if it cannot be."""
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
    return f"backup-{uid_tail(backup_uid)}-{uid_tail(claim_uid)}"
