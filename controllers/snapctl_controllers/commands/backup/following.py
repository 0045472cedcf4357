"""Following a backup or a restore to its end. The progress comes from its status, which a tenant may read too."""

import time
from typing import TypeVar

from snapctl import Key, SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore, BackupVolume
from snapctl_controllers.commands.common.bucket_data import bytes_moved
from snapctl_controllers.commands.common.progress_display import Activity
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.waiting import TimedOut, wait_until
from snapctl_controllers.common.progress import FINAL, PARTIAL, SUCCESSFUL

R = TypeVar("R", ApplicationBackup, ApplicationRestore)

_START_SECONDS = 300


async def follow(session: Session, obj: R, timeout: float) -> R:
    """Wait for the final status. Raises unless that is Successful or a PartialSuccess.

    With no `timeout` it still gives up if no controller starts, since then nothing would ever end the wait.
    """
    label = f"{'backup' if isinstance(obj, ApplicationBackup) else 'restore'}/{obj.metadata.name}"
    deadline = time.monotonic() + _START_SECONDS

    def is_over(each: R) -> bool:
        if not _has_started(each):
            return not timeout and time.monotonic() >= deadline
        return each.status is not None and each.status.stage == FINAL

    obj = await wait_until(
        session.client,
        obj,
        label=label,
        goal="finished",
        done=is_over,
        activity=activity_of,
        timeout=timeout,
    )
    if not _has_started(obj):
        raise TimedOut(
            f"no controller has started on {label} in {_START_SECONDS}s; check that the backup controller runs. "
            "It was left in place, and starts then unless you delete it"
        )
    if obj.status and obj.status.status not in (SUCCESSFUL, PARTIAL):
        raise SnapctlError(f"{label} has failed: {obj.status.reason}; see snapctl why {label} -n {session.namespace}")
    return obj


def _has_started(obj: ApplicationBackup | ApplicationRestore) -> bool:
    return obj.status is not None and bool(obj.status.stage or obj.status.reason)


def activity_of(obj: ApplicationBackup | ApplicationRestore) -> Activity:
    status = obj.status
    if status is None or not _has_started(obj):
        return Activity("Waiting for the backup controller to start on it")
    bars = {}
    for volume in status.volumes:
        namespace = volume.namespace if isinstance(volume, BackupVolume) else volume.source_namespace
        if moved := bytes_moved(volume):
            bars[str(Key(namespace, volume.persistent_volume_claim))] = moved
    return Activity(": ".join(filter(None, [status.stage and f"Stage {status.stage}", status.reason])), bars)
