"""Pure rules on which group snapshots, group contents, members and claims belong together."""

from datetime import datetime

import msgspec

from informers import Selector
from snapctl import Index, Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.groups import (
    ClaimSelector,
    VolumeGroupSnapshot,
    VolumeGroupSnapshotClass,
    VolumeGroupSnapshotContent,
)
from snapctl_controllers.api.keys import GROUP_BEING_CREATED, GROUP_BEING_DELETED, IS_DEFAULT_GROUP_CLASS
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.binding import group_name, group_of


def _default_for(group_class: VolumeGroupSnapshotClass) -> str | None:
    return group_class.driver if group_class.metadata.annotations.get(IS_DEFAULT_GROUP_CLASS) == "true" else None


DEFAULT_GROUP_CLASSES_BY_DRIVER = Index(VolumeGroupSnapshotClass, _default_for)


def claim_selector(selector: ClaimSelector) -> Selector:
    """A group's selector, with its labels and its expressions. Raises ValueError if it is not valid."""
    return Selector.from_spec(msgspec.to_builtins(selector))


def selects(group: VolumeGroupSnapshot, claim: Claim) -> bool:
    """Whether the group has a valid selector that matches the claim's labels."""
    selector = group.spec.source.selector
    try:
        return selector is not None and claim_selector(selector).matches(claim.metadata.labels)
    except ValueError:
        return False


def is_member(snapshot: VolumeSnapshot, group: VolumeGroupSnapshot) -> bool:
    """Whether the snapshot belongs to this very group, and not to an earlier one of the same name.

    A pre-provisioned member has no owner until it is ready, and `--cascade=orphan` removes any member's. Such a
    snapshot counts if its status names the group, unless it is of the wrong kind or age to be this group's.
    """
    if snapshot.metadata.namespace != group.metadata.namespace:
        return False
    if owner := group_of(snapshot):
        return owner.uid == group.metadata.uid
    if group_name(snapshot) != group.metadata.name:
        return False
    began = group.metadata.creation_timestamp
    if snapshot.spec.source.volume_snapshot_content_name is None:
        return not _is_before(snapshot.metadata.creation_timestamp, began)
    return group.spec.source.selector is None and not _is_before(snapshot.metadata.deletion_timestamp, began)


def _is_before(first: datetime | None, second: datetime | None) -> bool:
    return first is not None and second is not None and first < second


def bound_content_name(group: VolumeGroupSnapshot) -> str | None:
    """The name of the content that the group's status says it is bound to, if any."""
    return (group.status.bound_volume_group_snapshot_content_name or None) if group.status else None


def group_content_name(group: VolumeGroupSnapshot) -> str:
    """The name that the group's content has or will have."""
    named = bound_content_name(group) or group.spec.source.volume_group_snapshot_content_name
    return named or f"groupsnapcontent-{group.metadata.uid}"


def group_key(content: VolumeGroupSnapshotContent) -> Key:
    """The namespace and name of the group that the content refers to."""
    reference = content.spec.volume_group_snapshot_ref
    return Key(reference.namespace or "", reference.name or "")


def is_content_of(content: VolumeGroupSnapshotContent, group: VolumeGroupSnapshot) -> bool:
    """Whether the content refers to this very group, by namespace, name and UID."""
    return content.spec.volume_group_snapshot_ref.uid == group.metadata.uid and group_key(content) == Key.of(group)


def reads_volumes(content: VolumeGroupSnapshotContent) -> bool:
    """Whether the driver may still read the content's volumes: it is not ready, and has not been given up."""
    annotations = content.metadata.annotations
    if content.ready or not content.spec.source.volume_handles:
        return False
    return GROUP_BEING_DELETED not in annotations or GROUP_BEING_CREATED in annotations


def is_taken_of(content: VolumeGroupSnapshotContent, volume: Volume | None) -> bool:
    """Whether the volume is one of those that the content is taken of."""
    csi = volume.spec.csi if volume else None
    handles = content.spec.source.volume_handles or ()
    return csi is not None and csi.driver == content.spec.driver and csi.volume_handle in handles
