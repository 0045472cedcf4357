"""Choosing the snapshot for `snapctl restore --latest`."""

from datetime import UTC, datetime

from snapctl import SnapctlError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.commands.common.display import relative, say, show_warnings
from snapctl_controllers.commands.common.restore_points import SAFETY, claim_name, newest_first, passed_over
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.timeline import read_catalogue


async def latest_snapshot(session: Session, claim: str) -> VolumeSnapshot:
    """The newest usable snapshot of a claim, which may have been deleted. Says which, and what it has passed over."""
    catalogue = await read_catalogue(session)
    points = newest_first([catalogue.single(it) for it in catalogue.data.snapshots or () if claim_name(it) == claim])
    chosen = next((each for each in points if each.usable and each.origin != SAFETY), None)
    if chosen is None:
        see = f"see snapctl history pvc/{claim} -n {session.namespace}"
        if points:
            raise SnapctlError(f"claim {claim} has only unusable or safety snapshots; {see}")
        raise SnapctlError(f"claim {claim} has no snapshot; check the name and -n, and for backups {see}")
    show_warnings([*session.warnings, *passed_over(points[: points.index(chosen)])])
    say(f"Restoring snapshot {chosen.name}, taken {relative(chosen.time, datetime.now(UTC))}.", err=True)
    return chosen.snapshots[claim]
