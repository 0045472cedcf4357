"""Handling a request that has changed since its schedule was created.

Only the correction of a policy's name is applied. Any other change could delete snapshots, so it gets a warning.
"""

import msgspec

from snapctl import Context, ForbiddenError, MissingKindError, UnreadableError
from snapctl_controllers.api.keys import SCHEDULE_REQUEST, SCHEDULE_REQUEST_PREFIX
from snapctl_controllers.api.records import AppliedRequest
from snapctl_controllers.api.schedules import (
    DEFAULT_RETAIN,
    MAX_LISTED,
    MISSING_POLICY,
    NamespacedSchedulePolicy,
    Policy,
    SchedulePolicy,
    SnapshotScheduleSpec,
    SnapshotTemplate,
    SnapshotTemplateSpec,
    VolumeSnapshotSchedule,
)
from snapctl_controllers.pvc_watcher.requests import ScheduleRequest

_NOT_UPDATED = "ScheduleNotUpdated"


def spec_for(applied: AppliedRequest, claim_name: str) -> SnapshotScheduleSpec:
    """The spec of the schedule for a request."""
    return SnapshotScheduleSpec(
        schedule_policy_name=applied.policy,
        reclaim_policy=applied.reclaim_policy,
        template=SnapshotTemplate(spec=SnapshotTemplateSpec(persistent_volume_claim_name=claim_name)),
    )


def applied_request(schedule: VolumeSnapshotSchedule) -> AppliedRequest | None:
    """What we wrote to the schedule, or None if that is not known.

    A schedule without a record shows it in its spec, as long as a claim owns it and that spec is its first.
    """
    metadata, spec = schedule.metadata, schedule.spec
    try:
        return msgspec.json.decode(metadata.annotations.get(SCHEDULE_REQUEST, ""), type=AppliedRequest)
    except msgspec.DecodeError:
        if metadata.generation == 1 and any(each.kind == "PersistentVolumeClaim" for each in metadata.owner_references):
            return AppliedRequest(1, spec.schedule_policy_name, spec.reclaim_policy, {})
        return None


def may_lack_its_policy(schedule: VolumeSnapshotSchedule) -> bool:
    """Whether the schedule's status says that its policy is missing, or does not say yet."""
    reasons = [each.reason for each in (schedule.status.conditions if schedule.status else ()) if each.type == "Ready"]
    return reasons in ([], [MISSING_POLICY])


async def follow_request(schedule: VolumeSnapshotSchedule, name: str, request: ScheduleRequest, ctx: Context) -> None:
    """Correct the schedule's policy if it can be, and warn of each other change that has not reached it."""
    applied, spec, key = applied_request(schedule), schedule.spec, SCHEDULE_REQUEST_PREFIX + name
    is_news = request.policy != applied.policy if applied else may_lack_its_policy(schedule)
    differs = is_news and request.policy != spec.schedule_policy_name
    if differs and (obstacle := await _correct_policy(schedule, applied, request.policy, ctx)):
        _warn(schedule, f"{key} names policy {request.policy}", obstacle, "schedulePolicyName", request.policy, ctx)
    if applied is None:
        return
    if request.reclaim_policy not in (applied.reclaim_policy, spec.reclaim_policy.strip().capitalize()):
        change = f"{key} has reclaimPolicy {request.reclaim_policy}"
        _warn(
            schedule, change, "it decides whether snapshots are deleted", "reclaimPolicy", request.reclaim_policy, ctx
        )
    has = schedule.metadata.annotations
    names = {*request.annotations, *applied.annotations}
    if changed := [
        n for n in sorted(names) if request.annotations.get(n) not in (applied.annotations.get(n), has.get(n))
    ]:
        message = (
            f"{key} has other annotations ({', '.join(changed)}), but schedule {schedule.metadata.name} stays as it "
            f"is. To apply them: kubectl edit {_target(schedule)}"
        )
        ctx.warn(_NOT_UPDATED, message, lasting=True)


def warn_of_withdrawal(schedule: VolumeSnapshotSchedule, name: str, ctx: Context) -> None:
    """Warn that a schedule of ours goes on, although its request was turned off or removed."""
    if applied_request(schedule) and not schedule.spec.suspend:
        change = f"{SCHEDULE_REQUEST_PREFIX}{name} asks for no schedule any more"
        _warn(schedule, change, "deleting it may delete its snapshots", "suspend", True, ctx)


async def _correct_policy(
    schedule: VolumeSnapshotSchedule, applied: AppliedRequest | None, policy: str, ctx: Context
) -> str:
    """Give an unedited schedule whose policy does not exist the new one. Returns why not, or "" if it did."""
    if applied is None or schedule.spec != spec_for(applied, schedule.template.persistent_volume_claim_name):
        return "it may have been edited"
    try:
        if not may_lack_its_policy(schedule) or await _find_policy(applied.policy, ctx) is not None:
            return "a shorter policy would prune its history"
        if not _keeps_every_run(await _find_policy(policy, ctx), schedule):
            return "that policy may prune its history"
        record = msgspec.json.encode(msgspec.structs.replace(applied, policy=policy)).decode()
        patch = {"metadata": {"annotations": {SCHEDULE_REQUEST: record}}, "spec": {"schedulePolicyName": policy}}
        await ctx.client.patch(schedule, patch, guard=True)
    except UnreadableError:
        return "one of the two policies cannot be read"
    except ForbiddenError:
        return "pvc-watcher needs the rights to patch volumesnapshotschedules, and to get both kinds of policy"
    ctx.event(
        "ScheduleUpdated",
        f"VolumeSnapshotSchedule {schedule.metadata.name} now has policy {policy}, as {applied.policy} does not exist",
    )
    return ""


async def _find_policy(name: str, ctx: Context) -> Policy | None:
    """Read the policy of this name from the API server, preferring the namespace's own."""
    try:
        own = await ctx.client.find(NamespacedSchedulePolicy, name)
        shared = None if own else await ctx.client.find(SchedulePolicy, name)
    except MissingKindError:
        return None
    return (found.policy or Policy()) if (found := own or shared) else None


def _keeps_every_run(policy: Policy | None, schedule: VolumeSnapshotSchedule) -> bool:
    """Whether the policy is known to have room for the runs that the schedule made while its own policy existed."""
    for type, items in (schedule.status.items if schedule.status else {}).items():
        if items and policy is None:
            return False
        section = getattr(policy, type.lower()) if policy and type in DEFAULT_RETAIN else None
        if section and (len(items) >= MAX_LISTED or len(items) > (section.retain or DEFAULT_RETAIN[type])):
            return False
    return True


def _warn(schedule: VolumeSnapshotSchedule, change: str, why: str, field: str, value: object, ctx: Context) -> None:
    """Warn that a change has not reached the schedule, and give the command that sets `field` of its spec."""
    patch = msgspec.json.encode({"spec": {field: value}}).decode()
    message = (
        f"{change}, but schedule {schedule.metadata.name} stays as it is, since {why}. "
        f"To apply it: kubectl patch {_target(schedule)} --type=merge -p '{patch}'"
    )
    ctx.warn(_NOT_UPDATED, message, lasting=True)


def _target(schedule: VolumeSnapshotSchedule) -> str:
    return f"volumesnapshotschedule {schedule.metadata.name} -n {schedule.metadata.namespace}"
