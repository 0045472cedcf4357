"""Finding the snapshots and backups that hold a claim's data."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from snapctl import Key, Resource
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import CONTENT_OPTION, RULE_FAILURE, UNDER_RULE
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.archive.contents import snapshot_name
from snapctl_controllers.archive.tenancy import is_synced
from snapctl_controllers.archive.transfers import copy_of
from snapctl_controllers.backup.validation import copies_data
from snapctl_controllers.commands.common.bucket_data import claim_of, damage_to, omits_volumes, verification_of
from snapctl_controllers.commands.common.rollbacks import is_safety
from snapctl_controllers.commands.common.schedule_health import LEEWAY
from snapctl_controllers.common.binding import bound_name
from snapctl_controllers.common.progress import PARTIAL, SUCCESSFUL

IN_DOUBT = "InDoubt"
"""Our status for a backup's volume that has only a content, which is gone or not ready. It may still be stored."""
DAMAGED = "Damaged"
"""Our status for a backup's volume whose copy, or whose backup's own files, a verification found damaged."""
UNLISTED = "Unlisted"
"""Our status for a volume that may be in the bucket, though the status is too large to say."""


class StoredData:
    """The snapshots and contents that the user may list. Each is None if that is forbidden."""

    def __init__(
        self, snapshots: Sequence[VolumeSnapshot] | None, contents: Sequence[VolumeSnapshotContent] | None
    ) -> None:
        self.snapshots, self.contents = snapshots, contents
        self._contents = {each.metadata.name: each for each in contents or ()}
        self._good = {Key.of(each): each for each in snapshots or () if self._is_good(each)}
        self._good_by_claim = defaultdict[Key, list[VolumeSnapshot]](list)
        for key, snapshot in self._good.items():
            claim_name = snapshot.spec.source.persistent_volume_claim_name or ""
            self._good_by_claim[Key(key.namespace, claim_name)].append(snapshot)
        self._volumes: dict[str, dict[Key, BackupVolume]] = {}  # by the UID of their backup

    def content(self, name: str | None) -> VolumeSnapshotContent | None:
        """The named content, if it exists and the user may list it."""
        return self._contents.get(name or "")

    def content_problem(self, name: str | None) -> str:
        """Why the named content is known to be unusable, or ""."""
        if not name or self.contents is None:
            return ""
        content = self._contents.get(name)
        if content is None:
            return f"content {name} does not exist, or cannot be read"
        error = content.status.error if content.status else None
        reason = f": {error.message}" if error and error.message else ""
        return "" if content.ready else f"content {name} is not ready{reason}"

    def newest_snapshot(self, claim: Claim, *, was_rolled_back: bool = False) -> VolumeSnapshot | None:
        """The claim's newest good snapshot, but for safety snapshots, whose data a rollback has replaced.

        Those from before the claim was created are of an earlier claim, unless a rollback has created it again.
        """
        created, good = claim.metadata.creation_timestamp, self._good_by_claim[Key.of(claim)]
        own = [
            it for it in good if not is_safety(it) and (was_rolled_back or (created and last_activity(it) >= created))
        ]
        return max(own, key=lambda each: (taken_at(each), each.metadata.name), default=None)

    def volumes_of(self, backup: ApplicationBackup) -> dict[Key, BackupVolume]:
        """The volumes in a backup's status, by their claims. Some may turn out `DAMAGED` or `IN_DOUBT`."""
        if backup.metadata.uid not in self._volumes:
            verified, is_imported = verification_of(backup), is_synced(backup)
            self._volumes[backup.metadata.uid] = {
                claim_of(each): self._checked(each, damage_to(claim_of(each), verified), is_imported)
                for each in (backup.status or BackupStatus()).volumes
            }
        return self._volumes[backup.metadata.uid]

    def volume_of(self, claim: Claim, backup: ApplicationBackup) -> BackupVolume | None:
        """The backup's entry for this very claim, or None. Only a Successful one means that the data is held."""
        volume = self.volumes_of(backup).get(Key.of(claim))
        if volume is None:
            return self._unlisted(claim, backup)
        if uid := volume.persistent_volume_claim_uid:
            return volume if uid == claim.metadata.uid else None
        return volume if volume.volume == claim.spec.volume_name else None

    def holds(self, backup: ApplicationBackup, claim: Claim) -> bool:
        """Whether the backup holds the claim's data."""
        volume = self.volume_of(claim, backup)
        return volume is not None and volume.status == SUCCESSFUL

    def _unlisted(self, claim: Claim, backup: ApplicationBackup) -> BackupVolume | None:
        """The status of a very large backup leaves its successful volumes out, but their snapshots show them."""
        status = backup.status or BackupStatus()
        has_snapshot = (
            Key(claim.metadata.namespace, snapshot_name(backup.metadata.uid, claim.metadata.uid)) in self._good
        )
        may_be_copied = copies_data(backup.spec) and omits_volumes(backup) and created_at(claim) <= created_at(backup)
        if not (has_snapshot or may_be_copied):
            return None
        if damage := damage_to(Key.of(claim), verification_of(backup)):
            return BackupVolume(status=DAMAGED, reason=damage)
        may_have_failed = may_be_copied and (status.failed_vol_count or 0) > len(status.volumes)
        return BackupVolume(status=SUCCESSFUL if has_snapshot and not may_have_failed else UNLISTED)

    def _checked(self, volume: BackupVolume, damage: str, is_imported: bool) -> BackupVolume:
        if volume.status not in (SUCCESSFUL, PARTIAL):
            return volume
        if damage:
            return replace(volume, status=DAMAGED, reason=damage)
        problem = "" if is_imported or copy_of(volume) else self.content_problem(volume.options.get(CONTENT_OPTION))
        return replace(volume, status=IN_DOUBT, reason=problem) if problem else volume

    def _is_good(self, snapshot: VolumeSnapshot) -> bool:
        """Whether the snapshot can be restored, and is known to have been cut under its rules, if it had any."""
        metadata = snapshot.metadata
        in_doubt = metadata.annotations.get(RULE_FAILURE) or UNDER_RULE in metadata.annotations
        return snapshot.ready and not (
            metadata.deletion_timestamp or in_doubt or self.content_problem(bound_name(snapshot))
        )


def error_of(obj: VolumeSnapshot | VolumeGroupSnapshot | VolumeGroupSnapshotContent) -> str:
    """The message in the object's `status.error`, or ""."""
    return (obj.status.error.message or "") if obj.status and obj.status.error else ""


def created_at(obj: Resource) -> datetime:
    """When the API server created the object."""
    return obj.metadata.creation_timestamp or datetime.min.replace(tzinfo=UTC)


def taken_at(snapshot: VolumeSnapshot) -> datetime:
    """When the snapshot was cut, as its driver says. If that is in the future, when it was asked for."""
    cut = snapshot.status.creation_time if snapshot.status else None
    return cut if cut and cut <= datetime.now(UTC) + LEEWAY else created_at(snapshot)


def last_activity(snapshot: VolumeSnapshot) -> datetime:
    """The later of when the snapshot was asked for and when it was cut, which different clocks tell."""
    return max(created_at(snapshot), taken_at(snapshot))
