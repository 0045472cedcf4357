"""Telling which restore made an object."""

from snapctl import Resource
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.common.kinds import Manifest


def is_restored_by(obj: Resource | Manifest, restore_uid: str) -> bool:
    """Whether the restore of this UID created, replaced or took over the object, perhaps in an earlier pass."""
    annotations = obj.metadata.annotations if isinstance(obj, Resource) else obj["metadata"].get("annotations", {})
    return bool(annotations.get(RESTORED_BY) == restore_uid)
