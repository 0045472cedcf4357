"""The kinds of groupsnapshot.storage.k8s.io. Their docstrings become the descriptions in the CRDs.

Each is also served as v1beta2, which has the same schema and which older sidecars speak.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated

from snapctl import Column, Meta, Model, Resource, Version, cel
from snapctl_controllers.api.snapshots import API_REVIEW, DeletionPolicy, SnapshotError
from snapctl_controllers.api.validation import IMMUTABLE, Fixed, either

GROUP_SNAPSHOTS = "groupsnapshot.storage.k8s.io"
GROUP_API_VERSION = f"{GROUP_SNAPSHOTS}/v1"

_BETA = f"{GROUP_SNAPSHOTS}/v1beta2"
_APPROVED = f"{API_REVIEW}1337"
_ATOMIC = Meta(extra_json_schema={"x-kubernetes-map-type": "atomic"})


class LabelRequirement(Model):
    """One condition on a label."""

    key: str
    operator: str
    """In, NotIn, Exists or DoesNotExist."""
    values: Sequence[str] = ()


class ClaimSelector(Model):
    """The claims of the group's namespace that have all these labels and meet all these conditions."""

    match_labels: Mapping[str, str] = {}
    match_expressions: Sequence[LabelRequirement] = ()


class GroupSource(Model, rules=either("selector", "volumeGroupSnapshotContentName")):
    """Where the data comes from: claims, to take a new group snapshot, or a content, to adopt an existing one."""

    selector: Annotated[ClaimSelector, _ATOMIC, IMMUTABLE] | None = None
    volume_group_snapshot_content_name: Fixed | None = None
    """A VolumeGroupSnapshotContent that names this group."""


class GroupSpec(Model):
    """What to snapshot, and how."""

    source: GroupSource
    volume_group_snapshot_class_name: (
        Annotated[str, cel("size(self) > 0", "name a class, or leave this out")] | None
    ) = None
    """The class to use. If left out, the default class of the volumes' driver is filled in."""


class GroupStatus(Model):
    """The progress of the group snapshot, and the content that it is bound to."""

    bound_volume_group_snapshot_content_name: Fixed | None = None
    """The content that holds the data. Trust it only if that content names this group in turn."""
    creation_time: datetime | None = None
    """The moment whose data the group holds."""
    ready_to_use: bool | None = None
    """Whether volumes can be restored from all its members."""
    error: SnapshotError | None = None


class _BetaGroup(Resource, api_version=_BETA, kind="VolumeGroupSnapshot", plural="volumegroupsnapshots"):
    """A user's request for snapshots of several volumes at one instant. Each becomes a VolumeSnapshot."""

    spec: GroupSpec
    status: GroupStatus | None = None


class VolumeGroupSnapshot(
    Resource,
    api_version=GROUP_API_VERSION,
    plural="volumegroupsnapshots",
    short_names=["vgs"],
    api_approved=_APPROVED,
    also_serves=[Version(_BetaGroup)],
    columns=[
        Column("ReadyToUse", ".status.readyToUse", "boolean"),
        Column("VolumeGroupSnapshotClass", ".spec.volumeGroupSnapshotClassName"),
        Column("VolumeGroupSnapshotContent", ".status.boundVolumeGroupSnapshotContentName"),
        Column("CreationTime", ".status.creationTime", "date"),
    ],
):
    """A user's request for snapshots of several volumes at one instant. Each becomes a VolumeSnapshot."""

    spec: GroupSpec
    status: GroupStatus | None = None

    @property
    def ready(self) -> bool:
        return bool(self.status and self.status.ready_to_use)


class GroupReference(
    Model,
    rules=[
        cel("has(self.name) && has(self.__namespace__)", "give the group's name and namespace"),
        cel(
            "self.name == oldSelf.name && self.__namespace__ == oldSelf.__namespace__",
            "the group's name and namespace cannot be changed",
        ),
        cel("!has(oldSelf.uid) || (has(self.uid) && self.uid == oldSelf.uid)", "the group's UID cannot be changed"),
    ],
):
    """The VolumeGroupSnapshot that this content is for. Its UID is filled in when the two are bound."""

    api_version: str | None = None
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    field_path: str | None = None


class GroupHandles(Model):
    """The storage system's names for a group snapshot that exists already, and for its members."""

    volume_group_snapshot_handle: str
    volume_snapshot_handles: Sequence[str]


class GroupContentSource(Model, rules=either("volumeHandles", "groupSnapshotHandles")):
    """The storage system's names for the volumes to snapshot, or for a group snapshot that exists already."""

    volume_handles: Annotated[Sequence[str], IMMUTABLE] | None = None
    group_snapshot_handles: Annotated[GroupHandles, IMMUTABLE] | None = None


class GroupContentSpec(Model):
    """The group snapshot in storage that this content stands for, and the VolumeGroupSnapshot that it belongs to."""

    driver: Fixed
    """The CSI driver that serves it."""
    deletion_policy: DeletionPolicy
    """Whether this content and its data are deleted with the VolumeGroupSnapshot, or retained."""
    volume_group_snapshot_ref: Annotated[GroupReference, _ATOMIC]
    source: GroupContentSource
    volume_group_snapshot_class_name: Fixed | None = None
    """The class that it was made with, which may have gone since."""


class MemberInfo(Model):
    """What the storage system reported about the snapshot of one volume, when it cut the group."""

    volume_handle: str = ""
    snapshot_handle: str = ""
    creation_time: int | None = None
    """In nanoseconds since 1970."""
    ready_to_use: bool | None = None
    restore_size: int | None = None


class GroupContentStatus(Model):
    """What the storage system reports about the group snapshot."""

    volume_group_snapshot_handle: Fixed | None = None
    """The storage system's name for the group snapshot."""
    creation_time: datetime | None = None
    """The moment whose data the group holds."""
    ready_to_use: bool | None = None
    """Whether volumes can be restored from all its members."""
    error: SnapshotError | None = None
    volume_snapshot_info_list: Sequence[MemberInfo] = ()


class _BetaContent(
    Resource,
    api_version=_BETA,
    kind="VolumeGroupSnapshotContent",
    plural="volumegroupsnapshotcontents",
    namespaced=False,
):
    """One group snapshot in a storage system."""

    spec: GroupContentSpec
    status: GroupContentStatus | None = None


class VolumeGroupSnapshotContent(
    Resource,
    api_version=GROUP_API_VERSION,
    plural="volumegroupsnapshotcontents",
    namespaced=False,
    short_names=["vgsc", "vgscs"],
    api_approved=_APPROVED,
    also_serves=[Version(_BetaContent)],
    columns=[
        Column("ReadyToUse", ".status.readyToUse", "boolean"),
        Column("DeletionPolicy", ".spec.deletionPolicy"),
        Column("Driver", ".spec.driver"),
        Column("VolumeGroupSnapshotClass", ".spec.volumeGroupSnapshotClassName"),
        Column("VolumeGroupSnapshotNamespace", ".spec.volumeGroupSnapshotRef.namespace"),
        Column("VolumeGroupSnapshot", ".spec.volumeGroupSnapshotRef.name"),
    ],
):
    """One group snapshot in a storage system."""

    spec: GroupContentSpec
    status: GroupContentStatus | None = None

    @property
    def ready(self) -> bool:
        return bool(self.status and self.status.ready_to_use)


class _BetaClass(
    Resource, api_version=_BETA, kind="VolumeGroupSnapshotClass", plural="volumegroupsnapshotclasses", namespaced=False
):
    """A way of taking group snapshots: with which driver, with which settings, and what deleting one does."""

    driver: Fixed
    """The CSI driver that takes them."""
    deletion_policy: Annotated[DeletionPolicy, IMMUTABLE]
    """Whether a group's data is deleted with its VolumeGroupSnapshot, or retained."""
    parameters: Annotated[Mapping[str, str], IMMUTABLE] = {}
    """Settings that only the driver understands."""


class VolumeGroupSnapshotClass(
    Resource,
    api_version=GROUP_API_VERSION,
    plural="volumegroupsnapshotclasses",
    namespaced=False,
    short_names=["vgsclass", "vgsclasses"],
    api_approved=_APPROVED,
    also_serves=[Version(_BetaClass)],
    columns=[Column("Driver", ".driver"), Column("DeletionPolicy", ".deletionPolicy")],
):
    """A way of taking group snapshots: with which driver, with which settings, and what deleting one does."""

    driver: Fixed
    """The CSI driver that takes them."""
    deletion_policy: Annotated[DeletionPolicy, IMMUTABLE]
    """Whether a group's data is deleted with its VolumeGroupSnapshot, or retained."""
    parameters: Annotated[Mapping[str, str], IMMUTABLE] = {}
    """Settings that only the driver understands."""
