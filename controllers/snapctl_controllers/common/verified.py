"""Reading the result of a backup's last verification."""

import msgspec

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import VERIFIED
from snapctl_controllers.api.records import Verification


def last_verification(backup: ApplicationBackup) -> Verification | None:
    """None if it has had none, or someone has made the record unreadable."""
    if VERIFIED not in backup.metadata.annotations:
        return None
    try:
        return msgspec.json.decode(backup.metadata.annotations[VERIFIED], type=Verification)
    except msgspec.DecodeError:
        return None
