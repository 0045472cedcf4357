"""Choosing the class and building the content for a new snapshot. It only reads the cache, and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from snapctl import Cache, Key, ObjectMeta
from snapctl_controllers.api import (
    ContentSource,
    ContentSpec,
    SnapshotReference,
    VolumeSnapshot,
    VolumeSnapshotClass,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.keys import CONTENT_FINALIZER, IS_DEFAULT_CLASS, MANAGED_BY, SOURCE_CLAIM
from snapctl_controllers.api.snapshots import API_VERSION
from snapctl_controllers.api.storage import Claim, Node, Volume
from snapctl_controllers.common.class_parameters import secret_annotations
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.indexes import DEFAULT_CLASSES_BY_DRIVER
from snapctl_controllers.common.nodes import first_matching_node, named_node
from snapctl_controllers.common.source_claims import volume_of
from snapctl_controllers.drivers import Driver
from snapctl_controllers.snapshot.errors import CLASS_MISSING, CREATION_FAILED, NO_DEFAULT_CLASS


def named_class(name: str, cache: Cache) -> VolumeSnapshotClass:
    """The VolumeSnapshotClass of this name. Raises `Blocked` if there is none."""
    found = cache[VolumeSnapshotClass].get(name)
    if found is None:
        raise Blocked(CLASS_MISSING, f"VolumeSnapshotClass {name} does not exist; create it")
    return found


def bound_volume(snapshot: VolumeSnapshot, cache: Cache, reason: str = CREATION_FAILED) -> tuple[Claim, Volume]:
    """The snapshot's source claim and its volume. Raises `Blocked` with `reason` unless they are bound together."""
    name = snapshot.spec.source.persistent_volume_claim_name or ""
    claim = cache[Claim].get(name)
    if claim is None:
        raise Blocked(reason, f"claim {name} does not exist; create it, and the snapshot goes ahead")
    return claim, volume_of(claim, cache, reason)


@dataclass(frozen=True)
class ContentPlanner:
    """Chooses the class of a new snapshot, and builds its content."""

    drivers: Sequence[type[Driver]]
    distributed: bool
    keep_volume_mode: bool

    def snapshot_class(self, snapshot: VolumeSnapshot, cache: Cache) -> VolumeSnapshotClass:
        """The class that the snapshot names, else the one default class of its volume's driver. Raises `Blocked`."""
        if name := snapshot.spec.volume_snapshot_class_name:
            return named_class(name, cache)
        _, volume = bound_volume(snapshot, cache, NO_DEFAULT_CLASS)
        drivers = self._handles(volume, NO_DEFAULT_CLASS)
        defaults = [c for driver in drivers for c in cache[VolumeSnapshotClass].by(DEFAULT_CLASSES_BY_DRIVER, driver)]
        if len(defaults) == 1:
            return defaults[0]
        problem = f"driver {' or '.join(drivers)} has"
        if defaults:
            names = ", ".join(sorted(each.metadata.name for each in defaults))
            problem += f" {len(defaults)} default classes ({names}); leave {IS_DEFAULT_CLASS} on only one"
        else:
            problem += f" no default VolumeSnapshotClass; annotate one with {IS_DEFAULT_CLASS}=true"
        raise Blocked(NO_DEFAULT_CLASS, f"{problem}, or name a class in the snapshot")

    def content(
        self, name: str, snapshot: VolumeSnapshot, snapshot_class: VolumeSnapshotClass, volume: Volume, cache: Cache
    ) -> VolumeSnapshotContent:
        """Build the VolumeSnapshotContent to create. Raises `Blocked` if the class does not suit the volume."""
        class_name, driver = snapshot_class.metadata.name, snapshot_class.driver
        handles = self._handles(volume, CREATION_FAILED)
        if driver not in handles:
            raise Blocked(
                CREATION_FAILED,
                f"class {class_name} is for driver {driver}, but volume {volume.metadata.name} "
                f"needs {' or '.join(handles)}; name a class of that driver",
            )
        try:
            annotations = secret_annotations(snapshot_class.parameters, Key.of(snapshot), name)
        except ValueError as error:
            raise Blocked(CREATION_FAILED, f"class {class_name}: {error}") from None
        node = first_matching_node(volume, cache[Node]) if self.distributed else None
        if any(known.name == driver and known.node_local for known in self.drivers):
            node = node or named_node(volume)
        metadata = snapshot.metadata
        return VolumeSnapshotContent(
            metadata=ObjectMeta(
                name=name,
                labels={MANAGED_BY: node} if node else {},
                annotations={**annotations, SOURCE_CLAIM: snapshot.spec.source.persistent_volume_claim_name or ""},
                finalizers=[CONTENT_FINALIZER],
            ),
            spec=ContentSpec(
                driver=driver,
                deletion_policy=snapshot_class.deletion_policy,
                source=ContentSource(volume_handle=handles[driver]),
                source_volume_mode=volume.spec.volume_mode if self.keep_volume_mode else None,
                volume_snapshot_class_name=class_name,
                volume_snapshot_ref=SnapshotReference(
                    api_version=API_VERSION,
                    kind="VolumeSnapshot",
                    namespace=metadata.namespace,
                    name=metadata.name,
                    uid=metadata.uid,
                    resource_version=metadata.resource_version,
                ),
            ),
        )

    def _handles(self, volume: Volume, reason: str) -> dict[str, str]:
        """The volume's handle for each driver that can snapshot it."""
        if volume.spec.csi is not None:
            return {volume.spec.csi.driver: volume.spec.csi.volume_handle}
        handles = {driver.name: handle for driver in self.drivers if (handle := driver.volume_handle(volume))}
        if not handles:
            message = f"volume {volume.metadata.name} has no CSI driver, and no installed driver serves its kind"
            raise Blocked(reason, message)
        return handles
