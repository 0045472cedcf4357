"""Which StorageClasses get a VolumeSnapshotClass from class-sync."""

from collections.abc import Sequence
from dataclasses import dataclass

from snapctl import Cache
from snapctl_controllers.api.keys import CLASS_SYNC_ENABLED
from snapctl_controllers.api.storage import CSIDriver, StorageClass
from snapctl_controllers.common.parsing import is_off


def has_opted_out(storage_class: StorageClass) -> bool:
    """Whether the StorageClass's annotation turns class-sync off for it."""
    return is_off(storage_class.metadata.annotations.get(CLASS_SYNC_ENABLED, ""))


@dataclass(frozen=True)
class Eligibility:
    """Decides which StorageClasses get a VolumeSnapshotClass, given the names of the drivers that run in process."""

    in_process_drivers: Sequence[str]

    def gets_a_class(self, storage_class: StorageClass, cache: Cache) -> bool:
        """Whether the StorageClass has a known driver, has not opted out, and is not being deleted."""
        driver = storage_class.provisioner
        known = driver in self.in_process_drivers or cache[CSIDriver].get(driver) is not None
        return known and not has_opted_out(storage_class) and storage_class.metadata.deletion_timestamp is None
