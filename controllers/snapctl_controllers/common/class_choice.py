"""Choosing the VolumeSnapshotClass for a claim, when none is named."""

from datetime import datetime, timedelta

from snapctl import Context
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.schedules import WAITING_FOR_CLASS
from snapctl_controllers.api.storage import Claim, CSIDriver, StorageClass
from snapctl_controllers.common.eligibility import Eligibility
from snapctl_controllers.common.errors import Blocked

READS = (StorageClass, CSIDriver, VolumeSnapshotClass)
# How long to wait for class-sync, which may not be running at all.
CLASS_SYNC_TIMEOUT = timedelta(seconds=60)


def can_snapshot(driver: str, storage_class: StorageClass | None, eligibility: Eligibility) -> bool:
    """Whether the VolumeSnapshotClass of the same name, whose driver is given, can snapshot this StorageClass's
    volumes.

    A driver that runs in process may also serve the volumes of another provisioner.
    """
    return storage_class is None or driver in (storage_class.provisioner, *eligibility.in_process_drivers)


class ClassChooser:
    """Chooses the snapshot class for a claim, waiting a while for class-sync to create it.

    The controller that uses it must list `READS` among the kinds that it caches.
    """

    def __init__(self, eligibility: Eligibility) -> None:
        self._eligibility = eligibility
        self._missed_since: dict[str, datetime] = {}

    def choose(self, claim: Claim, ctx: Context) -> str | None:
        """Return the class named like the claim's StorageClass, or None to use the driver's default class.

        If class-sync is about to create that class, it raises `Blocked` and asks for a pass at the end of the wait.
        """
        name = claim.class_name
        storage_class, same_name = ctx.cache[StorageClass].get(name), ctx.cache[VolumeSnapshotClass].get(name)
        if same_name is not None:
            self._missed_since.pop(name, None)
            return name if can_snapshot(same_name.driver, storage_class, self._eligibility) else None
        if storage_class is not None and self._eligibility.gets_a_class(storage_class, ctx.cache):
            now = ctx.now()
            self._missed_since[name] = min(self._missed_since.get(name, now), now)  # the clock may have been set back
            left = self._missed_since[name] + CLASS_SYNC_TIMEOUT - now
            if left > timedelta(0):
                ctx.requeue_after(left)
                raise Blocked(WAITING_FOR_CLASS, f"waiting for class-sync to make VolumeSnapshotClass {name}")
        return None
