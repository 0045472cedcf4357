"""Pure rules: what a backup's status and its last verification say about its data in the bucket."""

from datetime import datetime

from snapctl import Key
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus, BackupVolume, RestoreVolume
from snapctl_controllers.api.keys import TRANSFER_PROGRESS
from snapctl_controllers.archive.transfers import copy_of
from snapctl_controllers.backup.validation import copies_data
from snapctl_controllers.commands.common.display import Report, relative
from snapctl_controllers.common.progress import SUCCESSFUL, is_usable
from snapctl_controllers.common.verified import last_verification


class VerificationReport(Report):
    """The result of a backup's last verification."""

    result: str
    time: datetime
    percent: int
    message: str
    damaged: list[str]

    def brief(self, now: datetime) -> str:
        """The result, the share and the time, such as "Verified (10%, 2h ago)"."""
        return f"{self.result} ({self.percent}%, {relative(self.time, now)})"


def verification_of(backup: ApplicationBackup) -> VerificationReport | None:
    last = last_verification(backup)
    if last is None or last.time.tzinfo is None:
        return None
    return VerificationReport(
        last.result, last.time.replace(microsecond=0), last.percent, last.message, [*last.damaged]
    )


def claim_of(volume: BackupVolume) -> Key:
    return Key(volume.namespace, volume.persistent_volume_claim)


def omits_volumes(backup: ApplicationBackup) -> bool:
    """Whether the status may have been too small for the volumes. The flag is also set for too many objects."""
    status = backup.status or BackupStatus()
    return bool(status.large_resource_enabled) and not any(each.status == SUCCESSFUL for each in status.volumes)


def damage_to(claim: Key, verified: VerificationReport | None) -> str:
    """What a verification found damaged that a restore of this claim may need, or ""."""
    if verified is None or verified.result != "Damaged":
        return ""
    if not verified.damaged:
        return "a verification found the backup's own files damaged, or too many of its copies to name"
    return "a verification found its copy in the bucket damaged" if str(claim) in verified.damaged else ""


def data_in_bucket(backup: ApplicationBackup) -> str | None:
    """Yes, Partly, No, Damaged or Unknown. None for a finished backup that has no volumes."""
    status, verified = backup.status or BackupStatus(), verification_of(backup)
    if not is_usable(backup.status):
        return "No"
    copied = [bool(copy_of(each)) for each in status.volumes]
    if omits_volumes(backup) and copies_data(backup.spec):
        answer = "Unknown" if status.failed_vol_count or status.volumes else "Yes"
    elif any(copied):
        answer = "Yes" if all(copied) else "Partly"
    else:
        return "No" if copied or omits_volumes(backup) else None
    if verified and verified.result == "Damaged":
        return "Damaged"
    return "Unknown" if backup.metadata.deletion_timestamp else answer


def bytes_moved(volume: BackupVolume | RestoreVolume) -> tuple[int, int] | None:
    """The bytes that a volume's mover has done and has to do, if it has begun. A total of 0 is unknown."""
    parts = volume.options.get(TRANSFER_PROGRESS, "").split("/")
    if len(parts) != 2 or not all(each.isascii() and each.isdigit() and len(each) < 20 for each in parts):
        return None
    done, total = map(int, parts)
    return (min(done, total) if total else done, total) if done or total else None
