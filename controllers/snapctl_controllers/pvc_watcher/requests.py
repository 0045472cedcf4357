"""Pure rules: reading a claim's schedule requests from its annotations and its StorageClass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from snapctl_controllers.api.keys import SCHEDULE_REQUEST_PREFIX, SCHEDULES_CREATED, STORK_SCHEDULE_CREATED
from snapctl_controllers.api.records import CreatedSchedules
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.names import is_object_name
from snapctl_controllers.common.parsing import delete_or_retain, load_yaml, string_map

FIELDS = ("schedulePolicyName", "reclaimPolicy", "annotations")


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


def requests_of(claim: Claim, storage_class: StorageClass | None) -> dict[str, str]:
    """The text of each request, by name.

    The claim's annotations override the StorageClass's annotations, and those override its parameters.
    """
    of_class = {**storage_class.parameters, **storage_class.metadata.annotations} if storage_class else {}
    asked = sorted({**of_class, **claim.metadata.annotations}.items())
    return {name: text for key, text in asked if (name := key.removeprefix(SCHEDULE_REQUEST_PREFIX)) != key}


def fulfilled(claim: Claim, storage_class: StorageClass | None) -> set[str]:
    """The names of the requests that have had their schedule, from us or from Stork."""
    done = created_schedules(claim)
    parameters = storage_class.parameters if storage_class and done.class_parameters else {}
    by_stork = (name for key in parameters if (name := key.removeprefix(SCHEDULE_REQUEST_PREFIX)) != key)
    return {*done.keys, *by_stork}


def parse_request(text: str) -> ScheduleRequest:
    """Parse a request: Stork's YAML, or just the name of a policy. Raises ValueError."""
    data = load_yaml(text)
    data = data if isinstance(data, dict) else {FIELDS[0]: data}
    known = {name.lower(): name for name in FIELDS}
    fields: dict[str, Any] = {known.get(name.lower(), str(name)): value for name, value in data.items()}
    if len(fields) < len(data):
        raise ValueError("it gives a name twice; keep one")
    policy, reclaim_policy = fields.get(FIELDS[0], ""), fields.get(FIELDS[1], "")
    if not isinstance(policy, str) or not is_object_name(policy.strip()):
        raise ValueError("it names no policy; write, say, schedulePolicyName: default-daily-policy")
    return ScheduleRequest(
        policy.strip(),
        delete_or_retain(str(reclaim_policy), FIELDS[1], "Retain"),
        string_map(fields.get(FIELDS[2], ""), FIELDS[2]),
        sorted(fields.keys() - set(FIELDS)),
    )
