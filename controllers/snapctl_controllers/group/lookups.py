"""Finding a group's members, contents and volumes in the cache."""

from snapctl import Cache, Index, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import GROUP_HANDLE
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.binding import content_name, group_name, points_back
from snapctl_controllers.common.groups import is_member

Handle = tuple[str, str]
"""A driver, and its name for a volume, a snapshot or a group snapshot. The name alone could be another driver's too."""


def group_handle(content: VolumeGroupSnapshotContent) -> list[Handle]:
    """The handle of a group content, or none while it is not cut."""
    existing = content.spec.source.group_snapshot_handles
    handle = existing.volume_group_snapshot_handle if existing else None
    handle = handle or (content.status.volume_group_snapshot_handle if content.status else None)
    return [(content.spec.driver, handle)] if handle else []


def group_handle_of_member(content: VolumeSnapshotContent) -> list[Handle]:
    """The handle of the group snapshot that a content is part of, or none."""
    handle = content.status.volume_group_snapshot_handle if content.status else None
    handle = handle or content.metadata.annotations.get(GROUP_HANDLE)
    return [(content.spec.driver, handle)] if handle else []


def listed_handles(parent: VolumeGroupSnapshotContent) -> list[Handle]:
    """The handles of the snapshots that a pre-provisioned group content lists as its members."""
    existing = parent.spec.source.group_snapshot_handles
    return [(parent.spec.driver, handle) for handle in existing.volume_snapshot_handles] if existing else []


def existing_handle(content: VolumeSnapshotContent) -> list[Handle]:
    """The handle that a pre-provisioned content names, or none."""
    handle = content.spec.source.snapshot_handle
    return [(content.spec.driver, handle)] if handle else []


def group_named_by(snapshot: VolumeSnapshot) -> Key | None:
    """The group that the snapshot's status or owner names."""
    name = group_name(snapshot)
    return Key(snapshot.metadata.namespace, name) if name else None


def _volume_handle(volume: Volume) -> list[Handle]:
    return [(volume.spec.csi.driver, volume.spec.csi.volume_handle)] if volume.spec.csi else []


SNAPSHOTS_BY_GROUP = Index(VolumeSnapshot, group_named_by)
CONTENTS_BY_EXISTING_HANDLE = Index(VolumeSnapshotContent, existing_handle)
GROUP_CONTENTS_BY_HANDLE = Index(VolumeGroupSnapshotContent, group_handle)
GROUP_CONTENTS_BY_LISTED_HANDLE = Index(VolumeGroupSnapshotContent, listed_handles)
VOLUMES_BY_HANDLE = Index(Volume, _volume_handle)


def members_of(group: VolumeGroupSnapshot, cache: Cache) -> list[VolumeSnapshot]:
    """The cached snapshots that belong to the group."""
    named = cache[VolumeSnapshot].by(SNAPSHOTS_BY_GROUP, Key.of(group), namespace=group.metadata.namespace)
    return [each for each in named if is_member(each, group)]


def content_of(member: VolumeSnapshot, cache: Cache) -> VolumeSnapshotContent | None:
    """The cached content that a snapshot is bound to, if that points back."""
    name = content_name(member)
    content = cache[VolumeSnapshotContent].get(name) if name else None
    return content if content and points_back(content, member) else None


def source_of(handle: Handle, namespace: str, cache: Cache) -> tuple[Volume | None, Claim | None]:
    """The volume with this handle, and the claim of this namespace that is bound to it. Either may be gone."""
    volumes = sorted(cache[Volume].by(VOLUMES_BY_HANDLE, handle, skip_unreadable=True), key=Key.of)
    for volume in volumes:
        key = volume.claim_key
        claim = cache[Claim].get(key) if key and key.namespace == namespace else None
        if claim and claim.spec.volume_name == volume.metadata.name:
            return volume, claim
    return next(iter(volumes), None), None
