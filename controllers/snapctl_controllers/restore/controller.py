"""Declares the `restore` and `restore-leftovers` controllers: what they watch and index."""

from snapctl import Cache, Controller, Finalizer, Index, Key, Watch
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import BACKUP_FINALIZER
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.archive.contents import CONTENTS_BY_HANDLE, restore_of
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.archive.transfers import TRANSFERS_BY_OWNER, watch_transfers
from snapctl_controllers.common.binding import snapshot_key
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT
from snapctl_controllers.common.progress import ATTEMPT_SECONDS
from snapctl_controllers.restore.leftovers import reconcile_leftover
from snapctl_controllers.restore.reconciler import RestoreReconciler, has_begun

_RUNNING = Index(ApplicationRestore, lambda each: [True] if has_begun(each) else [])

_LEFTOVERS_BY_RESTORE = Index(VolumeSnapshotContent, restore_of)

_LEFTOVERS_BY_SNAPSHOT = Index(VolumeSnapshotContent, lambda each: snapshot_key(each) if restore_of(each) else None)


def _restores_of_snapshot(key: Key | None, cache: Cache) -> list[Key]:
    """The restores that created the temporary snapshot of this name."""
    return (
        list(filter(None, map(restore_of, cache[VolumeSnapshotContent].by(_LEFTOVERS_BY_SNAPSHOT, key)))) if key else []
    )


def _has_moved(old: Claim | None, new: Claim | None) -> bool:
    """Whether a claim has come, gone or been bound, or has begun to be deleted."""
    if old is None or new is None:
        return True
    return (old.phase, old.metadata.deletion_timestamp) != (new.phase, new.metadata.deletion_timestamp)


def restore_controller(tenancy: Tenancy) -> Controller[ApplicationRestore]:
    """The controller that carries out ApplicationRestores. It relies on the backup controller's rights."""
    restorer = RestoreReconciler(tenancy)
    return Controller(
        ApplicationRestore,
        restorer.reconcile,
        name="restore",
        finalizer=Finalizer(BACKUP_FINALIZER, restorer.cleanup),
        watches=[
            Watch(VolumeSnapshotContent, lambda content, _: restore_of(content)),
            Watch(VolumeSnapshot, lambda snapshot, cache: _restores_of_snapshot(Key.of(snapshot), cache)),
            Watch(Claim, lambda _, cache: cache[ApplicationRestore].keys_by(_RUNNING, True), when=_has_moved),
            watch_transfers("Restore"),
        ],
        indexes=[_RUNNING, _LEFTOVERS_BY_SNAPSHOT, CONTENTS_BY_HANDLE, TRANSFERS_BY_OWNER],
        timeout=3 * ATTEMPT_SECONDS,
        event_source="stork",
    )


def leftovers_controller() -> Controller[VolumeSnapshotContent]:
    """The controller that deletes a restore's temporary snapshots and contents."""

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
