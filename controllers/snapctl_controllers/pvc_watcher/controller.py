"""Declares the `pvc-watcher` controller: what it watches, and which rights it needs."""

from snapctl import Controller, Key, Permission, Watch
from snapctl_controllers.api.schedules import NamespacedSchedulePolicy, SchedulePolicy, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.indexes import CLAIMS_BY_CLASS
from snapctl_controllers.pvc_watcher.changes import may_lack_its_policy
from snapctl_controllers.pvc_watcher.reconciler import PvcWatcher


def _relevant(schedule: VolumeSnapshotSchedule | None) -> object:
    """The parts of a schedule that its claim's pass depends on. Only a change in them wakes the claim."""
    return schedule and (
        schedule.spec,
        schedule.metadata.owner_references,
        schedule.metadata.annotations,
        may_lack_its_policy(schedule),
    )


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
                when=lambda old, new: _relevant(old) != _relevant(new),
            ),
        ],
        indexes=[CLAIMS_BY_CLASS],
        permissions=[
            Permission(Claim, ["patch"]),
            Permission(VolumeSnapshotSchedule, ["create", "patch"]),
            Permission(SchedulePolicy, ["get"]),
            Permission(NamespacedSchedulePolicy, ["get"]),
        ],
        event_source="stork",
    )
