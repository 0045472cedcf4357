"""Creating a schedule for each of a claim's requests, once."""

import msgspec

from snapctl import ApiError, Context, ObjectMeta, owner_reference
from snapctl_controllers.api.keys import (
    SCHEDULE_REQUEST,
    SCHEDULE_REQUEST_PREFIX,
    SCHEDULES_CREATED,
    STORK_SCHEDULE_CREATED,
    SWAP_OWNER,
    TRANSFER,
)
from snapctl_controllers.api.records import AppliedRequest
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.names import valid_name
from snapctl_controllers.common.parsing import is_off
from snapctl_controllers.pvc_watcher.changes import follow_request, spec_for, warn_of_withdrawal
from snapctl_controllers.pvc_watcher.requests import (
    FIELDS,
    ScheduleRequest,
    created_schedules,
    fulfilled,
    parse_request,
    requests_of,
)


class PvcWatcher:
    """Creates the schedules that each bound claim asks for, and records them on the claim."""

    async def reconcile(self, claim: Claim, ctx: Context) -> None:
        is_temporary = SWAP_OWNER in claim.metadata.labels or TRANSFER in claim.metadata.labels
        if claim.phase != "Bound" or claim.metadata.deletion_timestamp or is_temporary:
            return
        storage_class = ctx.cache[StorageClass].get(claim.class_name)
        done, requests = fulfilled(claim, storage_class), requests_of(claim, storage_class)
        if storage_class or not claim.class_name:  # a class that is gone has not withdrawn its requests
            requests = dict.fromkeys(sorted(done), "none") | requests
        created, to_retry = [], None
        try:
            for name, text in requests.items():
                try:
                    if name in done:
                        await _follow(claim, name, text, ctx)
                    elif not is_off(text) and await _ensure_schedule(claim, name, _parse(name, text, ctx), ctx):
                        created.append(name)
                except (ValueError, ApiError) as error:
                    code = error.code if isinstance(error, ApiError) else 422
                    if code != 409:
                        ctx.warn("Error", f"{SCHEDULE_REQUEST_PREFIX}{name} cannot be used: {error}", lasting=True)
                    to_retry = to_retry or (None if code == 422 else error)
        finally:
            if created:
                before = created_schedules(claim)
                record = msgspec.structs.replace(before, keys=sorted([*before.keys, *created]))
                changes = {STORK_SCHEDULE_CREATED: "yes", SCHEDULES_CREATED: msgspec.json.encode(record).decode()}
                await ctx.client.patch(claim, {"metadata": {"annotations": changes}})
        if to_retry:
            raise to_retry


def _parse(name: str, text: str, ctx: Context) -> ScheduleRequest:
    """Parse a request, and warn of the fields in it that we do not know. Raises ValueError."""
    request = parse_request(text)
    if request.ignored:
        message = f"{SCHEDULE_REQUEST_PREFIX}{name}: ignored {', '.join(request.ignored)}; it takes {', '.join(FIELDS)}"
        ctx.warn("Error", message, lasting=True)
    return request


def _find_schedule(claim: Claim, name: str, ctx: Context) -> tuple[str, VolumeSnapshotSchedule | None]:
    """The name of a request's schedule, and that schedule if it exists.

    The name has a hash if the plain one was taken, as for claim a-b with key c, and claim a with key b-c.
    """
    schedules, text = ctx.cache[VolumeSnapshotSchedule], f"{claim.metadata.name}-{name}"
    plain, hashed = valid_name(text), valid_name(text, salt=name)
    for candidate in (plain, hashed):
        found = schedules.get(candidate)
        if found and found.template.persistent_volume_claim_name == claim.metadata.name:
            return candidate, found
    return (hashed, schedules.get(hashed)) if schedules.get(plain) else (plain, None)


async def _follow(claim: Claim, name: str, text: str, ctx: Context) -> None:
    """Compare a request with the schedule that it has had, unless that was deleted or given another claim."""
    _, schedule = _find_schedule(claim, name, ctx)
    if schedule is None or schedule.metadata.deletion_timestamp:
        return
    if schedule.template.persistent_volume_claim_name != claim.metadata.name:
        return
    if is_off(text):
        warn_of_withdrawal(schedule, name, ctx)
    else:
        await follow_request(schedule, name, _parse(name, text, ctx), ctx)


async def _ensure_schedule(claim: Claim, name: str, request: ScheduleRequest, ctx: Context) -> bool:
    """Create the schedule for a request unless there is one. Returns whether this claim now has it."""
    schedule_name, existing = _find_schedule(claim, name, ctx)
    if existing is not None:
        # If it is being deleted, or belongs to an earlier claim of this name, wait until it is gone or handed over.
        owners = {o.uid for o in existing.metadata.owner_references if o.kind == "PersistentVolumeClaim"}
        return existing.metadata.deletion_timestamp is None and owners <= {claim.metadata.uid}
    applied = AppliedRequest(1, request.policy, request.reclaim_policy, request.annotations)
    metadata = ObjectMeta(
        name=schedule_name,
        annotations={**request.annotations, SCHEDULE_REQUEST: msgspec.json.encode(applied).decode()},
        owner_references=[owner_reference(claim)],
    )
    await ctx.client.create(VolumeSnapshotSchedule(metadata=metadata, spec=spec_for(applied, claim.metadata.name)))
    ctx.event("Success", f"made VolumeSnapshotSchedule {schedule_name}")
    return True
