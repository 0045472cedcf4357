"""The runs of a VolumeSnapshotSchedule."""

from collections.abc import Mapping

from msgspec.structs import replace

from snapctl import Context, ObjectMeta
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from snapctl_controllers.api.backups import STORK
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.class_choice import ClassChooser, ClassPending
from snapctl_controllers.schedule.history import Outcome
from snapctl_controllers.schedule.job import Job, Obstacle


class SnapshotJob(Job[VolumeSnapshotSchedule, VolumeSnapshot]):
    default_reclaim_policy = "Delete"
    statuses = {
        Outcome.PENDING: "Pending",
        Outcome.SUCCEEDED: "Ready",
        Outcome.FAILED: "Error",
        Outcome.PARTIAL: "Error",
    }
    name_annotation = f"{STORK}/snapshotScheduleName"
    type_annotation = f"{STORK}/snapshotSchedulePolicyType"

    def __init__(self) -> None:
        super().__init__(VolumeSnapshot)
        self._classes = ClassChooser()

    def check(self, schedule: VolumeSnapshotSchedule, ctx: Context) -> None:
        for field, value in (
            ("spec.preExecRule", schedule.spec.pre_exec_rule),
            ("spec.postExecRule", schedule.spec.post_exec_rule),
            ("spec.template.spec.snapshotDataName", schedule.template.snapshot_data_name),
        ):
            if value:
                raise Obstacle("Unsupported", f"{field} is not supported, so nothing runs; remove it")
        if not schedule.template.persistent_volume_claim_name:
            raise Obstacle("InvalidSpec", "spec.template.spec.persistentVolumeClaimName is missing; name a claim")
        _bound_claim(schedule, ctx)

    async def start(
        self, schedule: VolumeSnapshotSchedule, metadata: ObjectMeta, options: Mapping[str, str], ctx: Context
    ) -> None:
        claim = _bound_claim(schedule, ctx)
        try:
            class_name = schedule.template.volume_snapshot_class_name or self._classes.choose(claim, ctx)
        except ClassPending as pending:
            raise Obstacle("WaitingForClass", str(pending)) from None
        metadata = replace(
            metadata,
            labels={**metadata.labels, f"{STORK}/snapshotName": metadata.name},
            annotations={**options, **metadata.annotations},
        )
        source = SnapshotSource(persistent_volume_claim_name=claim.metadata.name)
        await ctx.client.create(
            VolumeSnapshot(metadata=metadata, spec=SnapshotSpec(source=source, volume_snapshot_class_name=class_name))
        )

    def observe(self, run: VolumeSnapshot) -> tuple[Outcome, str]:
        if run.ready:
            return Outcome.SUCCEEDED, ""
        if run.status is None or run.status.error is None:
            return Outcome.PENDING, ""
        outcome = Outcome.PARTIAL if run.status.creation_time else Outcome.FAILED
        return outcome, run.status.error.message or "the driver gave no reason"


def _bound_claim(schedule: VolumeSnapshotSchedule, ctx: Context) -> Claim:
    name = schedule.template.persistent_volume_claim_name
    claim = ctx.cache[Claim].get(name)
    if claim is None or claim.phase != "Bound" or claim.metadata.deletion_timestamp:
        state = "does not exist" if claim is None else "is not bound" if claim.phase != "Bound" else "is being deleted"
        raise Obstacle(
            "WaitingForClaim", f"claim {name} {state}; runs go ahead once there is a bound claim of that name"
        )
    return claim
