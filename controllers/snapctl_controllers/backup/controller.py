"""Declares the `backup` and `backup-sync` controllers, and the rights that backups and restores need."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from snapctl import Cache, Controller, Finalizer, Index, Key, Permission, Runtime, Watch
from snapctl_controllers import rules
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import BACKUP_FINALIZER, BACKUP_UID
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.archive.contents import CONTENTS_BY_HANDLE
from snapctl_controllers.archive.tenancy import Tenancy, declared_path
from snapctl_controllers.backup.backup_rules import BackupRules
from snapctl_controllers.backup.deletion import BackupDeleter
from snapctl_controllers.backup.metrics import BackupMetrics
from snapctl_controllers.backup.reconciler import BackupReconciler
from snapctl_controllers.backup.sync import BACKUPS_BY_PATH, BackupImporter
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
    idle = backup.status and backup.status.stage == FINAL and backup.metadata.deletion_timestamp is None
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


@asynccontextmanager
async def _with_metrics(runtime: Runtime) -> AsyncIterator[None]:
    runtime.registry.register(BackupMetrics(runtime))
    yield


def backup_controller(tenancy: Tenancy) -> Controller[ApplicationBackup]:
    """The controller that takes backups, and deletes their data."""
    backup_rules = BackupRules(tenancy)
    return Controller(
        ApplicationBackup,
        BackupReconciler(tenancy, backup_rules).reconcile,
        name="backup",
        finalizer=Finalizer(BACKUP_FINALIZER, BackupDeleter(tenancy, backup_rules).cleanup),
        watches=[
            Watch(VolumeSnapshot, _backups_of),
            Watch(VolumeSnapshotContent, _backups_of_content),
            Watch(
                VolumeSnapshotClass,
                lambda _, cache: cache[ApplicationBackup].keys_by(_ACTIVE_BACKUPS, _ALL),
                when=lambda old, _: old is None,
            ),
        ],
        indexes=[_ACTIVE_BACKUPS, CONTENTS_BY_HANDLE],
        reads=[*class_choice.READS, ApplicationRestore],
        permissions=_PERMISSIONS,
        lifespan=_with_metrics,
        timeout=3 * ATTEMPT_SECONDS,
        event_source="stork",
    )


def sync_controller(tenancy: Tenancy) -> Controller[BackupLocation]:
    """The controller that imports the backups found in each BackupLocation."""
    return Controller(
        BackupLocation,
        BackupImporter(tenancy).reconcile,
        name="backup-sync",
        indexes=[BACKUPS_BY_PATH],
        timeout=ATTEMPT_SECONDS,
        event_source="stork",
    )
