"""A rollback's record and status: what one pass knows of it, and stores for the next."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from snapctl import Context, Key
from snapctl_controllers.api.keys import ROLLBACK
from snapctl_controllers.api.records import RollbackRecord, RollbackStage
from snapctl_controllers.api.rollbacks import RollbackStatus, RollbackVolume, VolumeSnapshotRestore
from snapctl_controllers.common.names import valid_name
from snapctl_controllers.common.progress import FAILED, IN_PROGRESS, PENDING, STAGE_TIMEOUT, SUCCESSFUL

STAGED = "Staged"
FILL_TIMEOUT = timedelta(hours=6)
"""Copying a large volume takes long, and the application runs meanwhile."""

_STATUSES = {"Resolving": PENDING, "Filling": PENDING, "Stopping": STAGED, "Protecting": STAGED}
_CLOCK_SKEW = timedelta(minutes=1)


def stored_record(rollback: VolumeSnapshotRestore) -> RollbackRecord | None:
    """The record in the rollback's annotation, unless that is missing or spoilt."""
    try:
        return msgspec.json.decode(rollback.metadata.annotations.get(ROLLBACK, ""), type=RollbackRecord)
    except msgspec.DecodeError:
        return None


def has_result(rollback: VolumeSnapshotRestore) -> bool:
    """Whether its status is final, whoever wrote it."""
    return rollback.status is not None and rollback.status.status in (SUCCESSFUL, FAILED)


class Rollback:
    """The latest version of one VolumeSnapshotRestore, and its record.

    A tenant can edit the record, so it never leads outside the tenant's namespace, and it proves nothing about data.
    """

    def __init__(self, obj: VolumeSnapshotRestore, admin_namespace: str, ctx: Context) -> None:
        self.obj, self.uid, self._ctx = obj, obj.metadata.uid, ctx
        self.is_trusted = obj.metadata.namespace == admin_namespace
        self.record = self._usable(stored_record(obj))

    @property
    def keys(self) -> list[Key]:
        """The namespace and name of each claim."""
        return [Key(self.record.namespace, each.name) for each in self.record.claims]

    @property
    def safety_set(self) -> str:
        """The value of the label that its safety snapshots share."""
        return valid_name(f"before-{self.obj.metadata.name}", 63, salt=self.uid)

    @property
    def has_timed_out(self) -> bool:
        return self.time_left <= timedelta(0)

    @property
    def time_left(self) -> timedelta:
        is_filling = self.record.stage == "Filling" and not self.record.failure
        return (FILL_TIMEOUT if is_filling else STAGE_TIMEOUT) - (self._ctx.now() - self.record.since)

    async def enter(self, stage: RollbackStage, **changes: Any) -> None:
        """Begin a stage, and with it its time limit."""
        await self.save(stage=stage, since=self._ctx.now().replace(microsecond=0), **changes)

    async def fail(self, reason: str) -> None:
        """Store the first reason for failing, so that the rollback never moves forward again."""
        if not self.record.failure:
            await self.enter(self.record.stage, failure=reason)

    async def save(self, **changes: Any) -> None:
        """Change fields of the record. The same write adds the finalizer, or removes it at the end."""
        record, metadata = replace(self.record, **changes), self.obj.metadata
        finalizers = [each for each in metadata.finalizers if each != ROLLBACK]
        if not record.ended and (ROLLBACK in metadata.finalizers or not metadata.deletion_timestamp):
            finalizers.append(ROLLBACK)
        if record != stored_record(self.obj) or set(finalizers) != set(metadata.finalizers):
            patch = {"annotations": {ROLLBACK: msgspec.json.encode(record).decode()}, "finalizers": finalizers}
            self.obj = await self._ctx.client.patch(self.obj, {"metadata": patch}, guard=True)
        self.record = record

    async def report(self, reason: str, volumes: Sequence[RollbackVolume] | None = None, result: str = "") -> None:
        """Write the status: a final `result`, or else that of the stage. Without `volumes`, those stay as they are."""
        if volumes is None:
            volumes = self.obj.status.volumes if self.obj.status else ()
        status = RollbackStatus(status=result or self._status, reason=reason, volumes=volumes)
        self.obj = await self._ctx.client.set_status(self.obj, status)

    def entries(
        self, volumes: Mapping[str, str], reasons: Mapping[str, str], safety: Mapping[str, str], result: str = ""
    ) -> list[RollbackVolume]:
        """The entries of `status.volumes`, from each claim's volume, reason and safety snapshot by its name."""
        return [
            RollbackVolume(
                pvc=each.name,
                namespace=self.record.namespace,
                snapshot=each.snapshot,
                volume=volumes.get(each.name, ""),
                status=result or self._status,
                reason=reasons.get(each.name, ""),
                safety_snapshot=safety.get(each.name, ""),
            )
            for each in self.record.claims
        ]

    @property
    def _status(self) -> str:
        return _STATUSES.get(self.record.stage, IN_PROGRESS)

    def _usable(self, record: RollbackRecord | None) -> RollbackRecord:
        """The stored record if it can be trusted. Otherwise a new one, which has failed unless the rollback is new."""
        now, home = self._ctx.now().replace(microsecond=0), self.obj.metadata.namespace
        if record is None:
            has_begun = ROLLBACK in self.obj.metadata.annotations or (self.obj.status and self.obj.status.status)
            failure = f"another controller began it, or its annotation {ROLLBACK} was changed; create a new one"
            return RollbackRecord(1, self.uid, "Resolving", now, failure=failure if has_begun else "")
        if record.owner != self.uid:
            failure = (
                f"it is a copy of an earlier rollback; to run it again, create it without the annotation {ROLLBACK}"
            )
        elif (record.claims or record.namespace) and record.namespace != home and not self.is_trusted:
            failure = f"its annotation {ROLLBACK} names another namespace, which only the admin namespace may"
        else:  # a stage that a wrong clock has dated in the future would not time out until then
            return replace(record, since=now) if record.since > now + _CLOCK_SKEW else record
        return RollbackRecord(1, self.uid, "Resolving", now, failure=failure)
