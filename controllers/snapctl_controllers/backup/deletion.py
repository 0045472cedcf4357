"""Deleting the files and snapshots of a deleted backup."""

from snapctl import Context, Kind, SnapctlError, metadata_only
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import BACKUP_UID
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.archive.contents import adopt_content
from snapctl_controllers.archive.files import Archive
from snapctl_controllers.archive.tenancy import Origin, Tenancy, identity_of, is_synced, location_of
from snapctl_controllers.backup.backup_rules import BackupRules
from snapctl_controllers.backup.foreign_snapshots import save_foreign_handles
from snapctl_controllers.backup.forgetting import copied_claims, forget
from snapctl_controllers.backup.snapshot_removal import delete_contents, own_contents
from snapctl_controllers.backup.state import BackupState, FullLists
from snapctl_controllers.backup.validation import copies_data
from snapctl_controllers.common import kinds
from snapctl_controllers.common.binding import dynamic_content_name
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import (
    FAILED,
    FINAL,
    STAGE_TIMEOUT,
    describe_error,
    has_timed_out,
    is_usable,
    requeue_at_timeout,
)
from snapctl_controllers.common.specs import is_delete_policy
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS, confirm_unchanged


class BackupDeleter:
    """The finalizer of backups. It deletes a backup's data, unless that is to be retained or is still in use."""

    def __init__(self, tenancy: Tenancy, full_lists: FullLists) -> None:
        self._tenancy, self._full_lists = tenancy, full_lists

    async def cleanup(self, backup: ApplicationBackup, ctx: Context) -> None:
        """Run any post rule that is still due, and then delete the data."""
        await confirm_unchanged(backup, ctx)  # a policy that became Retain a moment ago must still save the data
        state = BackupState(backup, self._full_lists, ctx)
        state.forget_volumes()
        rules = BackupRules(state, self._tenancy.trusts(backup), ctx)
        await rules.restore_record()
        if not await rules.run_post_rule():
            return
        if await _goes_with_namespace_or_crd(backup, ctx):
            ctx.log.info("the backup goes with its namespace or its CRD, so its data is kept")
            return
        try:
            await self._delete_data(backup, ctx)
        except SnapctlError as error:
            advice = "to delete the backup and keep what is left, set spec.reclaimPolicy to Retain"
            ctx.warn(FAILED, f"cannot delete its data: {describe_error(error)}; {advice}", lasting=True)
            raise

    async def _delete_data(self, backup: ApplicationBackup, ctx: Context) -> None:
        """Invalidate the archive, delete the snapshots and the copies, and then the files. Retain keeps all."""
        synced, usable = is_synced(backup), is_usable(backup.status)
        retained = _is_retained(backup)
        if (retained and usable) or (synced and (retained or not usable)):
            return
        origin = self._tenancy.origin(backup)
        if synced and await _original_exists(origin, ctx):
            ctx.warn("DataKept", f"its data stays, since backup {origin.namespace}/{origin.name} has the same")
            return
        if restores := await _restores_under_way(backup, ctx):
            self._wait(backup, f"restore {restores[0]}", ctx)
            return
        if mover := await _mover_at_work(backup, ctx):
            self._wait(backup, f"transfer {mover}", ctx)
            return
        may_delete_snapshots = self._tenancy.trusts(backup) or not synced
        ours = await own_contents(origin, ctx) if may_delete_snapshots else []
        archive, copied = None, []
        try:
            bucket = await self._tenancy.open(await location_of(backup, ctx), ctx)
            archive = Archive(bucket, origin)
            if retained and await archive.read_metadata():
                return
            copied = await copied_claims(backup, archive, self._tenancy, ctx)
            await save_foreign_handles(backup, bucket, origin, ours, ctx)
            await archive.invalidate()
        except SnapctlError as error:
            if retained:
                return
            permanent = isinstance(error, FatalError) or has_timed_out(backup.metadata.deletion_timestamp, ctx)
            if not permanent:
                requeue_at_timeout(backup.metadata.deletion_timestamp, ctx)
            if usable or not permanent:
                raise
            # The backup may have failed because its location is unusable, and must still be deletable.
            ctx.warn(FAILED, f"any files at {origin.path} stay: {describe_error(error)}")
            archive = None
        if may_delete_snapshots and not await self._delete_snapshots(backup, origin, ctx):
            return
        if archive is None:
            return
        since = backup.metadata.deletion_timestamp
        if await forget(backup, copied, archive, ctx) or (retained and has_timed_out(since, ctx)):
            await archive.delete()
        else:
            ctx.requeue_after(STAGE_TIMEOUT)  # its transfers wake it sooner

    async def _delete_snapshots(self, backup: ApplicationBackup, origin: Origin, ctx: Context) -> bool:
        """Delete the backup's snapshots and contents. Returns False while some must still wait.

        Everything is read live, and only the contents are trusted to say what belongs to the backup.
        """
        namespace = None if origin.namespace == self._tenancy.admin_namespace else origin.namespace
        for snapshot in await ctx.client.list(VolumeSnapshot, namespace, labels={BACKUP_UID: origin.uid}):
            content = await ctx.client.find(VolumeSnapshotContent, dynamic_content_name(snapshot))
            if content is None or await adopt_content(content, snapshot, origin, ctx.client):
                await ctx.client.delete(snapshot)
        waiting = await delete_contents(await own_contents(origin, ctx), ctx)
        if waiting:
            self._wait(backup, waiting, ctx)
        return waiting is None

    def _wait(self, backup: ApplicationBackup, user: str, ctx: Context) -> None:
        """Warn that `user` still needs the data, and ask for another pass soon."""
        ctx.warn("DeletePending", f"the backup is deleted once {user} no longer needs its data", lasting=True)
        ctx.requeue_after(UNCACHED_RECHECK_SECONDS)


def _is_retained(backup: ApplicationBackup) -> bool:
    """Whether the reclaim policy keeps the data. An invalid policy does."""
    try:
        return not is_delete_policy(backup.spec.reclaim_policy, "spec.reclaimPolicy", by_default=not is_synced(backup))
    except FatalError:
        return True


async def _goes_with_namespace_or_crd(backup: ApplicationBackup, ctx: Context) -> bool:
    """Whether the backup's namespace, or the ApplicationBackup CRD, is being deleted."""
    holders = ((kinds.NAMESPACE, backup.metadata.namespace), (kinds.CRD, Kind.of(ApplicationBackup).resource))
    for kind, name in holders:
        holder = await ctx.client.find(metadata_only(kind), name)
        if holder is None or holder.metadata.deletion_timestamp:
            return True
    return False


async def _original_exists(origin: Origin, ctx: Context) -> bool:
    """Whether the backup object that wrote an imported backup's files is still in this cluster."""
    original = await ctx.client.find(ApplicationBackup, origin.name, origin.namespace)
    return original is not None and identity_of(original) == origin


async def _mover_at_work(backup: ApplicationBackup, ctx: Context) -> str:
    """The name of a transfer that may still add to the backup's data, read live, or "". It is about to be deleted."""
    if not (copies_data(backup.spec) and ctx.cache[VolumeTransfer].served):
        return ""
    async for each in ctx.client.iterate(VolumeTransfer):
        if each.spec.owner.uid == backup.metadata.uid and each.spec.operation == "Backup":
            return each.metadata.name
    return ""


async def _restores_under_way(backup: ApplicationBackup, ctx: Context) -> list[str]:
    """The names of the unfinished restores of this backup, read live."""
    return [
        restore.metadata.name
        async for restore in ctx.client.iterate(ApplicationRestore, backup.metadata.namespace)
        if restore.spec.backup_name == backup.metadata.name and not (restore.status and restore.status.stage == FINAL)
    ]
