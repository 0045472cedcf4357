"""Running the pre rule and the post rule around one scheduled snapshot.

The post rule is recorded on the schedule before the pre rule runs, so that it still runs after a crash.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

import msgspec
from msgspec.structs import replace

from snapctl import ApiError, Context, NotFoundError, ObjectMeta
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import POST_RULE, RULE_FAILURE, UNDER_RULE
from snapctl_controllers.api.records import PendingPostRule, UnderRule
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.common.binding import was_taken
from snapctl_controllers.rules.background import end_background, started_in_background, waiting_in_background
from snapctl_controllers.rules.execution import MissingRuleError, RuleError
from snapctl_controllers.rules.runner import run_rule

POST_ATTEMPTS = 10
POST_RETRY_DELAY = timedelta(seconds=30)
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


def pending_post_rule(schedule: VolumeSnapshotSchedule) -> PendingPostRule | None:
    """The post rule that the schedule still has to run, if any.

    If its annotation cannot be parsed, this falls back to `spec.postExecRule`.
    """
    metadata = schedule.metadata
    if POST_RULE not in metadata.annotations and POST_RULE not in metadata.finalizers:
        return None
    try:
        pending = msgspec.json.decode(metadata.annotations.get(POST_RULE, ""), type=PendingPostRule)
        if pending.retry_at is None or pending.retry_at.tzinfo:
            return pending
    except msgspec.DecodeError:
        pass
    # Running a post rule once too often does less harm than leaving an application frozen.
    return PendingPostRule(1, "", schedule.spec.post_exec_rule)


async def run_pre_rule(
    schedule: VolumeSnapshotSchedule, run: str, deadline: datetime, ctx: Context
) -> Mapping[str, str]:
    """Record the pending post rule, run the pre rule, and return the annotations for the snapshot.

    Whether or not it succeeds, `finish_rules` must be called afterwards.
    """
    metadata, spec = schedule.metadata, schedule.spec
    await _store(schedule, PendingPostRule(1, run, spec.post_exec_rule), ctx)
    if spec.pre_exec_rule:
        await run_rule(spec.pre_exec_rule, metadata.namespace, [metadata.namespace], ctx, owner_uid=metadata.uid)
    return {UNDER_RULE: _json(UnderRule(1, deadline, started_in_background(metadata.uid)))}


async def finish_rules(schedule: VolumeSnapshotSchedule, ctx: Context, *, enabled: bool) -> bool:
    """End the background commands and run the pending post rule, once the snapshot is cut or has failed.

    Returns whether it wrote to the schedule. While it has to wait, it asks for a later pass.
    """
    if pending_post_rule(schedule) is None:
        return False
    schedule = await _live(schedule, ctx)  # the cache may still show a post rule that has run
    metadata, pending = schedule.metadata, pending_post_rule(schedule)
    if pending is None:
        return False
    if pending.retry_at and pending.retry_at > ctx.now():
        ctx.requeue_after(pending.retry_at - ctx.now())
        return False
    snapshot = await ctx.client.find(VolumeSnapshot, pending.run) if pending.run else None
    if snapshot is not None and UNDER_RULE in snapshot.metadata.annotations:
        verdict = _judge(snapshot, metadata, ctx.now())
        if verdict.cut is _Cut.NOT_YET:
            ctx.requeue_after(verdict.time_left)
            return False
        annotations = {UNDER_RULE: None, RULE_FAILURE: verdict.failure}
        try:
            await ctx.client.patch(snapshot, {"metadata": {"annotations": annotations}})
        except ApiError as error:  # the run will time out; the application must not wait for that
            ctx.warn("Error", f"cannot record that the rules of run {pending.run} are over: {error}")
    await end_background(metadata.uid)
    await _store(schedule, await _run_post_rule(pending, metadata, ctx, enabled), ctx)
    return True


def _judge(snapshot: VolumeSnapshot, schedule: ObjectMeta, now: datetime) -> _Verdict:
    """Decide whether the snapshot was cut while its pre rule was in force."""
    try:
        under = msgspec.json.decode(snapshot.metadata.annotations[UNDER_RULE], type=UnderRule)
        remaining = under.deadline - now
    except (msgspec.DecodeError, TypeError):
        return _Verdict(_Cut.FAILED, f"its annotation {UNDER_RULE} cannot be read")
    status = snapshot.status
    if waiting_in_background(schedule.uid) < under.background:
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


async def _run_post_rule(
    pending: PendingPostRule, schedule: ObjectMeta, ctx: Context, enabled: bool
) -> PendingPostRule | None:
    """Run the post rule. Returns the record to keep for a retry, or None if it succeeded or we gave up."""
    if not pending.rule:
        return None
    try:
        if not enabled:
            raise RuleError(DISABLED)
        await run_rule(pending.rule, schedule.namespace, [schedule.namespace], ctx, owner_uid=schedule.uid, post=True)
    except RuleError as error:
        # A Rule that was deleted along with the schedule or its namespace will not come back.
        permanent = schedule.deletion_timestamp and isinstance(error, MissingRuleError)
        if pending.failures + 1 < POST_ATTEMPTS and not permanent:
            return replace(
                pending, failures=pending.failures + 1, error=str(error), retry_at=ctx.now() + POST_RETRY_DELAY
            )
        message = f"gave up on the post rule of run {pending.run}, so release the application yourself: {error}"
        ctx.log.error(message)
        ctx.warn("PostRuleAbandoned", message)
    return None


async def _store(schedule: VolumeSnapshotSchedule, pending: PendingPostRule | None, ctx: Context) -> None:
    """Write the pending post rule and its finalizer to the schedule, or remove both.

    It reads the schedule afresh: rules take long, and an edit meanwhile must not make one run twice.
    """
    live = await _live(schedule, ctx)
    finalizers = [name for name in live.metadata.finalizers if name != POST_RULE] + ([POST_RULE] if pending else [])
    changes = {"annotations": {POST_RULE: pending and _json(pending)}, "finalizers": finalizers}
    await ctx.client.patch(live, {"metadata": changes}, guard=True)


async def _live(schedule: VolumeSnapshotSchedule, ctx: Context) -> VolumeSnapshotSchedule:
    """Read the schedule live. Raises `NotFoundError` if another has taken its name."""
    live = await ctx.client.get(VolumeSnapshotSchedule, schedule.metadata.name)
    if live.metadata.uid != schedule.metadata.uid:
        raise NotFoundError(f"schedule {schedule.metadata.name} has been replaced", 404)
    return live


def _json(value: msgspec.Struct) -> str:
    return msgspec.json.encode(value).decode()
