"""Explaining a name that was taken for a VolumeSnapshot's: `snapctl history` also shows those of groups and sets."""

from snapctl import Resource, SnapctlError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import SNAPSHOT_SET
from snapctl_controllers.commands.common.applications import listed
from snapctl_controllers.commands.common.restore_points import claim_name
from snapctl_controllers.commands.common.session import NoSuchTargetError, Session
from snapctl_controllers.commands.common.targets import SNAPSHOT, Target
from snapctl_controllers.common.binding import group_name


async def find_or_explain(session: Session, target: Target) -> list[Resource]:
    """Like `Session.find_target`, but if the name is a set's or a group's, the error names its snapshots."""
    try:
        return await session.find_target(target)
    except NoSuchTargetError:
        if SNAPSHOT not in target.kind_names:
            raise
        snapshots = sorted(await session.list(VolumeSnapshot, session.namespace, quiet=True) or (), key=claim_name)
        kinds = {
            "set": [each for each in snapshots if each.metadata.labels.get(SNAPSHOT_SET) == target.name],
            "group": [each for each in snapshots if group_name(each) == target.name],
        }
        for kind, members in kinds.items():
            if members:
                names = listed([_with_claim(each) for each in members])
                raise SnapctlError(f"{target.name} is a {kind}; name one of its snapshots: {names}") from None
        raise


def _with_claim(snapshot: VolumeSnapshot) -> str:
    claim = claim_name(snapshot)
    return f"{snapshot.metadata.name} (claim {claim})" if claim else snapshot.metadata.name
