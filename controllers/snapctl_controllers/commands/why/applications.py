"""Reading what `snapctl why` needs to explain a group or a rollback."""

from collections.abc import Sequence
from contextlib import suppress

from snapctl import ForbiddenError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.applications import claim_names, made_claims
from snapctl_controllers.commands.common.rollbacks import claims_namespace, undo_command
from snapctl_controllers.commands.common.session import STATEFUL_SETS, Session
from snapctl_controllers.commands.common.stored_data import StoredData
from snapctl_controllers.commands.why import group_diagnosis
from snapctl_controllers.commands.why.diagnosis import Finding
from snapctl_controllers.common.groups import group_content_name
from snapctl_controllers.common.progress import SUCCESSFUL


async def examine_group(group: VolumeGroupSnapshot, session: Session) -> tuple[str, list[Finding], str | None]:
    """The group's state, its findings, and a summary that names its members."""
    contents = await session.named(VolumeGroupSnapshotContent, group_content_name(group))
    snapshots = await session.list(VolumeSnapshot, session.namespace)
    data = StoredData(snapshots, await session.list(VolumeSnapshotContent, quiet=True))
    summary = group_diagnosis.summary_of_group(group, data)
    if group.metadata.deletion_timestamp:
        claims = await session.list(Claim, session.namespace) or ()
        return "Terminating", group_diagnosis.of_deleted_group(group, contents, data, claims), summary
    return *group_diagnosis.of_group(group, contents, data), summary


async def undo_of(rollback: VolumeSnapshotRestore, session: Session, flags: Sequence[str]) -> str | None:
    """The command that undoes a Successful rollback. It names the StatefulSet that has all its claims, if one does."""
    if rollback.status is None or rollback.status.status != SUCCESSFUL:
        return None
    claims, target = {each.pvc for each in rollback.status.volumes}, None
    with suppress(ForbiddenError):
        for each in await session.client.list(STATEFUL_SETS, claims_namespace(rollback)):
            if claims <= {*claim_names(each, claims), *made_claims(each, claims)}:
                target = f"sts/{each['metadata']['name']}"
    return await undo_command(session, rollback, target, flags)
