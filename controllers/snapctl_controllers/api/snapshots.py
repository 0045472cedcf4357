"""The kinds of snapshot.storage.k8s.io. Their docstrings become the descriptions in the CRDs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal

from snapctl import Column, Meta, Model, Resource, cel
from snapctl_controllers.api.validation import Fixed, either, kept

GROUP = "snapshot.storage.k8s.io"
API_VERSION = f"{GROUP}/v1"

API_REVIEW = "https://github.com/kubernetes-csi/external-snapshotter/pull/"
_NUMBER = r"(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))"
_QUANTITY = rf"^(\+|-)?{_NUMBER}(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?{_NUMBER}))?$"

DeletionPolicy = Literal["Delete", "Retain"]


class SnapshotError(Model):
    """The latest failure. The work is tried again, and this goes away when it succeeds."""

    time: datetime | None = None
    """When it first happened."""
    message: str | None = None
    """What went wrong."""


class SnapshotSource(Model, rules=either("volumeSnapshotContentName", "persistentVolumeClaimName")):
    """Where the data comes from: a claim, to take a new snapshot, or a content, to adopt an existing one."""

    persistent_volume_claim_name: Fixed | None = None
    """A claim in the same namespace."""
    volume_snapshot_content_name: Fixed | None = None
    """A VolumeSnapshotContent that names this snapshot."""


class SnapshotSpec(Model):
    """What to snapshot, and how."""

    source: SnapshotSource
    volume_snapshot_class_name: Annotated[str, cel("size(self) > 0", "name a class, or leave this out")] | None = None
    """The class to use. If left out, the default class of the volume's driver is filled in."""


class SnapshotStatus(Model):
    """The progress of the snapshot, and the content that it is bound to."""

    bound_volume_snapshot_content_name: str | None = None
    """The content that holds the data. Trust it only if that content names this snapshot in turn."""
    creation_time: datetime | None = None
    """The moment whose data the snapshot holds."""
    ready_to_use: bool | None = None
    """Whether a volume can be restored from it."""
    restore_size: Annotated[int | str, Meta(extra_json_schema={"type": "string", "pattern": _QUANTITY})] | None = None
    """The smallest claim that it can be restored into."""
    error: SnapshotError | None = None
    volume_group_snapshot_name: str | None = None
    """The group snapshot that it is a member of."""


class VolumeSnapshot(
    Resource,
    api_version=API_VERSION,
    plural="volumesnapshots",
    short_names=["vs"],
    api_approved=f"{API_REVIEW}814",
    columns=[
        Column("ReadyToUse", ".status.readyToUse", "boolean"),
        Column("SourcePVC", ".spec.source.persistentVolumeClaimName"),
        Column("SourceSnapshotContent", ".spec.source.volumeSnapshotContentName"),
        Column("RestoreSize", ".status.restoreSize"),
        Column("SnapshotClass", ".spec.volumeSnapshotClassName"),
        Column("SnapshotContent", ".status.boundVolumeSnapshotContentName"),
        Column("CreationTime", ".status.creationTime", "date"),
    ],
):
    """A user's request for a snapshot of a volume, and the name by which claims restore from it."""

    spec: SnapshotSpec
    status: SnapshotStatus | None = None

    @property
    def ready(self) -> bool:
        return bool(self.status and self.status.ready_to_use)


class SnapshotReference(
    Model, rules=[cel("has(self.name) && has(self.__namespace__)", "give the snapshot's name and namespace")]
):
    """The VolumeSnapshot that this content is for. Its UID is filled in when the two are bound."""

    api_version: str | None = None
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    field_path: str | None = None


class ContentSource(Model, rules=either("volumeHandle", "snapshotHandle")):
    """The storage system's name for a volume to snapshot, or for a snapshot that exists already."""

    volume_handle: Fixed | None = None
    snapshot_handle: Fixed | None = None


class ContentSpec(Model, rules=[kept("sourceVolumeMode")]):
    """The snapshot in storage that this content stands for, and the VolumeSnapshot that it belongs to."""

    driver: str
    """The storage driver that serves it."""
    deletion_policy: DeletionPolicy
    """Whether this content and its data are deleted with the VolumeSnapshot, or retained."""
    volume_snapshot_ref: Annotated[SnapshotReference, Meta(extra_json_schema={"x-kubernetes-map-type": "atomic"})]
    source: ContentSource
    volume_snapshot_class_name: str | None = None
    """The class that it was made with, which may have changed or gone since."""
    source_volume_mode: Fixed | None = None
    """Filesystem or Block, as the volume was."""


class ContentStatus(Model):
    """What the storage system reports about the snapshot."""

    snapshot_handle: str | None = None
    """The storage system's name for the snapshot."""
    creation_time: int | None = None
    """The moment whose data the snapshot holds, in nanoseconds since 1970."""
    ready_to_use: bool | None = None
    """Whether a volume can be restored from it."""
    restore_size: Annotated[int, Meta(ge=0)] | None = None
    """The bytes that a restored volume needs."""
    error: SnapshotError | None = None
    volume_group_snapshot_handle: str | None = None
    """The storage system's name for the group snapshot that this is a member of."""


class VolumeSnapshotContent(
    Resource,
    api_version=API_VERSION,
    plural="volumesnapshotcontents",
    namespaced=False,
    short_names=["vsc", "vscs"],
    api_approved=f"{API_REVIEW}955",
    columns=[
        Column("ReadyToUse", ".status.readyToUse", "boolean"),
        Column("RestoreSize", ".status.restoreSize", "integer"),
        Column("DeletionPolicy", ".spec.deletionPolicy"),
        Column("Driver", ".spec.driver"),
        Column("VolumeSnapshotClass", ".spec.volumeSnapshotClassName"),
        Column("VolumeSnapshot", ".spec.volumeSnapshotRef.name"),
        Column("VolumeSnapshotNamespace", ".spec.volumeSnapshotRef.namespace"),
    ],
):
    """One snapshot in a storage system. It is to a VolumeSnapshot what a PersistentVolume is to a claim."""

    spec: ContentSpec
    status: ContentStatus | None = None

    @property
    def ready(self) -> bool:
        return bool(self.status and self.status.ready_to_use)


class VolumeSnapshotClass(
    Resource,
    api_version=API_VERSION,
    plural="volumesnapshotclasses",
    namespaced=False,
    short_names=["vsclass", "vsclasses"],
    api_approved=f"{API_REVIEW}814",
    columns=[Column("Driver", ".driver"), Column("DeletionPolicy", ".deletionPolicy")],
):
    """A way of taking snapshots: with which driver, with which settings, and what deleting one does."""

    driver: str
    """The storage driver that takes them."""
    deletion_policy: DeletionPolicy
    """Whether a snapshot's data is deleted with its VolumeSnapshot, or retained."""
    parameters: Mapping[str, str] = {}
    """Settings that only the driver understands."""
