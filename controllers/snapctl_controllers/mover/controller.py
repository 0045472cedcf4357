"""Declares the `mover` controller: what it watches, and what wakes a queued transfer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from snapctl import Cache, Controller, Finalizer, Index, Key, Resource, Runtime, Watch, metadata_only
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import TRANSFER
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.archive.transfers import TRANSFERS_BY_OWNER
from snapctl_controllers.common import kinds
from snapctl_controllers.mover import queue
from snapctl_controllers.mover.metrics import MoverMetrics
from snapctl_controllers.mover.reconciler import ACTIVE, BY_STATE, QUEUED, MoverReconciler
from snapctl_controllers.mover.settings import MoverSettings

_INDEXES: list[Index[VolumeTransfer]] = [BY_STATE, TRANSFERS_BY_OWNER]


def _not_only_progress(old: VolumeTransfer | None, new: VolumeTransfer | None) -> bool:
    if old is None or new is None:
        return True
    before, after = (
        (each.state.phase, each.state.active, each.metadata.finalizers, each.metadata.deletion_timestamp)
        for each in (old, new)
    )
    return before != after


def _may_free_a_mover(old: VolumeTransfer | None, new: VolumeTransfer | None) -> bool:
    return old is not None and _not_only_progress(old, new)


def _transfers_of(owner: Resource, cache: Cache) -> list[Key]:
    return cache[VolumeTransfer].keys_by(TRANSFERS_BY_OWNER, owner.metadata.uid)


def _has_ended(
    old: ApplicationBackup | ApplicationRestore | None, new: ApplicationBackup | ApplicationRestore | None
) -> bool:
    """Whether an owner has changed its stage, is being deleted or is gone."""
    if old is None or new is None:
        return new is None
    before, after = ((it.status and it.status.stage, it.metadata.deletion_timestamp) for it in (old, new))
    return before != after


def mover_controller(tenancy: Tenancy, settings: MoverSettings) -> Controller[VolumeTransfer]:
    """The controller that runs a Job for each VolumeTransfer. It relies on the backup controller's rights."""
    metrics = MoverMetrics()
    mover = MoverReconciler(tenancy, settings, metrics)

    def next_in_queue(_: VolumeTransfer, cache: Cache) -> list[Key]:
        queued, active = (cache[VolumeTransfer].by(BY_STATE, each, skip_unreadable=True) for each in (QUEUED, ACTIVE))
        return list(map(Key.of, queue.next_to_start(queued, active, settings.limit, tenancy.admin_namespace, None)))

    @asynccontextmanager
    async def lifespan(runtime: Runtime) -> AsyncIterator[None]:
        metrics.cache = runtime.cache
        runtime.registry.register(metrics)
        yield

    return Controller(
        VolumeTransfer,
        mover.reconcile,
        name="mover",
        optional=True,
        when=_not_only_progress,
        finalizer=Finalizer(TRANSFER, mover.cleanup),
        watches=[
            Watch(VolumeTransfer, next_in_queue, when=_may_free_a_mover, optional=True),
            Watch(ApplicationBackup, _transfers_of, when=_has_ended, optional=True),
            Watch(ApplicationRestore, _transfers_of, when=_has_ended, optional=True),
            Watch(
                metadata_only(kinds.POD),
                lambda pod, _: Key("", pod.metadata.labels[TRANSFER]),
                labels=TRANSFER,
                namespaces=[],
                optional=True,
            ),
        ],
        indexes=_INDEXES,
        lifespan=lifespan,
    )
