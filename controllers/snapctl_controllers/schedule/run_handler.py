"""What differs between the kinds of schedule."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar, Generic, TypeVar

from snapctl import Context, Index, Key, ObjectMeta, Resource
from snapctl_controllers.api.keys import SCHEDULE_UID
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, VolumeSnapshotSchedule
from snapctl_controllers.api.snapshots import DeletionPolicy
from snapctl_controllers.schedule.runs import Outcome

S = TypeVar("S", VolumeSnapshotSchedule, ApplicationBackupSchedule)
R = TypeVar("R", bound=Resource)


class FailedStart(Exception):
    """The attempt has failed before its run was created."""


class RunHandler(ABC, Generic[S, R]):
    default_reclaim_policy: ClassVar[DeletionPolicy]
    statuses: ClassVar[Mapping[Outcome, str]]
    """Stork's word for each outcome, in items and as the reason of events."""
    name_annotation: ClassVar[str]
    type_annotation: ClassVar[str]

    def __init__(self, run_kind: type[R]) -> None:
        self.run_kind = run_kind
        self.by_schedule = Index(run_kind, _schedule_of)

    @abstractmethod
    def check(self, schedule: S, ctx: Context) -> None:
        """Raise `Blocked` if the schedule can never run as it is."""

    @abstractmethod
    async def start(self, schedule: S, metadata: ObjectMeta, options: Mapping[str, str], ctx: Context) -> None:
        """Create the run. Raises `Blocked` if it has to wait."""

    @abstractmethod
    def observe(self, run: R) -> tuple[Outcome, str]:
        """How the run stands, and why."""

    async def launch(
        self, schedule: S, metadata: ObjectMeta, options: Mapping[str, str], deadline: datetime, ctx: Context
    ) -> None:
        """`start`, and whatever has to come before it. It may also raise `FailedStart`."""
        await self.start(schedule, metadata, options, ctx)

    async def finish_rules(self, schedule: S, ctx: Context) -> bool:
        """Do what is owed after a run, for a deleted schedule too. True if the pass must begin again."""
        return False

    def pending_status(self, run: R) -> str:
        return "Pending"


def _schedule_of(run: Resource) -> Key | None:
    uid = run.metadata.labels.get(SCHEDULE_UID)
    return Key(run.metadata.namespace, uid) if uid else None
