"""The opt-in `backup` reconcilers, and what wakes them."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from snapctl import Cache, Controller, Finalizer, Flag, Index, Key, Permission, Plugin, Runtime, Watch, untyped
from snapctl_controllers import rules
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import BACKUP_FINALIZER, BACKUP_UID
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.archive.contents import CONTENTS_BY_HANDLE, restore_of, stored_as
from snapctl_controllers.archive.tenancy import Tenancy, claimed_path
from snapctl_controllers.backup.backup_rules import Hooks
from snapctl_controllers.backup.deletion import Deleter
from snapctl_controllers.backup.metrics import BackupCollector
from snapctl_controllers.backup.reconciler import BackupReconciler
from snapctl_controllers.backup.sync import BACKUPS_BY_PATH, Importer
from snapctl_controllers.common import class_choice, kinds
from snapctl_controllers.common.binding import snapshot_key
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT
from snapctl_controllers.common.progress import FINAL, LONGEST_ATTEMPT, VOLUMES
from snapctl_controllers.restore.leftovers import reconcile_leftover
from snapctl_controllers.restore.reconciler import RestoreReconciler

_FLAGS = [
    Flag("admin-namespace", "kube-system", "The namespace whose backups and restores may cover other namespaces."),
    Flag("backup-root", "", "The folder that holds the BackupLocations of type filesystem."),
]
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
_RESTORES_BY_STAGE = Index(ApplicationRestore, lambda restore: restore.status.stage if restore.status else None)
_LEFTOVERS_BY_RESTORE = Index(VolumeSnapshotContent, restore_of)
_LEFTOVERS_BY_SNAPSHOT = Index(VolumeSnapshotContent, lambda each: snapshot_key(each) if restore_of(each) else None)


def _backups_of(obj: VolumeSnapshot | VolumeSnapshotContent | None, cache: Cache) -> list[Key]:
    uid = obj.metadata.labels.get(BACKUP_UID) if obj else None
    return cache[ApplicationBackup].keys_by(_UNSETTLED_BACKUPS, uid) if uid else []


def _backups_of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    key, stored = snapshot_key(content), stored_as(content)
    sharers = cache[VolumeSnapshotContent].by(CONTENTS_BY_HANDLE, stored[1], skip_unreadable=True) if stored else []
    related = (cache[VolumeSnapshot].get(key.name, key.namespace), *sharers)
    return [backup for each in related for backup in _backups_of(each, cache)]


def _restores_of_snapshot(key: Key | None, cache: Cache) -> list[Key]:
    return (
        list(filter(None, map(restore_of, cache[VolumeSnapshotContent].by(_LEFTOVERS_BY_SNAPSHOT, key)))) if key else []
    )


@asynccontextmanager
async def _with_metrics(runtime: Runtime) -> AsyncIterator[None]:
    runtime.registry.register(BackupCollector(runtime))
    yield


def _backups(tenancy: Tenancy) -> Controller[ApplicationBackup]:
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


def _restores(tenancy: Tenancy) -> Controller[ApplicationRestore]:
    restorer = RestoreReconciler(tenancy)
    return Controller(
        ApplicationRestore,
        restorer.reconcile,
        name="restore",
        finalizer=Finalizer(BACKUP_FINALIZER, restorer.cleanup),
        watches=[
            Watch(VolumeSnapshotContent, lambda content, _: restore_of(content)),
            Watch(VolumeSnapshot, lambda snapshot, cache: _restores_of_snapshot(Key.of(snapshot), cache)),
            Watch(Claim, lambda claim, cache: _restores_of_snapshot(claim.restores_from, cache)),
            Watch(
                Claim,
                lambda _, cache: cache[ApplicationRestore].keys_by(_RESTORES_BY_STAGE, VOLUMES),
                when=lambda _, new: new is None,
            ),
        ],
        indexes=[_RESTORES_BY_STAGE, _LEFTOVERS_BY_SNAPSHOT, CONTENTS_BY_HANDLE],
        lifespan=restorer.lifespan,
        timeout=3 * LONGEST_ATTEMPT,
        event_source="stork",
    )


def _leftovers() -> Controller[VolumeSnapshotContent]:
    def of_claim(claim: Claim, cache: Cache) -> list[Key]:
        source = claim.restores_from
        return cache[VolumeSnapshotContent].keys_by(_LEFTOVERS_BY_SNAPSHOT, source) if source else []

    return Controller(
        VolumeSnapshotContent,
        reconcile_leftover,
        name="restore-leftovers",
        when=lambda _, new: new is not None and restore_of(new) is not None,
        watches=[
            Watch(
                ApplicationRestore,
                lambda restore, cache: cache[VolumeSnapshotContent].keys_by(_LEFTOVERS_BY_RESTORE, Key.of(restore)),
            ),
            Watch(Claim, of_claim),
        ],
        indexes=[_LEFTOVERS_BY_RESTORE, _LEFTOVERS_BY_SNAPSHOT, PENDING_CLAIMS_BY_SNAPSHOT],
        event_source="stork",
    )


def _build(flags: Mapping[str, Any]) -> list[Controller[Any]]:
    tenancy = Tenancy(flags["admin-namespace"], Path(flags["backup-root"]) if flags["backup-root"] else None)
    sync = Controller(
        BackupLocation,
        Importer(tenancy).reconcile,
        name="backup-sync",
        indexes=[BACKUPS_BY_PATH],
        timeout=LONGEST_ATTEMPT,
        event_source="stork",
    )
    return [_backups(tenancy), _restores(tenancy), _leftovers(), sync]


plugin = Plugin(_build, flags=_FLAGS)
