"""Declares the `rollback` controller: what it watches, and the rights that it needs."""

from snapctl import Cache, Controller, Index, Key, Permission, Resource, Watch
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import ROLLBACK
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, Node, StorageClass, Volume
from snapctl_controllers.rollback.reconciler import RollbackReconciler
from snapctl_controllers.volumes.workloads import SCALABLE

_PERMISSIONS = [
    Permission(VolumeSnapshotRestore, ["patch"]),
    Permission(Claim, ["create", "patch", "delete"]),
    Permission(Volume, ["get", "list", "patch"]),
    Permission(VolumeSnapshot, ["create", "delete"]),
    *(Permission(kind, ["list", "patch"]) for kind in SCALABLE),
    Permission("pods", ["list", "delete"]),
    # A schedule passes to the new claim. Some clusters let only those who may delete an object change its owners.
    Permission(VolumeSnapshotSchedule, ["list", "patch", "delete"]),
    *(Permission(kind, ["get"]) for kind in (VolumeSnapshotContent, VolumeGroupSnapshot, VolumeGroupSnapshotContent)),
    Permission(StorageClass, ["get"]),
    Permission("namespaces", ["get"]),
    Permission(ApplicationRestore, ["get"]),  # to tell a restore that is replacing a claim from one that has gone
    Permission(VolumeSnapshotClass, ["list"]),
    Permission(Node, ["list"]),
    Permission("events", ["list"]),
    Permission("resourcequotas", ["list"]),
]


def _namespace_at_work(rollback: VolumeSnapshotRestore) -> str | None:
    is_at_work = ROLLBACK in rollback.metadata.finalizers
    return (rollback.spec.source_namespace or rollback.metadata.namespace) if is_at_work else None


_AT_WORK = Index(VolumeSnapshotRestore, _namespace_at_work)


def _rollbacks_near(obj: Resource, cache: Cache) -> list[Key]:
    """The unfinished rollbacks that work in the object's namespace."""
    return cache[VolumeSnapshotRestore].keys_by(_AT_WORK, obj.metadata.namespace)


def rollback_controller(admin_namespace: str) -> Controller[VolumeSnapshotRestore]:
    """The controller that carries out VolumeSnapshotRestores."""
    return Controller(
        VolumeSnapshotRestore,
        RollbackReconciler(admin_namespace).reconcile,
        name="rollback",
        watches=[Watch(Claim, _rollbacks_near), Watch(VolumeSnapshot, _rollbacks_near)],
        indexes=[_AT_WORK],
        permissions=_PERMISSIONS,
        event_source="stork",
    )
