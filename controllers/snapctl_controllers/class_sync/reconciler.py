"""Creating, updating and deleting the VolumeSnapshotClass of a StorageClass, without undoing a user's edits."""

from collections.abc import Sequence
from typing import Any

import msgspec

from snapctl import ApiError, ConflictError, Context, ObjectMeta
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.keys import CLASS_DELETION_POLICY, CLASS_PARAMETERS, CLASS_SYNC_ENABLED, CLASS_SYNCED
from snapctl_controllers.api.records import SyncedClass
from snapctl_controllers.api.storage import StorageClass
from snapctl_controllers.common.eligibility import has_opted_out
from snapctl_controllers.common.indexes import DEFAULT_CLASSES_BY_DRIVER
from snapctl_controllers.common.parsing import delete_or_retain, load_yaml, string_map
from snapctl_controllers.drivers.plugin import installed_eligibility


def _last_synced(snapshot_class: VolumeSnapshotClass) -> SyncedClass | None:
    """What we last wrote to the class, or None if we did not create it. A copy under another name is a user's."""
    try:
        synced = msgspec.json.decode(snapshot_class.metadata.annotations.get(CLASS_SYNCED, ""), type=SyncedClass)
    except msgspec.DecodeError:
        return None
    return synced if synced.name == snapshot_class.metadata.name else None


def desired_class(
    storage_class: StorageClass, last: SyncedClass | None, defaults: Sequence[VolumeSnapshotClass]
) -> SyncedClass:
    """The values that the StorageClass's snapshot class should have. Raises ValueError for a bad annotation.

    Parameters are inherited once from the driver's default class, if it has exactly one.
    """
    annotations, name = storage_class.metadata.annotations, storage_class.metadata.name
    if annotations.get(CLASS_SYNC_ENABLED, "").strip().lower() not in ("", "true", "yes", "on"):
        raise ValueError(f"{CLASS_SYNC_ENABLED} is {annotations[CLASS_SYNC_ENABLED][:60]!r}; write true or false")
    try:
        parameters = string_map(load_yaml(annotations.get(CLASS_PARAMETERS, "")), "it")
    except ValueError as error:
        raise ValueError(f"{CLASS_PARAMETERS} cannot be used: {error}") from None
    inherited = last.inherited if last and last.driver == storage_class.provisioner else None
    if inherited is None and len(defaults) == 1 and defaults[0].metadata.name != name:
        inherited = defaults[0].parameters
    policy = delete_or_retain(annotations.get(CLASS_DELETION_POLICY, ""), CLASS_DELETION_POLICY, "Delete")
    return SyncedClass(1, name, storage_class.provisioner, policy, {**(inherited or {}), **parameters}, inherited)


def merge_patch(current: VolumeSnapshotClass, last: SyncedClass, new: SyncedClass) -> dict[str, Any]:
    """The merge patch from `last` to `new`, leaving out each field that a user has edited."""
    patch: dict[str, Any] = {"metadata": {"annotations": {CLASS_SYNCED: _encoded(new)}}}
    if current.driver == last.driver:
        patch["driver"] = new.driver
    if current.deletion_policy == last.deletion_policy:
        patch["deletionPolicy"] = new.deletion_policy
    if parameters := {
        key: new.parameters.get(key)
        for key in {*last.parameters, *new.parameters}
        if current.parameters.get(key) == last.parameters.get(key) != new.parameters.get(key)
    }:
        patch["parameters"] = parameters
    return patch


def _encoded(synced: SyncedClass) -> str:
    return msgspec.json.encode(synced, order="deterministic").decode()


class ClassSyncReconciler:
    """Keeps a VolumeSnapshotClass of the same name for each eligible StorageClass."""

    def __init__(self) -> None:
        self._eligibility = installed_eligibility()

    async def reconcile(self, storage_class: StorageClass, ctx: Context) -> None:
        """Create or update the StorageClass's snapshot class. A class that we did not create is left alone."""
        classes = ctx.cache[VolumeSnapshotClass]
        current = classes.get(storage_class.metadata.name)
        last = _last_synced(current) if current else None
        if current and not last:
            _warn_of_ignored_annotations(storage_class, ctx)
            return
        if not self._eligibility.gets_a_class(storage_class, ctx.cache):
            return
        try:
            new = desired_class(storage_class, last, classes.by(DEFAULT_CLASSES_BY_DRIVER, storage_class.provisioner))
        except ValueError as error:
            ctx.warn("InvalidAnnotation", str(error), lasting=True)
            return
        try:
            await self._write(current, last, new, ctx)
        except ApiError as error:
            if not isinstance(error, ConflictError):
                ctx.warn("SnapshotClassFailed", f"cannot write VolumeSnapshotClass {new.name}: {error}", lasting=True)
            raise

    async def _write(
        self, current: VolumeSnapshotClass | None, last: SyncedClass | None, new: SyncedClass, ctx: Context
    ) -> None:
        if current is None or last is None:
            await ctx.client.create(
                VolumeSnapshotClass(
                    metadata=ObjectMeta(name=new.name, annotations={CLASS_SYNCED: _encoded(new)}),
                    driver=new.driver,
                    deletion_policy=new.deletion_policy,
                    parameters=new.parameters,
                )
            )
            ctx.event("SnapshotClassCreated", f"made VolumeSnapshotClass {new.name}")
        elif new != last:
            await ctx.client.patch(current, merge_patch(current, last, new), guard=True)


def _warn_of_ignored_annotations(storage_class: StorageClass, ctx: Context) -> None:
    """Warn if a StorageClass has settings for a snapshot class that is not ours to change."""
    if ignored := [
        key for key in (CLASS_DELETION_POLICY, CLASS_PARAMETERS) if key in storage_class.metadata.annotations
    ]:
        message = (
            f"class-sync did not create VolumeSnapshotClass {storage_class.metadata.name}, so it ignores "
            f"{' and '.join(ignored)}; edit that class instead, and remove the annotation"
        )
        ctx.warn("AnnotationIgnored", message, lasting=True)


async def remove_if_unwanted(snapshot_class: VolumeSnapshotClass, ctx: Context) -> None:
    """Delete a class that we created, once its StorageClass is gone, or has opted out and the class is unedited."""
    last = _last_synced(snapshot_class)
    if last is None or snapshot_class.metadata.deletion_timestamp:
        return
    written = (last.driver, last.deletion_policy, last.parameters)
    edited = (snapshot_class.driver, snapshot_class.deletion_policy, snapshot_class.parameters) != written

    def unwanted(storage_class: StorageClass | None) -> bool:
        return storage_class is None or (has_opted_out(storage_class) and not edited)

    if unwanted(ctx.cache[StorageClass].get(last.name)) and unwanted(await ctx.client.find(StorageClass, last.name)):
        await ctx.client.delete(snapshot_class, guard=True)
