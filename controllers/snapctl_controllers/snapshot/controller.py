"""Declares the `snapshot`, `snapshot-source` and `content` controllers: what they watch, and which rights they need."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from snapctl import Cache, Controller, Index, Key, Permission, Runtime, Watch
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.groups import GROUP_SNAPSHOTS
from snapctl_controllers.api.keys import CLAIM_FINALIZER
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.binding import content_name, is_dynamic, snapshot_key
from snapctl_controllers.common.claim_users import (
    CONTENTS_BY_CLAIM_BEING_READ,
    UNREADY_SNAPSHOTS_BY_CLAIM,
    claims_of_content,
    source_claim,
)
from snapctl_controllers.common.indexes import (
    DEFAULT_CLASSES_BY_DRIVER,
    PENDING_CLAIMS_BY_SNAPSHOT,
    RESTORING_CLAIMS_BY_NAMESPACE,
)
from snapctl_controllers.common.nodes import NODES_BY_LABEL
from snapctl_controllers.common.operation_metrics import OperationTimer, register_operation_metrics
from snapctl_controllers.common.source_claims import claim_matters
from snapctl_controllers.drivers import installed_drivers
from snapctl_controllers.snapshot.age_metrics import AgeMetrics
from snapctl_controllers.snapshot.claim_protection import ClaimGuard
from snapctl_controllers.snapshot.content import is_settled, reconcile_content
from snapctl_controllers.snapshot.deletion import SnapshotDeleter
from snapctl_controllers.snapshot.orphans import OrphanMetrics
from snapctl_controllers.snapshot.pending_restores import TERMINATING_SNAPSHOTS_BY_NAMESPACE
from snapctl_controllers.snapshot.planning import ContentPlanner
from snapctl_controllers.snapshot.reconciler import SnapshotReconciler
from snapctl_controllers.snapshot.unheld_deletions import UnheldDeletions

_ANY_DEFAULT = "(default)"


def _awaited_class(snapshot: VolumeSnapshot) -> str | None:
    """The class that an unbound snapshot may be waiting for: the one that it names, or any default class."""
    if snapshot.status and snapshot.status.bound_volume_snapshot_content_name:
        return None
    return snapshot.spec.volume_snapshot_class_name or _ANY_DEFAULT


def _content_to_watch(snapshot: VolumeSnapshot) -> str | None:
    """The content name under which to index a snapshot.

    A ready snapshot whose content we created needs no entry, since that content points back at it.
    """
    return None if snapshot.ready and is_dynamic(snapshot) else content_name(snapshot)


_SNAPSHOTS_BY_AWAITED_CLASS = Index(VolumeSnapshot, _awaited_class)
_SNAPSHOTS_BY_CONTENT = Index(VolumeSnapshot, _content_to_watch)


def _of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    """The snapshots to wake for a content: the one that it refers to, and those that name it."""
    return [snapshot_key(content), *cache[VolumeSnapshot].keys_by(_SNAPSHOTS_BY_CONTENT, content.metadata.name)]


def _of_class(snapshot_class: VolumeSnapshotClass, cache: Cache) -> list[Key]:
    """The unbound snapshots that name this class, or wait for a default one."""
    names = (snapshot_class.metadata.name, _ANY_DEFAULT)
    return [key for name in names for key in cache[VolumeSnapshot].keys_by(_SNAPSHOTS_BY_AWAITED_CLASS, name)]


def _of_claim(claim: Claim, cache: Cache) -> list[Key]:
    """The snapshots to wake for a claim: its unready ones, and the one that it restores from."""
    restored = [claim.restores_from] if claim.restores_from else []
    return [*cache[VolumeSnapshot].keys_by(UNREADY_SNAPSHOTS_BY_CLAIM, Key.of(claim)), *restored]


def _of_volume(volume: Volume, cache: Cache) -> list[Key]:
    """The unready snapshots of the volume's claim."""
    return cache[VolumeSnapshot].keys_by(UNREADY_SNAPSHOTS_BY_CLAIM, volume.claim_key)


def snapshot_controllers(*, distributed: bool, keep_volume_mode: bool) -> list[Controller[Any]]:
    """The controller for VolumeSnapshots, and the one that releases their source claims."""
    planner = ContentPlanner(installed_drivers(), distributed, keep_volume_mode)
    guard, deleter = ClaimGuard(), SnapshotDeleter()

    @asynccontextmanager
    async def lifespan(runtime: Runtime) -> AsyncIterator[None]:
        runtime.registry.register(AgeMetrics(runtime))
        register_operation_metrics(runtime.registry)
        subscriptions = []
        for informer in runtime.cache[VolumeSnapshotContent].informers:
            subscriptions.append(informer.add_event_handler(on_delete=deleter.note_content_deleted))
        try:
            with OperationTimer(runtime).timing(VolumeSnapshot):
                yield
        finally:
            for subscription in subscriptions:
                subscription.remove()

    snapshots = Controller(
        VolumeSnapshot,
        SnapshotReconciler(planner, guard, deleter).reconcile,
        name="snapshot",
        watches=[
            Watch(VolumeSnapshotContent, _of_content),
            Watch(VolumeSnapshotClass, _of_class),
            Watch(Claim, _of_claim, when=claim_matters),
            Watch(Volume, _of_volume),
        ],
        indexes=[
            _SNAPSHOTS_BY_AWAITED_CLASS,
            _SNAPSHOTS_BY_CONTENT,
            UNREADY_SNAPSHOTS_BY_CLAIM,
            TERMINATING_SNAPSHOTS_BY_NAMESPACE,
            PENDING_CLAIMS_BY_SNAPSHOT,
            RESTORING_CLAIMS_BY_NAMESPACE,
            DEFAULT_CLASSES_BY_DRIVER,
            *([NODES_BY_LABEL] if distributed else []),
        ],
        permissions=[
            Permission(VolumeSnapshot, ["patch"]),
            Permission(VolumeSnapshotContent, ["create", "patch", "delete"]),
            Permission(Claim, ["patch"]),
            Permission(f"volumegroupsnapshots.{GROUP_SNAPSHOTS}", ["get"]),
        ],
        lifespan=lifespan,
        event_source="snapshot-controller",
    )
    return [snapshots, _source_controller(guard)]


def _source_controller(guard: ClaimGuard) -> Controller[Claim]:
    """The controller that removes the finalizer from claims that are no longer being snapshotted."""
    return Controller(
        Claim,
        guard.release,
        name="snapshot-source",
        when=lambda _, new: new is not None and CLAIM_FINALIZER in new.metadata.finalizers,
        watches=[
            Watch(VolumeSnapshot, lambda snapshot, _: source_claim(snapshot)),
            Watch(VolumeSnapshotContent, claims_of_content),
        ],
        indexes=[UNREADY_SNAPSHOTS_BY_CLAIM, CONTENTS_BY_CLAIM_BEING_READ],
        permissions=[Permission(Claim, ["patch"])],
        event_source="snapshot-controller",
    )


def content_controller() -> Controller[VolumeSnapshotContent]:
    """The controller for VolumeSnapshotContents."""
    unheld = UnheldDeletions()

    @asynccontextmanager
    async def lifespan(runtime: Runtime) -> AsyncIterator[None]:
        runtime.registry.register(OrphanMetrics(runtime))
        subscriptions = unheld.watch(runtime)
        try:
            yield
        finally:
            for subscription in subscriptions:
                subscription.remove()

    def needs_a_pass(old: VolumeSnapshotContent | None, new: VolumeSnapshotContent | None) -> bool:
        return new is not None and (old is None or not is_settled(new) or unheld.snapshot_of(new) is not None)

    return Controller(
        VolumeSnapshotContent,
        partial(reconcile_content, unheld),
        name="content",
        when=needs_a_pass,
        watches=[
            Watch(
                VolumeSnapshot,
                lambda snapshot, _: Key("", content_name(snapshot) or ""),
                when=lambda _, new: new is None,
            )
        ],
        permissions=[Permission(VolumeSnapshotContent, ["patch", "delete"]), Permission(Claim, ["list"])],
        lifespan=lifespan,
        event_source="snapshot-controller",
    )
