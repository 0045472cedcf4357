"""The name, labels and annotations of a run, which tie it to its schedule and slot."""

from datetime import UTC, datetime

import msgspec

from snapctl import ObjectMeta
from snapctl_controllers.api.keys import DROPPED_CLAIMS, RUN, SCHEDULE_REQUEST, SCHEDULE_UID
from snapctl_controllers.api.records import RunRecord
from snapctl_controllers.common.names import valid_name

_MAX_NAME = 63
# If a run inherited these keys, kubectl, Helm or Argo CD would take it for theirs, and prune it.
_NOT_INHERITED = (
    "kubectl.kubernetes.io/",
    "applyset.kubernetes.io/",
    "meta.helm.sh/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
)
_OWN_RECORDS = (DROPPED_CLAIMS, SCHEDULE_REQUEST)


def run_name(schedule: ObjectMeta, type: str, slot: datetime, attempt: int) -> str:
    """The name of the run for a slot and attempt. The time in it is UTC, so every replica computes the same name."""
    suffix = f"-{type.lower()}-{schedule.uid[-4:]}-{slot.astimezone(UTC):%Y-%m-%d-%H%M%S}"
    suffix += f"-{attempt}" if attempt > 1 else ""
    return valid_name(schedule.name, _MAX_NAME - len(suffix)) + suffix


def run_metadata(schedule: ObjectMeta, record: RunRecord) -> ObjectMeta:
    """The metadata for a new run: its name, the schedule's labels and annotations, and its `RunRecord`."""
    labels, annotations = (
        {key: value for key, value in values.items() if not key.startswith(_NOT_INHERITED) and key not in _OWN_RECORDS}
        for values in (schedule.labels, schedule.annotations)
    )
    return ObjectMeta(
        name=run_name(schedule, record.type, record.slot, record.attempt),
        labels={**labels, SCHEDULE_UID: schedule.uid},
        annotations={**annotations, RUN: msgspec.json.encode(record).decode()},
    )


def record_of(run: ObjectMeta, schedule: ObjectMeta) -> RunRecord | None:
    """The run's `RunRecord`, or None unless this schedule created it. A copy under another name does not count."""
    try:
        record = msgspec.json.decode(run.annotations.get(RUN, ""), type=RunRecord)
    except msgspec.DecodeError:
        return None
    if run.labels.get(SCHEDULE_UID) != schedule.uid or record.slot.tzinfo is None or record.started.tzinfo is None:
        return None
    return record if run.name == run_name(schedule, record.type, record.slot, record.attempt) else None
