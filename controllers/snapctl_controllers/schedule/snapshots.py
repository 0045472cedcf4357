"""Creating and observing the runs of a VolumeSnapshotSchedule."""

from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from informers import UnreadableError
from snapctl import Context, ObjectMeta
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from snapctl_controllers.api.backups import STORK
from snapctl_controllers.api.keys import RULE_FAILURE, UNDER_RULE
from snapctl_controllers.api.rules import Rule
from snapctl_controllers.api.schedules import WAITING_FOR_CLAIM, WAITING_FOR_RULE, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import was_taken
from snapctl_controllers.common.class_choice import ClassChooser
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.drivers.plugin import installed_eligibility
from snapctl_controllers.rules import RuleError, check_rule
from snapctl_controllers.schedule import snapshot_rules
from snapctl_controllers.schedule.run_handler import FailedStart, RunHandler
from snapctl_controllers.schedule.runs import Outcome


class SnapshotRunHandler(RunHandler[VolumeSnapshotSchedule, VolumeSnapshot]):
    """The `RunHandler` whose runs are VolumeSnapshots, with the schedule's rules around each."""

    default_reclaim_policy = "Delete"
    statuses = {
        Outcome.PENDING: "Pending",
        Outcome.SUCCEEDED: "Ready",
        Outcome.FAILED: "Error",
        Outcome.PARTIAL: "Error",
    }
    name_annotation = f"{STORK}/snapshotScheduleName"
    type_annotation = f"{STORK}/snapshotSchedulePolicyType"

    def __init__(self, *, rules_enabled: bool) -> None:
        super().__init__(VolumeSnapshot)
        self._classes = ClassChooser(installed_eligibility())
        self._rules_enabled = rules_enabled

    def check(self, schedule: VolumeSnapshotSchedule, ctx: Context) -> None:
        if (pending := snapshot_rules.pending_post_rule(schedule)) and pending.error:
            raise Blocked("PostRuleFailed", f"the post rule will be tried again: {pending.error}")
        if schedule.template.snapshot_data_name:
            raise Blocked(
                "Unsupported", "spec.template.spec.snapshotDataName is not supported, so nothing runs; remove it"
            )
        self._check_rule("spec.preExecRule", schedule.spec.pre_exec_rule, ctx, post=False)
        self._check_rule("spec.postExecRule", schedule.spec.post_exec_rule, ctx, post=True)
        if not schedule.template.persistent_volume_claim_name:
            raise Blocked("InvalidSpec", "spec.template.spec.persistentVolumeClaimName is missing; name a claim")
        _bound_claim(schedule, ctx)

    async def launch(
        self,
        schedule: VolumeSnapshotSchedule,
        metadata: ObjectMeta,
        options: Mapping[str, str],
        deadline: datetime,
        ctx: Context,
    ) -> None:
        """Run the pre rule, if there is one, and create the snapshot. If either fails, run the post rule at once."""
        if snapshot_rules.pending_post_rule(schedule):
            raise Blocked(WAITING_FOR_RULE, "the post rule of the last run comes first")
        if not (schedule.spec.pre_exec_rule or schedule.spec.post_exec_rule):
            await self.start(schedule, metadata, options, ctx)
            return
        self._class_name(schedule, ctx)  # raises now, so that nothing is frozen while we wait for a class
        if await ctx.client.find(VolumeSnapshot, metadata.name):
            return
        try:
            annotations = await snapshot_rules.run_pre_rule(schedule, metadata.name, deadline, ctx)
            await self.start(
                schedule, replace(metadata, annotations={**metadata.annotations, **annotations}), options, ctx
            )
        except Exception as error:
            # Run the post rule now: the next pass may be a long backoff away.
            live = await ctx.client.get(VolumeSnapshotSchedule, schedule.metadata.name)
            await self.finish_rules(live, ctx)
            if isinstance(error, RuleError):
                raise FailedStart(str(error)) from None
            raise

    async def finish_rules(self, schedule: VolumeSnapshotSchedule, ctx: Context) -> bool:
        return await snapshot_rules.finish_rules(schedule, ctx, enabled=self._rules_enabled)

    async def start(
        self, schedule: VolumeSnapshotSchedule, metadata: ObjectMeta, options: Mapping[str, str], ctx: Context
    ) -> None:
        class_name = self._class_name(schedule, ctx)
        metadata = replace(
            metadata,
            labels={**metadata.labels, f"{STORK}/snapshotName": metadata.name},
            annotations={**options, **metadata.annotations},
        )
        source = SnapshotSource(persistent_volume_claim_name=schedule.template.persistent_volume_claim_name)
        await ctx.client.create(
            VolumeSnapshot(metadata=metadata, spec=SnapshotSpec(source=source, volume_snapshot_class_name=class_name))
        )

    def observe(self, run: VolumeSnapshot) -> tuple[Outcome, str]:
        """The snapshot's outcome so far. One that has data, but an error or a failed rule, is PARTIAL."""
        if failure := run.metadata.annotations.get(RULE_FAILURE):
            return Outcome.PARTIAL if was_taken(run) else Outcome.FAILED, failure
        if UNDER_RULE in run.metadata.annotations:
            return Outcome.PENDING, ""
        if run.ready:
            return Outcome.SUCCEEDED, ""
        if run.status is None or run.status.error is None:
            return Outcome.PENDING, ""
        outcome = Outcome.PARTIAL if run.status.creation_time else Outcome.FAILED
        return outcome, run.status.error.message or "the driver gave no reason"

    def _check_rule(self, field: str, name: str, ctx: Context, *, post: bool) -> None:
        """Raise `Blocked` if the named Rule is missing or invalid, or rules are turned off."""
        if not name:
            return
        if not self._rules_enabled:
            raise Blocked("Unsupported", f"{field} is set, so nothing runs while {snapshot_rules.DISABLED}")
        try:
            rule = ctx.cache[Rule].get(name)
            if rule is None:
                raise RuleError(f"there is no Rule {name[:253]!r} in this namespace; create it")
            check_rule(rule, post=post)
        except (RuleError, UnreadableError) as error:
            raise Blocked("InvalidRule", f"{field}: {error}") from None

    def _class_name(self, schedule: VolumeSnapshotSchedule, ctx: Context) -> str | None:
        """The snapshot class to use, or None for the default. Raises `Blocked` if it has to wait for one."""
        claim = _bound_claim(schedule, ctx)
        return schedule.template.volume_snapshot_class_name or self._classes.choose(claim, ctx)


def _bound_claim(schedule: VolumeSnapshotSchedule, ctx: Context) -> Claim:
    """The schedule's claim. Raises `Blocked` unless it is bound and not being deleted."""
    name = schedule.template.persistent_volume_claim_name
    claim = ctx.cache[Claim].get(name)
    if claim is None or claim.phase != "Bound" or claim.metadata.deletion_timestamp:
        state = "does not exist" if claim is None else "is not bound" if claim.phase != "Bound" else "is being deleted"
        raise Blocked(
            WAITING_FOR_CLAIM, f"claim {name} {state}; runs go ahead once there is a bound claim of that name"
        )
    return claim
