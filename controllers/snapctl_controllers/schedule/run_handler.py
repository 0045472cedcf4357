"""`RunHandler`: the steps that differ between snapshot schedules and backup schedules."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import ClassVar, Generic, TypeVar

from snapctl import Context, Index, ObjectMeta, Resource
from snapctl_controllers.api.keys import SCHEDULE_UID
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, VolumeSnapshotSchedule
from snapctl_controllers.api.snapshots import DeletionPolicy
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.schedule.contents import Contents
from snapctl_controllers.schedule.runs import Outcome

S = TypeVar("S", VolumeSnapshotSchedule, ApplicationBackupSchedule)
R = TypeVar("R", bound=Resource)


class FailedStart(Exception):
    """Raised when an attempt fails before its run is created, as when its pre rule fails."""


class RunHandler(ABC, Generic[S, R]):
    """Creates and observes the runs of one kind of schedule. `S` is the schedule's kind, and `R` the run's."""

    default_reclaim_policy: ClassVar[DeletionPolicy]
    statuses: ClassVar[Mapping[Outcome, str]]
    """Stork's word for each outcome, in items and as the reason of events."""
    name_annotation: ClassVar[str]
    type_annotation: ClassVar[str]

    def __init__(self, run_kind: type[R]) -> None:
        self.run_kind = run_kind
        self.by_schedule = Index(run_kind, lambda run: run.metadata.labels.get(SCHEDULE_UID))

    @abstractmethod
    def check(self, schedule: S, ctx: Context) -> None:
        """Raise `Blocked` if the schedule cannot run as things are."""

    @abstractmethod
    async def start(self, schedule: S, metadata: ObjectMeta, options: Mapping[str, str], ctx: Context) -> None:
        """Create the run's object. Raises `Blocked` if it has to wait."""

    @abstractmethod
    def observe(self, run: R) -> tuple[Outcome, str]:
        """The run's outcome so far, and a message if it has failed."""

    @abstractmethod
    def contents(self, run: R, ctx: Context) -> Contents:
        """What a run holds that has succeeded, wholly or in part."""

    def has_own_timeout(self, run: R) -> bool:
        """Whether the run is under way, and ends by itself if it stops moving on. `spec.timeout` then spares it."""
        return False

    def foreseen_failure(self, schedule: S, options: Mapping[str, str], ctx: Context) -> Blocked | None:
        """Why a run with these options would start and then fail, if that is known beforehand."""
        return None

    def ignored_settings(self, schedule: S, options: Mapping[str, str], ctx: Context) -> Iterable[str]:
        """A message for each setting that has no effect on a run with these options."""
        return ()

    async def launch(
        self, schedule: S, metadata: ObjectMeta, options: Mapping[str, str], deadline: datetime, ctx: Context
    ) -> None:
        """Do whatever must come before a run, such as its pre rule, and then `start` it. May raise `FailedStart`."""
        await self.start(schedule, metadata, options, ctx)

    async def finish_rules(self, schedule: S, ctx: Context) -> bool:
        """Run a post rule that is due, even for a deleted schedule. Returns True if the pass must start again."""
        return False

    def wakes(self, old: R | None, new: R | None) -> bool:
        """Whether a change of a run needs a pass over its schedule."""
        return True

    def pending_status(self, run: R) -> str:
        """The text for `status.items` while the run is under way."""
        return "Pending"
