"""Reading VolumeSnapshotRestores, and what their statuses say."""

import re
import shlex
from collections.abc import Sequence

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import ROLLBACK, SNAPSHOT_SET
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.common.progress import FAILED, SUCCESSFUL

HOW_TO_ENABLE = "install the chart with controllers.rollback=true, or add rollback to --controllers of snapctl run"
# It ends in a hash. A date there is more likely a user's, as in before-upgrade-20300330.
_SAFETY_SET = re.compile(r"before-.+-(?!20[0-9]{2}[01][0-9][0-3][0-9])[0-9a-f]{8}")


async def read_rollbacks(session: Session, namespace: str | None) -> list[VolumeSnapshotRestore]:
    """The rollbacks of a namespace's claims, or of all, that the user may list. Some are in the admin namespace."""
    found = await session.list(VolumeSnapshotRestore, quiet=True)
    if found is None and namespace:
        found = await session.list(VolumeSnapshotRestore, namespace, quiet=True)
    return [each for each in found or () if namespace in (None, claims_namespace(each))]


def claims_namespace(rollback: VolumeSnapshotRestore) -> str:
    return rollback.spec.source_namespace or rollback.metadata.namespace


def is_safety(snapshot: VolumeSnapshot) -> bool:
    """Whether a rollback took the snapshot. The name of its set tells that even after the rollback is deleted."""
    return is_safety_set(snapshot.metadata.labels.get(SNAPSHOT_SET, ""))


def is_safety_set(name: str) -> bool:
    return _SAFETY_SET.fullmatch(name) is not None


def has_started(rollback: VolumeSnapshotRestore) -> bool:
    status = rollback.status
    return bool(rollback.metadata.finalizers or (status and (status.status or status.reason)))


def is_at_work(rollback: VolumeSnapshotRestore) -> bool:
    """Whether it may still change its claims. One that is overdue says Failed while it goes on undoing."""
    is_undoing = ROLLBACK in rollback.metadata.finalizers and rollback.status and rollback.status.status == FAILED
    return bool(is_undoing) or not has_ended(rollback)


def has_ended(rollback: VolumeSnapshotRestore) -> bool:
    return rollback.status is not None and rollback.status.status in (SUCCESSFUL, FAILED)


async def undo_command(
    session: Session, rollback: VolumeSnapshotRestore, target: str | None, flags: Sequence[str]
) -> str | None:
    """The shell command that rolls the claims back to the rollback's safety snapshots. None if one is gone.

    `target` is the StatefulSet that was rolled back, as sts/NAME. Without it, each claim gets a command of its own.
    """
    namespace, volumes = claims_namespace(rollback), rollback.status.volumes if rollback.status else ()
    if (found := await session.list(VolumeSnapshot, namespace)) is None or not volumes:
        return None
    snapshots = {each.metadata.name: each for each in found if each.ready and not each.metadata.deletion_timestamp}
    if lost := [each.pvc for each in volumes if each.safety_snapshot not in snapshots]:
        session.warn(f"the rollback cannot be undone: the safety snapshot of claim {lost[0]} is gone or not ready")
        return None
    set_name, *others = {snapshots[each.safety_snapshot].metadata.labels.get(SNAPSHOT_SET) for each in volumes}
    if target and len(volumes) > 1 and set_name and not others:
        steps = [(target, f"set/{set_name}")]
    else:
        steps = [(f"pvc/{each.pvc}", f"vs/{each.safety_snapshot}") for each in volumes]
    return " && ".join(shlex.join(["snapctl", "rollback", it, "--to", to, "-n", namespace, *flags]) for it, to in steps)
