"""Declares the two controllers of `class-sync`: what they watch, and which rights they need."""

from typing import Any

from snapctl import Cache, Controller, Index, Key, Permission, Watch
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.storage import CSIDriver, StorageClass
from snapctl_controllers.class_sync.reconciler import ClassSyncReconciler, remove_if_unwanted
from snapctl_controllers.common.indexes import DEFAULT_CLASSES_BY_DRIVER

_STORAGE_CLASSES_BY_DRIVER = Index(StorageClass, lambda storage_class: storage_class.provisioner)


def _of_driver(driver: str, cache: Cache) -> list[Key]:
    """The StorageClasses whose provisioner is this driver."""
    return cache[StorageClass].keys_by(_STORAGE_CLASSES_BY_DRIVER, driver)


def class_sync_controllers() -> list[Controller[Any]]:
    """One controller that creates and updates the classes, and one that deletes them."""
    return [
        Controller(
            StorageClass,
            ClassSyncReconciler().reconcile,
            name="class-sync",
            watches=[
                Watch(CSIDriver, lambda driver, cache: _of_driver(driver.metadata.name, cache)),
                Watch(VolumeSnapshotClass, lambda each, cache: [Key.of(each), *_of_driver(each.driver, cache)]),
            ],
            indexes=[_STORAGE_CLASSES_BY_DRIVER, DEFAULT_CLASSES_BY_DRIVER],
            permissions=[Permission(VolumeSnapshotClass, ["create", "patch"])],
        ),
        Controller(
            VolumeSnapshotClass,
            remove_if_unwanted,
            name="class-sync-cleanup",
            watches=[Watch(StorageClass, lambda storage_class, _: Key.of(storage_class))],
            permissions=[Permission(VolumeSnapshotClass, ["delete"])],
        ),
    ]
