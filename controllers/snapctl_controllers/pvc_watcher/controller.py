"""Declares the `pvc-watcher` controller: what it watches, and which rights it needs."""

from snapctl import Controller, Key, Permission, Watch
from snapctl_controllers.api.schedules import (
    VolumeSnapshotSchedule,
)
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.indexes import CLAIMS_BY_CLASS
from snapctl_controllers.pvc_watcher.reconciler import PvcWatcher


def pvc_watcher_controller() -> Controller[Claim]:
    """The controller that reconciles claims, woken also by their StorageClass and their schedules."""
    return Controller(
        Claim,
        PvcWatcher().reconcile,
        name="pvc-watcher",
        watches=[
            Watch(StorageClass, lambda each, cache: cache[Claim].keys_by(CLAIMS_BY_CLASS, each.metadata.name)),
            Watch(
                VolumeSnapshotSchedule,
                lambda schedule, _: Key(schedule.metadata.namespace, schedule.template.persistent_volume_claim_name),
                when=lambda old, new: (
                    not (old and new) or old.metadata.owner_references != new.metadata.owner_references
                ),
            ),
        ],
        indexes=[CLAIMS_BY_CLASS],
        permissions=[Permission(Claim, ["patch"]), Permission(VolumeSnapshotSchedule, ["create"])],
        event_source="stork",
    )
