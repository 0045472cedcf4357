"""Keeping a backup's `status.volumes` small enough for the API server to store."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from snapctl_controllers.api.backups import BackupStatus, BackupVolume
from snapctl_controllers.common.progress import FAILED, PARTIAL, SUCCESSFUL

# etcd stores 1.5 MiB at most, of which status.resources may take 1 MiB.
MAX_BYTES = 384 * 2**10


def with_volumes(status: BackupStatus, volumes: Sequence[BackupVolume]) -> BackupStatus:
    """The status with all the volumes, if they fit.

    Otherwise it has `largeResourceEnabled`, and some of the volumes that have failed or show an error, in that order.
    Those that merely wait are left out, so that the status is not written again for every snapshot.
    """
    if len(_first(volumes, MAX_BYTES)) == len(volumes):
        return replace(status, volumes=volumes)
    others = [each for each in volumes if each.status in (FAILED, PARTIAL)]
    others += [each for each in volumes if each.reason and each.status not in (FAILED, PARTIAL, SUCCESSFUL)]
    return replace(status, volumes=_first(others, MAX_BYTES // 4), large_resource_enabled=True)


def _first(volumes: Iterable[BackupVolume], limit: int) -> list[BackupVolume]:
    """As many of the first volumes as take `limit` bytes."""
    kept = []
    for volume in volumes:
        limit -= len(msgspec.json.encode(volume)) + 1
        if limit < 0:
            break
        kept.append(volume)
    return kept
