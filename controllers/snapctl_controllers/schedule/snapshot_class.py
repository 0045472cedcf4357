"""The VolumeSnapshotClass that a snapshot schedule names, and the settings about it that have no effect."""

from collections.abc import Iterator, Mapping

from snapctl import Cache
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.keys import PORTWORX_SNAPSHOT_TYPE, SNAPSHOT_CLASS_NAME
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.indexes import DEFAULT_CLASSES_BY_DRIVER

_PORTWORX_DRIVER, _TYPE_PARAMETER = "pxd.portworx.com", "csi.openstorage.org/snapshot-type"


def named_class(schedule: VolumeSnapshotSchedule, options: Mapping[str, str]) -> str:
    """The class in the schedule's template, else in its annotation, else in its policy's `options`, else ""."""
    return schedule.template.volume_snapshot_class_name or _setting(SNAPSHOT_CLASS_NAME, schedule, options)


def ignored_settings(schedule: VolumeSnapshotSchedule, options: Mapping[str, str], cache: Cache) -> Iterator[str]:
    """Yield a message for each setting that asks for other snapshots than those that the schedule takes."""
    name, annotated = named_class(schedule, options), _setting(SNAPSHOT_CLASS_NAME, schedule, options)
    if annotated not in ("", name):
        yield f"{SNAPSHOT_CLASS_NAME} has no effect beside spec.template.spec.volumeSnapshotClassName; remove one"
    if _setting(PORTWORX_SNAPSHOT_TYPE, schedule, options).lower() == "cloud" and not _uploads(schedule, name, cache):
        yield (
            f"{PORTWORX_SNAPSHOT_TYPE}: cloud has no effect, so these are ordinary snapshots; create a "
            f"VolumeSnapshotClass with the parameter {_TYPE_PARAMETER}: cloud, and name it in {SNAPSHOT_CLASS_NAME}"
        )


def _setting(key: str, schedule: VolumeSnapshotSchedule, options: Mapping[str, str]) -> str:
    return schedule.metadata.annotations.get(key, "").strip() or options.get(key, "").strip()


def _uploads(schedule: VolumeSnapshotSchedule, name: str, cache: Cache) -> bool:
    """Whether the schedule's class makes cloud snapshots. A class of another driver does if the user names it."""
    found = cache[VolumeSnapshotClass].get(name) if name else _implied_class(schedule, cache)
    if found is None:
        return False
    if _TYPE_PARAMETER in found.parameters:
        return found.parameters[_TYPE_PARAMETER].lower() == "cloud"
    return bool(name) and found.driver != _PORTWORX_DRIVER


def _implied_class(schedule: VolumeSnapshotSchedule, cache: Cache) -> VolumeSnapshotClass | None:
    """The class named like the claim's StorageClass, else the default class of its provisioner."""
    claim = cache[Claim].get(schedule.template.persistent_volume_claim_name)
    storage_class = cache[StorageClass].get(claim.class_name) if claim else None
    if storage_class is None:
        return None
    defaults = cache[VolumeSnapshotClass].by(DEFAULT_CLASSES_BY_DRIVER, storage_class.provisioner)
    return cache[VolumeSnapshotClass].get(storage_class.metadata.name) or next(iter(defaults), None)
