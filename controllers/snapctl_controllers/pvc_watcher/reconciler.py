"""Reading a claim's schedule requests from annotations and parameters, and creating a schedule for each, once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from snapctl import ApiError, Context, ObjectMeta, owner_reference
from snapctl_controllers.api.keys import SCHEDULE_REQUEST_PREFIX, SCHEDULES_CREATED, STORK_SCHEDULE_CREATED, SWAP_OWNER
from snapctl_controllers.api.records import CreatedSchedules
from snapctl_controllers.api.schedules import (
    SnapshotScheduleSpec,
    SnapshotTemplate,
    SnapshotTemplateSpec,
    VolumeSnapshotSchedule,
)
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.names import is_object_name, valid_name
from snapctl_controllers.common.parsing import delete_or_retain, is_off, load_yaml, string_map

_FIELDS = ("schedulePolicyName", "reclaimPolicy", "annotations")


@dataclass(frozen=True)
class ScheduleRequest:
    """One parsed request for a schedule. `ignored` lists the fields in it that we do not know."""

    policy: str
    reclaim_policy: str
    annotations: Mapping[str, str]
    ignored: Sequence[str]


def created_schedules(claim: Claim) -> CreatedSchedules:
    """Which of the claim's requests have been fulfilled. A record that was copied from another claim is ignored."""
    annotations, uid = claim.metadata.annotations, claim.metadata.uid
    try:
        record = msgspec.json.decode(annotations.get(SCHEDULES_CREATED, ""), type=CreatedSchedules)
    except msgspec.DecodeError:
        return CreatedSchedules(1, uid, class_parameters=annotations.get(STORK_SCHEDULE_CREATED) == "yes")
    return record if record.uid == uid else CreatedSchedules(1, uid)


def open_requests(claim: Claim, storage_class: StorageClass | None) -> dict[str, str]:
    """The text of each request that has no schedule yet, by name.

    The claim's annotations override the StorageClass's annotations, and those override its parameters.
    """
    done = created_schedules(claim)
    parameters = storage_class.parameters if storage_class else {}
    asked = {
        **parameters,
        **(storage_class.metadata.annotations if storage_class else {}),
        **claim.metadata.annotations,
    }
    return {
        name: text
        for key, text in sorted(asked.items())
        if (name := key.removeprefix(SCHEDULE_REQUEST_PREFIX)) != key
        and name not in done.keys
        and not (done.class_parameters and key in parameters)
        and not is_off(text)
    }


def parse_request(text: str) -> ScheduleRequest:
    """Parse a request: Stork's YAML, or just the name of a policy. Raises ValueError."""
    data = load_yaml(text)
    data = data if isinstance(data, dict) else {_FIELDS[0]: data}
    known = {name.lower(): name for name in _FIELDS}
    fields: dict[str, Any] = {known.get(name.lower(), str(name)): value for name, value in data.items()}
    if len(fields) < len(data):
        raise ValueError("it gives a name twice; keep one")
    policy, reclaim_policy = fields.get(_FIELDS[0], ""), fields.get(_FIELDS[1], "")
    if not isinstance(policy, str) or not is_object_name(policy.strip()):
        raise ValueError("it names no policy; write, say, schedulePolicyName: default-daily-policy")
    return ScheduleRequest(
        policy.strip(),
        delete_or_retain(str(reclaim_policy), _FIELDS[1], "Retain"),
        string_map(fields.get(_FIELDS[2], ""), _FIELDS[2]),
        sorted(fields.keys() - set(_FIELDS)),
    )


class PvcWatcher:
    """Creates the schedules that each bound claim asks for, and records them on the claim."""

    async def reconcile(self, claim: Claim, ctx: Context) -> None:
        if claim.phase != "Bound" or claim.metadata.deletion_timestamp or SWAP_OWNER in claim.metadata.labels:
            return
        created = []
        try:
            for name, text in open_requests(claim, ctx.cache[StorageClass].get(claim.class_name)).items():
                try:
                    if await self._ensure_schedule(claim, name, parse_request(text), ctx):
                        created.append(name)
                except (ValueError, ApiError) as error:
                    self._warn_unless_conflict(claim, name, error, ctx)
        finally:
            if created:
                done = created_schedules(claim)
                record = msgspec.structs.replace(done, keys=sorted([*done.keys, *created]))
                changes = {STORK_SCHEDULE_CREATED: "yes", SCHEDULES_CREATED: msgspec.json.encode(record).decode()}
                await ctx.client.patch(claim, {"metadata": {"annotations": changes}})

    def _warn_unless_conflict(self, claim: Claim, name: str, error: ValueError | ApiError, ctx: Context) -> None:
        """Record a warning for a failed request, and re-raise the error unless the request itself is invalid."""
        code = error.code if isinstance(error, ApiError) else 422
        if code != 409:
            ctx.warn("Error", f"{SCHEDULE_REQUEST_PREFIX}{name} cannot be used: {error}", lasting=True)
        if code != 422:
            raise error

    async def _ensure_schedule(self, claim: Claim, name: str, request: ScheduleRequest, ctx: Context) -> bool:
        """Create the schedule for a request unless there is one. Returns whether this claim now has it."""
        schedules, plain = ctx.cache[VolumeSnapshotSchedule], f"{claim.metadata.name}-{name}"
        schedule_name = valid_name(plain)
        existing = schedules.get(schedule_name)
        if existing and existing.template.persistent_volume_claim_name != claim.metadata.name:
            schedule_name = valid_name(plain, salt=name)  # claim a-b with key c, and claim a with key b-c
            existing = schedules.get(schedule_name)
        if existing is not None:
            # If it is being deleted, or belongs to an earlier claim of this name, wait until it is gone.
            owners = {o.uid for o in existing.metadata.owner_references if o.kind == "PersistentVolumeClaim"}
            return existing.metadata.deletion_timestamp is None and owners <= {claim.metadata.uid}
        await ctx.client.create(
            VolumeSnapshotSchedule(
                metadata=ObjectMeta(
                    name=schedule_name, annotations=request.annotations, owner_references=[owner_reference(claim)]
                ),
                spec=SnapshotScheduleSpec(
                    schedule_policy_name=request.policy,
                    reclaim_policy=request.reclaim_policy,
                    template=SnapshotTemplate(
                        spec=SnapshotTemplateSpec(persistent_volume_claim_name=claim.metadata.name)
                    ),
                ),
            )
        )
        ctx.event("Success", f"made VolumeSnapshotSchedule {schedule_name}")
        if request.ignored:
            ctx.warn(
                "Error",
                f"{SCHEDULE_REQUEST_PREFIX}{name}: ignored {', '.join(request.ignored)}; it takes {', '.join(_FIELDS)}",
            )
        return True
