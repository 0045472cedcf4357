"""The cache indexes that several reconcilers share."""

from snapctl import Index, Key
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.keys import IS_DEFAULT_CLASS
from snapctl_controllers.api.storage import Claim


def _pending_restore(claim: Claim) -> Key | None:
    return claim.restores_from if claim.phase == "Pending" else None


def _default_for(snapshot_class: VolumeSnapshotClass) -> str | None:
    return snapshot_class.driver if snapshot_class.metadata.annotations.get(IS_DEFAULT_CLASS) == "true" else None


PENDING_CLAIMS_BY_SNAPSHOT = Index(Claim, _pending_restore)
RESTORING_CLAIMS_BY_NAMESPACE = Index(
    Claim, lambda claim: claim.metadata.namespace if _pending_restore(claim) else None
)
CLAIMS_BY_CLASS = Index(Claim, lambda claim: claim.class_name or None)
DEFAULT_CLASSES_BY_DRIVER = Index(VolumeSnapshotClass, _default_for)
