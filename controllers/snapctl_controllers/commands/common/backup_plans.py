"""Reading the backup schedules, each with its backups, its location and the namespaces that it covers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from informers import Selector
from snapctl import Resource, metadata_only
from snapctl_controllers.api.backups import ApplicationBackup, BackupSpec
from snapctl_controllers.api.keys import BACKUP_SCHEDULE_NAME
from snapctl_controllers.api.schedules import ApplicationBackupSchedule
from snapctl_controllers.commands.common.locations import Location, location_problem
from snapctl_controllers.commands.common.session import Namespace, Session
from snapctl_controllers.commands.common.stored_data import created_at
from snapctl_controllers.common.progress import is_usable

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class BackupPlan:
    """A backup schedule, and what it has made."""

    schedule: ApplicationBackupSchedule
    backups: Sequence[ApplicationBackup] | None
    """Those that can be restored, newest first. None if the user may not list them."""
    location_problem: str
    namespace_labels: Mapping[str, Mapping[str, str]] | None
    """The labels of each namespace, or None if they are not known."""

    def covers(self, namespace: str) -> bool:
        """Whether the schedule asks for the namespace. If its labels are not known, the newest backup tells."""
        spec = template_of(self.schedule)
        if namespace in spec.namespaces or "*" in spec.namespaces:
            return True
        if not spec.namespace_selector:
            return False
        if self.namespace_labels is None:
            return namespace in self._backed_up_namespaces
        return self._selector is not None and self._selector.matches(self.namespace_labels.get(namespace, {}))

    def may_reach(self, namespace: str) -> bool:
        """Whether the schedule is known to be allowed to back the namespace up.

        Only those in the admin namespace may cover others. We do not know which that is, but in any other namespace
        every backup that tries it fails.
        """
        home = self.schedule.metadata.namespace
        specs = (backup.spec for backup in self.backups or ())
        return namespace == home or any(spec.namespace_selector or set(spec.namespaces) != {home} for spec in specs)

    @cached_property
    def _selector(self) -> Selector | None:
        try:
            return Selector(template_of(self.schedule).namespace_selector)
        except ValueError:
            return None

    @cached_property
    def _backed_up_namespaces(self) -> set[str]:
        statuses = [backup.status for backup in (self.backups or ())[:1] if backup.status]
        return {volume.namespace for status in statuses for volume in status.volumes}


def template_of(schedule: ApplicationBackupSchedule) -> BackupSpec:
    """The schedule's `spec.template.spec`, with empty fields if it is left out."""
    return (schedule.spec.template.spec if schedule.spec.template else None) or BackupSpec()


async def read_backup_plans(session: Session, namespace: str | None) -> list[BackupPlan]:
    """Read the backup schedules that are in a namespace or may cover it. None means every namespace."""
    schedules = [each for each in await _list_schedules(session, namespace) if _concerns(each, namespace)]
    labels = None
    if any(template_of(each).namespace_selector for each in schedules):
        found = await session.list(metadata_only(Namespace))
        labels = None if found is None else {each.metadata.name: each.metadata.labels for each in found}
    homes = {each.metadata.namespace for each in schedules}
    backups = await _by_namespace(session, ApplicationBackup, homes, at_once=namespace is None, quiet=False)
    locations = await _by_namespace(session, Location, homes, at_once=namespace is None, quiet=True)
    plans = []
    for schedule in schedules:
        home = schedule.metadata.namespace
        problem = location_problem(template_of(schedule).backup_location, locations.get(home))
        plans.append(
            BackupPlan(schedule, _usable(backups[home], schedule) if home in backups else None, problem, labels)
        )
    return plans


async def _by_namespace(
    session: Session, kind: type[R], namespaces: Collection[str], *, at_once: bool, quiet: bool
) -> dict[str, list[R]]:
    """The objects of each namespace that the user may list. `at_once` tries one list of the whole cluster first."""
    found: dict[str, list[R]] = {}
    if at_once and namespaces and (everything := await session.list(kind, quiet=True)) is not None:
        found = {namespace: [] for namespace in namespaces}
        for obj in everything:
            found.setdefault(obj.metadata.namespace, []).append(obj)
        return found
    for namespace in namespaces:
        if (own := await session.list(kind, namespace, quiet=quiet)) is not None:
            found[namespace] = own
    return found


async def _list_schedules(session: Session, namespace: str | None) -> list[ApplicationBackupSchedule]:
    """The backup schedules of every namespace, or else of this one, or else none. The last two get a warning."""
    schedules = await session.list(ApplicationBackupSchedule, quiet=True)
    if schedules is None:
        schedules = await session.list(ApplicationBackupSchedule, namespace, quiet=True) if namespace else None
        where = "" if schedules is None else " of other namespaces"
        session.warn(f"the backup schedules{where} are not counted: listing applicationbackupschedules is forbidden")
    return schedules or []


def _concerns(schedule: ApplicationBackupSchedule, namespace: str | None) -> bool:
    spec = template_of(schedule)
    named = {None, schedule.metadata.namespace, *spec.namespaces}
    return not schedule.metadata.deletion_timestamp and bool(
        namespace in named or "*" in named or spec.namespace_selector
    )


def _usable(backups: Sequence[ApplicationBackup], schedule: ApplicationBackupSchedule) -> list[ApplicationBackup]:
    """The schedule's backups that can be restored, newest first."""
    own = [each for each in backups if each.metadata.annotations.get(BACKUP_SCHEDULE_NAME) == schedule.metadata.name]
    usable = [each for each in own if is_usable(each.status) and not each.metadata.deletion_timestamp]
    return sorted(usable, key=lambda each: (created_at(each), each.metadata.name), reverse=True)
