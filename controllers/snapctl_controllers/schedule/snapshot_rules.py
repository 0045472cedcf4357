"""Deciding when the post rule of a scheduled snapshot is due, and whether the snapshot was cut under its pre rule.

`rules.engine` runs both rules. A finalizer keeps the schedule until its post rule has run.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

import msgspec

from snapctl import ApiError, Context, ObjectMeta
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import POST_RULE, RULE_FAILURE, UNDER_RULE
from snapctl_controllers.api.records import PendingPostRule, PostRuleRecord, UnderRule
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.common.binding import was_taken
from snapctl_controllers.common.names import is_object_name
from snapctl_controllers.rules import engine, record
from snapctl_controllers.schedule.run_metadata import record_of
from snapctl_controllers.schedule.runs import is_future

DISABLED = "rules are off; start the controller with --enable-rules, and grant the rights that it then asks for"


class _Cut(Enum):
    """Whether a snapshot was cut while its pre rule was in force."""

    NOT_YET = auto()
    UNDER_RULE = auto()
    FAILED = auto()


@dataclass(frozen=True)
class _Verdict:
    """How a snapshot under a rule stands, with the reason if it failed and the time left if it is not cut yet."""

    cut: _Cut
    failure: str | None = None
    time_left: timedelta = timedelta(0)


def pending_post_rule(schedule: VolumeSnapshotSchedule) -> PostRuleRecord | None:
    """The post rule that the schedule still has to run, if any.

    If its annotation cannot be used, this falls back to `spec.postExecRule`.
    """
    metadata = schedule.metadata
    if POST_RULE not in metadata.annotations and POST_RULE not in metadata.finalizers:
        return None
    if stored := record.read(metadata):
        return stored
    try:
        old = msgspec.json.decode(metadata.annotations.get(POST_RULE, ""), type=PendingPostRule)
    except msgspec.DecodeError:
        # Running a post rule once too often does less harm than leaving an application frozen.
        old = PendingPostRule(1, "", schedule.spec.post_exec_rule)
    return PostRuleRecord(
        version=2,
        owner=metadata.uid,
        run=old.run,
        rule=old.rule,
        failures=old.failures,
        error=old.error,
        retry_at=old.retry_at,
    )


async def run_pre_rule(
    schedule: VolumeSnapshotSchedule, run: str, deadline: datetime, ctx: Context
) -> Mapping[str, str]:
    """Record the pending post rule, run the pre rule, and return the annotations for the snapshot.

    Whether or not it succeeds, `finish_rules` must be called afterwards.
    """
    spec, home = schedule.spec, schedule.metadata.namespace
    pre_rule, post_rule = await engine.read_rules(spec.pre_exec_rule, spec.post_exec_rule, ctx)
    pending = await engine.new_record(schedule, post_rule, [home], ctx, run=run)
    await record.write(await record.live(schedule, ctx), pending, ctx, finalizer=True)
    background = await engine.run_pre_rule(pre_rule, pending, ctx)
    return {UNDER_RULE: msgspec.json.encode(UnderRule(1, deadline, background)).decode()}


async def finish_rules(schedule: VolumeSnapshotSchedule, ctx: Context, *, enabled: bool) -> bool:
    """End the background commands and run the pending post rule, once the snapshot is cut or has failed.

    Returns whether it wrote to the schedule. While it has to wait, it asks for a later pass.
    """
    if pending_post_rule(schedule) is None:
        return False
    schedule = await record.live(schedule, ctx)  # the cache may still show a post rule that has run
    pending = pending_post_rule(schedule)
    if pending is None or engine.waits_for_retry(pending, ctx):
        return False
    snapshot = await ctx.client.find(VolumeSnapshot, pending.run) if is_object_name(pending.run) else None
    if snapshot is not None and UNDER_RULE in snapshot.metadata.annotations:
        verdict = await _judge(snapshot, schedule.metadata, ctx.now())
        if verdict.cut is _Cut.NOT_YET:
            ctx.requeue_after(verdict.time_left)
            return False
        annotations = {UNDER_RULE: None, RULE_FAILURE: verdict.failure}
        try:
            await ctx.client.patch(snapshot, {"metadata": {"annotations": annotations}})
        except ApiError as error:  # the run will time out; the application must not wait for that
            ctx.warn("Error", f"cannot record that the rules of run {pending.run} are over: {error}")
    outcome = await engine.run_post_rule(schedule, pending, ctx, trusted=False, refusal="" if enabled else DISABLED)
    await record.write(await record.live(schedule, ctx), outcome.retry, ctx)
    return True


async def _judge(snapshot: VolumeSnapshot, schedule: ObjectMeta, now: datetime) -> _Verdict:
    """Decide whether the snapshot was cut while its pre rule was in force."""
    try:
        under = msgspec.json.decode(snapshot.metadata.annotations[UNDER_RULE], type=UnderRule)
        remaining = _true_deadline(under.deadline, snapshot.metadata, schedule, now) - now
    except (msgspec.DecodeError, TypeError):
        return _Verdict(_Cut.FAILED, f"its annotation {UNDER_RULE} cannot be read")
    status = snapshot.status
    if await engine.has_lost_background(schedule.uid, under.background):
        failure = "a background command of its pre rule ended early, or the controller was restarted"
    elif was_taken(snapshot):
        return _Verdict(_Cut.UNDER_RULE)
    elif status and status.error:
        failure = f"its rules ended before it was cut: {status.error.message or 'the driver gave no reason'}"[:500]
    elif schedule.deletion_timestamp or snapshot.metadata.deletion_timestamp:
        failure = "it or its schedule was deleted before it was cut"
    elif remaining <= timedelta(0):
        failure = "it was not cut in time; see snapctl why, or raise spec.timeout"
    else:
        return _Verdict(_Cut.NOT_YET, time_left=remaining)
    return _Verdict(_Cut.FAILED, failure)


def _true_deadline(deadline: datetime, snapshot: ObjectMeta, schedule: ObjectMeta, now: datetime) -> datetime:
    """The deadline for a snapshot's cut. If a clock that was ahead set it, the time counts from its creation."""
    run, created = record_of(snapshot, schedule), snapshot.creation_timestamp
    if run is None or not is_future(run.started, now):
        return deadline
    return now if created is None or is_future(created, now) else created + (deadline - run.started)
