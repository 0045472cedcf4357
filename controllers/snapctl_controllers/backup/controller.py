"""The opt-in `backup` reconcilers, and what wakes them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from snapctl import Cache, Controller, Finalizer, Index, Key, Permission, Runtime, Watch, untyped
from snapctl_controllers import rules
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import BACKUP_FINALIZER, BACKUP_UID
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.archive.contents import CONTENTS_BY_HANDLE
from snapctl_controllers.archive.tenancy import Tenancy, claimed_path
from snapctl_controllers.backup.backup_rules import Hooks
from snapctl_controllers.backup.deletion import Deleter
from snapctl_controllers.backup.metrics import BackupCollector
from snapctl_controllers.backup.reconciler import BackupReconciler
from snapctl_controllers.backup.sync import BACKUPS_BY_PATH, Importer
from snapctl_controllers.common import class_choice, kinds
from snapctl_controllers.common.binding import snapshot_key, stored_as
from snapctl_controllers.common.progress import FINAL, LONGEST_ATTEMPT

_PERMISSIONS = [
    Permission(untyped("*/v1", "Any", plural="*"), ["get", "list", "create", "patch", "delete"]),
    # Without these, only roles and bindings within the controller's own rights could be restored.
    Permission(untyped(f"{kinds.RBAC}/v1", "Role"), ["bind", "escalate"]),
    Permission(kinds.CLUSTER_ROLE, ["bind", "escalate"]),
    *rules.PERMISSIONS,
]


def _unsettled_as(backup: ApplicationBackup) -> list[str]:
    """By the UID of its origin, and under "" for what concerns them all."""
    settled = backup.status and backup.status.stage == FINAL and backup.metadata.deletion_timestamp is None
    return [] if settled else [claimed_path(backup).rpartition("/")[2], ""]


_UNSETTLED_BACKUPS = Index(ApplicationBackup, _unsettled_as)


def _backups_of(obj: VolumeSnapshot | VolumeSnapshotContent | None, cache: Cache) -> list[Key]:
    uid = obj.metadata.labels.get(BACKUP_UID) if obj else None
    return cache[ApplicationBackup].keys_by(_UNSETTLED_BACKUPS, uid) if uid else []


def _backups_of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    key, stored = snapshot_key(content), stored_as(content)
    sharers = cache[VolumeSnapshotContent].by(CONTENTS_BY_HANDLE, stored[1], skip_unreadable=True) if stored else []
    related = (cache[VolumeSnapshot].get(key.name, key.namespace), *sharers)
    return [backup for each in related for backup in _backups_of(each, cache)]


@asynccontextmanager
async def _with_metrics(runtime: Runtime) -> AsyncIterator[None]:
    runtime.registry.register(BackupCollector(runtime))
    yield


def backup_controller(tenancy: Tenancy) -> Controller[ApplicationBackup]:
    hooks = Hooks(tenancy)
    return Controller(
        ApplicationBackup,
        BackupReconciler(tenancy, hooks).reconcile,
        name="backup",
        finalizer=Finalizer(BACKUP_FINALIZER, Deleter(tenancy, hooks).cleanup),
        watches=[
            Watch(VolumeSnapshot, _backups_of),
            Watch(VolumeSnapshotContent, _backups_of_content),
            Watch(
                VolumeSnapshotClass,
                lambda _, cache: cache[ApplicationBackup].keys_by(_UNSETTLED_BACKUPS, ""),
                when=lambda old, _: old is None,
            ),
        ],
        indexes=[_UNSETTLED_BACKUPS, CONTENTS_BY_HANDLE],
        reads=[*class_choice.READS, ApplicationRestore],
        permissions=_PERMISSIONS,
        lifespan=_with_metrics,
        timeout=3 * LONGEST_ATTEMPT,
        event_source="stork",
    )


def sync_controller(tenancy: Tenancy) -> Controller[BackupLocation]:
    return Controller(
        BackupLocation,
        Importer(tenancy).reconcile,
        name="backup-sync",
        indexes=[BACKUPS_BY_PATH],
        timeout=LONGEST_ATTEMPT,
        event_source="stork",
    )
