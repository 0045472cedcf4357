"""Declares the `backup` and `backup-sync` controllers, and the rights that backups and restores need."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from informers import UnreadableError
from snapctl import Cache, Context, Controller, Finalizer, Index, Key, Permission, Runtime, Watch
from snapctl_controllers import rules
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import BACKUP_FINALIZER, BACKUP_UID
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.archive.contents import CONTENTS_BY_HANDLE
from snapctl_controllers.archive.tenancy import Tenancy, declared_path
from snapctl_controllers.archive.transfers import TRANSFERS_BY_OWNER, watch_transfers
from snapctl_controllers.backup.deletion import BackupDeleter
from snapctl_controllers.backup.location_status import BACKUPS_BY_LOCATION, FAILING_PRUNES, LocationChecker
from snapctl_controllers.backup.metrics import BackupMetrics
from snapctl_controllers.backup.periodic_verification import verify_when_due
from snapctl_controllers.backup.reconciler import BackupReconciler
from snapctl_controllers.backup.snapshot_removal import CONTENTS_BY_BACKUP
from snapctl_controllers.backup.state import FullLists
from snapctl_controllers.backup.sync import BACKUPS_BY_PATH, BackupImporter
from snapctl_controllers.backup.verification import BackupVerifier
from snapctl_controllers.common import class_choice, kinds
from snapctl_controllers.common.binding import driver_and_handle, snapshot_key
from snapctl_controllers.common.progress import ATTEMPT_SECONDS, FINAL

_PERMISSIONS = [
    Permission("*.*", ["get", "list", "create", "patch", "delete"]),
    # Without these, only roles and bindings within the controller's own rights could be restored.
    Permission(f"roles.{kinds.RBAC}", ["bind", "escalate"]),
    Permission(kinds.CLUSTER_ROLE, ["bind", "escalate"]),
    *rules.PERMISSIONS,
]


# The index key under which every active backup is found.
_ALL = ""


def _active_backup_keys(backup: ApplicationBackup) -> list[str]:
    """Index a backup that is running or being deleted, under the UID of its origin and under `_ALL`."""
    idle = _is_final(backup) and backup.metadata.deletion_timestamp is None
    return [] if idle else [declared_path(backup).rpartition("/")[2], _ALL]


_ACTIVE_BACKUPS = Index(ApplicationBackup, _active_backup_keys)


def _backups_of(obj: VolumeSnapshot | VolumeSnapshotContent | None, cache: Cache) -> list[Key]:
    """The active backups that a snapshot or content is labelled with."""
    uid = obj.metadata.labels.get(BACKUP_UID) if obj else None
    return cache[ApplicationBackup].keys_by(_ACTIVE_BACKUPS, uid) if uid else []


def _backups_of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    """The active backups to wake for a content: by its snapshot, and by every content of the same data."""
    key, stored = snapshot_key(content), driver_and_handle(content)
    sharers = cache[VolumeSnapshotContent].by(CONTENTS_BY_HANDLE, stored[1], skip_unreadable=True) if stored else []
    related = (cache[VolumeSnapshot].get(key), *sharers)
    return [backup for each in related for backup in _backups_of(each, cache)]


def _backups_of_location(location: BackupLocation, cache: Cache) -> list[Key]:
    """The active backups that use a location, so that none waits out its backoff once that is corrected."""
    active = cache[ApplicationBackup].by(_ACTIVE_BACKUPS, _ALL, skip_unreadable=True)
    return [Key.of(each) for each in active if _location_of(each) == Key.of(location)]


def _location_of(backup: ApplicationBackup) -> Key:
    return Key(backup.metadata.namespace, backup.spec.backup_location)


def _location_to_check(backup: ApplicationBackup, cache: Cache) -> Key | None:
    """The backup's location, unless that has `sync`: then a pass lists the whole bucket, and comes each minute."""
    with suppress(UnreadableError):
        if (location := cache[BackupLocation].get(_location_of(backup))) and not location.location.sync:
            return Key.of(location)
    return None


def _has_ended(old: ApplicationBackup | None, new: ApplicationBackup | None) -> bool:
    """Whether a backup has just finished or gone. Either may change what a check of its location finds."""
    return old is not None and (new is None or (_is_final(new) and not _is_final(old)))


def _is_final(backup: ApplicationBackup) -> bool:
    return backup.status is not None and backup.status.stage == FINAL


def _pruning_has_changed(old: VolumeTransfer | None, new: VolumeTransfer | None) -> bool:
    return bool(old and old.fails_to_prune) != bool(new and new.fails_to_prune)


def _not_only_status(old: BackupLocation | None, new: BackupLocation | None) -> bool:
    """Whether a change of a location is more than a new status. On Stork's CRD, its generation does not tell."""
    return old is None or new is None or old.status == new.status or old.location != new.location


def backup_controller(tenancy: Tenancy) -> Controller[ApplicationBackup]:
    """The controller that takes backups, and deletes their data."""
    full_lists: FullLists = {}
    verifier, deleter = BackupVerifier(tenancy), BackupDeleter(tenancy, full_lists)

    async def cleanup(backup: ApplicationBackup, ctx: Context) -> None:
        verifier.forget(backup)
        await deleter.cleanup(backup, ctx)

    @asynccontextmanager
    async def lifespan(runtime: Runtime) -> AsyncIterator[None]:
        """Register the metrics. At the end, drop what another replica will outdate, and release all locks."""
        runtime.registry.register(BackupMetrics(runtime))
        try:
            yield
        finally:
            full_lists.clear()
            backups = runtime.cache[ApplicationBackup].list(skip_unreadable=True)
            await asyncio.gather(*(rules.end_background(each.metadata.uid) for each in backups))

    return Controller(
        ApplicationBackup,
        BackupReconciler(tenancy, full_lists, verifier).reconcile,
        name="backup",
        finalizer=Finalizer(BACKUP_FINALIZER, cleanup),
        watches=[
            Watch(VolumeSnapshot, _backups_of),
            Watch(VolumeSnapshotContent, _backups_of_content),
            # Optional, as restores are below: a post rule must run even if one of these CRDs has been deleted.
            Watch(BackupLocation, _backups_of_location, optional=True),
            watch_transfers("Backup", "Verify", "Forget"),
            Watch(
                VolumeSnapshotClass,
                lambda _, cache: cache[ApplicationBackup].keys_by(_ACTIVE_BACKUPS, _ALL),
                when=lambda old, _: old is None,
            ),
        ],
        indexes=[_ACTIVE_BACKUPS, CONTENTS_BY_HANDLE, CONTENTS_BY_BACKUP, TRANSFERS_BY_OWNER],
        reads=[*class_choice.READS, Watch(ApplicationRestore, optional=True)],
        permissions=_PERMISSIONS,
        lifespan=lifespan,
        timeout=3 * ATTEMPT_SECONDS,
        event_source="stork",
    )


def sync_controller(tenancy: Tenancy) -> Controller[BackupLocation]:
    """The controller that checks each BackupLocation, and imports the backups found there.

    One controller does both, since the default name of the Lease is made from the controllers' names.
    """
    checker, importer = LocationChecker(tenancy), BackupImporter(tenancy)

    async def reconcile(location: BackupLocation, ctx: Context) -> None:
        await checker.reconcile(location, ctx)
        await verify_when_due(location, ctx)
        await importer.reconcile(location, ctx)

    return Controller(
        BackupLocation,
        reconcile,
        name="backup-sync",
        when=_not_only_status,
        watches=[
            Watch(ApplicationBackup, _location_to_check, when=_has_ended),
            Watch(VolumeTransfer, lambda each, _: each.location_key, when=_pruning_has_changed, optional=True),
        ],
        indexes=[BACKUPS_BY_PATH, BACKUPS_BY_LOCATION, FAILING_PRUNES],
        timeout=ATTEMPT_SECONDS,
        event_source="stork",
    )
