"""Creating and observing the runs of a VolumeSnapshotSchedule."""

from collections.abc import Iterable, Mapping
from datetime import datetime

import msgspec
from msgspec.structs import replace

from informers import UnreadableError
from snapctl import Context, ObjectMeta
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot, VolumeSnapshotClass
from snapctl_controllers.api.backups import STORK
from snapctl_controllers.api.keys import RULE_FAILURE, RUN_CLAIM, UNDER_RULE
from snapctl_controllers.api.records import RunClaim
from snapctl_controllers.api.rules import Rule
from snapctl_controllers.api.schedules import WAITING_FOR_CLAIM, WAITING_FOR_RULE, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import was_taken
from snapctl_controllers.common.class_choice import ClassChooser
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.drivers.plugin import installed_eligibility
from snapctl_controllers.rules import RuleError, check_rule
from snapctl_controllers.schedule import snapshot_class, snapshot_rules
from snapctl_controllers.schedule.contents import ClaimId, Contents, Worth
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
        _require_bound(schedule, ctx.cache[Claim].get(schedule.template.persistent_volume_claim_name))

    def foreseen_failure(
        self, schedule: VolumeSnapshotSchedule, options: Mapping[str, str], ctx: Context
    ) -> Blocked | None:
        name = snapshot_class.named_class(schedule, options)
        if name and ctx.cache[VolumeSnapshotClass].get(name) is None:
            return Blocked(
                "MissingClass", f"there is no VolumeSnapshotClass {name[:253]!r}; create it, or name another"
            )
        return None

    def ignored_settings(
        self, schedule: VolumeSnapshotSchedule, options: Mapping[str, str], ctx: Context
    ) -> Iterable[str]:
        return snapshot_class.ignored_settings(schedule, options, ctx.cache)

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
        self._class_name(schedule, options, ctx)  # raises now, so that nothing is frozen while we wait for a class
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
        class_name = self._class_name(schedule, options, ctx)
        # Read live: the snapshot of a claim that was just re-created must not pass for the old claim's last one.
        claim = _require_bound(schedule, await ctx.client.find(Claim, schedule.template.persistent_volume_claim_name))
        taken_of = msgspec.json.encode(RunClaim(1, claim.metadata.uid, claim.spec.volume_name)).decode()
        metadata = replace(
            metadata,
            labels={**metadata.labels, f"{STORK}/snapshotName": metadata.name},
            annotations={**options, **metadata.annotations, RUN_CLAIM: taken_of},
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

    def contents(self, run: VolumeSnapshot, ctx: Context) -> Contents:
        try:
            taken_of = msgspec.json.decode(run.metadata.annotations.get(RUN_CLAIM, ""), type=RunClaim)
        except msgspec.DecodeError:
            taken_of = RunClaim(1, "", "")
        claim = ClaimId.of(run.metadata.namespace, run.spec.source.persistent_volume_claim_name or "", taken_of.uid)
        return Contents(Worth.VOLUMES, {claim: taken_of.volume}, flawed=self.observe(run)[0] is Outcome.PARTIAL)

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

    def _class_name(self, schedule: VolumeSnapshotSchedule, options: Mapping[str, str], ctx: Context) -> str | None:
        """The snapshot class to use, or None for the default. Raises `Blocked` if it has to wait for one."""
        claim = _require_bound(schedule, ctx.cache[Claim].get(schedule.template.persistent_volume_claim_name))
        return snapshot_class.named_class(schedule, options) or self._classes.choose(claim, ctx)


def _require_bound(schedule: VolumeSnapshotSchedule, claim: Claim | None) -> Claim:
    """Return the schedule's claim. Raises `Blocked` unless it is bound and not being deleted."""
    name = schedule.template.persistent_volume_claim_name
    if claim is None or claim.phase != "Bound" or claim.metadata.deletion_timestamp:
        state = "does not exist" if claim is None else "is not bound" if claim.phase != "Bound" else "is being deleted"
        raise Blocked(
            WAITING_FOR_CLAIM, f"claim {name} {state}; runs go ahead once there is a bound claim of that name"
        )
    return claim
