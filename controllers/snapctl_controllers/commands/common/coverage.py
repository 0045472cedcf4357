"""Judging how well a claim is protected, by its snapshot schedules and by the backup schedules that cover it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from snapctl import Key, to_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import NO_DRIVER, ApplicationBackup
from snapctl_controllers.api.keys import RESTORED_BY, TRANSFER, VOLUME_MODE
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, Schedule, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.backup.selection import is_chosen
from snapctl_controllers.commands.common.backup_plans import BackupPlan, read_backup_plans, template_of
from snapctl_controllers.commands.common.mover_objects import is_in_transfer
from snapctl_controllers.commands.common.rollbacks import read_rollbacks
from snapctl_controllers.commands.common.schedule_health import LEEWAY, PROTECTED, Protection, health_of
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import IN_DOUBT, UNLISTED, StoredData, created_at, last_activity
from snapctl_controllers.common.progress import PARTIAL, SUCCESSFUL

_FIRST_TO_REPORT = ("Overdue", "Failing", "Protected", "Waiting", "Unknown", "Unprotected", "Suspended")


@dataclass(frozen=True)
class Coverage:
    """What each schedule does for one claim, and the newest snapshot and scheduled backup that hold its data."""

    verdicts: Sequence[tuple[Schedule, Protection]]
    left_out_by: Sequence[ApplicationBackupSchedule]
    """The backup schedules that cover its namespace, but do not select the claim."""
    last_snapshot: VolumeSnapshot | None
    last_backup: ApplicationBackup | None
    is_complete: bool
    """False if the user may not list snapshot schedules."""
    transfer: str = ""
    """The VolumeTransfer that uses the claim, if it is a mover's."""

    @property
    def overall(self) -> Protection:
        """The worst fault of any schedule. If there is none, one schedule that protects the claim is enough."""
        if self.transfer:
            cause = f"it is a mover's claim, and goes with VolumeTransfer {self.transfer}"
            return Protection("Temporary", cause, is_fault=False)
        if not self.is_complete:
            return Protection("Unknown", "you may not list schedules")
        if not self.verdicts:
            return Protection("Unprotected", "no schedule names it")
        schedule, first = min(self.verdicts, key=lambda v: (not v[1].is_fault, _FIRST_TO_REPORT.index(v[1].state)))
        if first.cause and isinstance(schedule, ApplicationBackupSchedule):
            return replace(first, cause=f"backup schedule {Key.of(schedule)}: {first.cause}")
        if first.cause and len(self.verdicts) > 1:
            return replace(first, cause=f"{schedule.metadata.name}: {first.cause}")
        return first


class Inventory:
    """The schedules of one namespace or of all, with the snapshots and backups that they have made."""

    def __init__(
        self,
        schedules: Sequence[VolumeSnapshotSchedule] | None,
        plans: Sequence[BackupPlan],
        data: StoredData,
        rollbacks: Sequence[VolumeSnapshotRestore] = (),
    ) -> None:
        self.schedules, self.plans, self.data = schedules, plans, data
        self._rollback_uids = {each.metadata.uid for each in rollbacks}
        self._now = datetime.now(UTC)
        self._schedules_of = defaultdict[Key, list[VolumeSnapshotSchedule]](list)
        for schedule in schedules or ():
            if schedule.metadata.deletion_timestamp is None:
                claim_name = schedule.template.persistent_volume_claim_name
                self._schedules_of[Key(schedule.metadata.namespace, claim_name)].append(schedule)
        self._plans_of: dict[str, list[BackupPlan]] = {}

    @staticmethod
    async def read(session: Session, namespace: str | None) -> "Inventory":
        """Read it from the cluster. In this order, whatever is created meanwhile looks neither lost nor orphaned."""
        schedules = await session.list(VolumeSnapshotSchedule, namespace)
        plans = await read_backup_plans(session, namespace)
        contents = await session.list(VolumeSnapshotContent, quiet=True)
        data = StoredData(await session.list(VolumeSnapshot, namespace), contents)
        return Inventory(schedules, plans, data, await read_rollbacks(session, namespace))

    async def coverage(self, claim: Claim, session: Session) -> Coverage:
        """Judge what each schedule does for the claim."""
        if await is_in_transfer(claim, session):
            return Coverage((), (), None, None, is_complete=True, transfer=claim.metadata.labels[TRANSFER])
        was_rolled_back = claim.metadata.annotations.get(RESTORED_BY) in self._rollback_uids
        namespace, snapshot = (
            claim.metadata.namespace,
            self.data.newest_snapshot(claim, was_rolled_back=was_rolled_back),
        )
        verdicts: list[tuple[Schedule, Protection]] = [
            (each, self._by_snapshots(each, snapshot)) for each in self._schedules_of[Key.of(claim)]
        ]
        if namespace not in self._plans_of:
            self._plans_of[namespace] = [plan for plan in self.plans if plan.covers(namespace)]
        plans, left_out_by = list[BackupPlan](), list[ApplicationBackupSchedule]()
        for plan in self._plans_of[namespace]:
            if is_chosen(to_json(claim), template_of(plan.schedule)):
                plans.append(plan)
            else:
                left_out_by.append(plan.schedule)
        # Or any tenant could make another's protected claims look Failing, with a schedule that names their namespace.
        allowed = [plan for plan in plans if plan.may_reach(namespace)]
        verdicts += [
            (plan.schedule, self._by_backups(plan, claim)) for plan in (allowed if allowed or verdicts else plans)
        ]
        newest = (next((each for each in plan.backups or () if self.data.holds(each, claim)), None) for plan in plans)
        backup = max(filter(None, newest), key=created_at, default=None)
        return Coverage(verdicts, left_out_by, snapshot, backup, self.schedules is not None)

    def _by_snapshots(self, schedule: VolumeSnapshotSchedule, newest: VolumeSnapshot | None) -> Protection:
        if (health := health_of(schedule, self._now)) != PROTECTED:
            return health
        if self.data.snapshots is None:
            return Protection("Unknown", "you may not list snapshots", is_fault=False)
        if newest is None:
            return Protection("Waiting", "it has no good snapshot yet", is_fault=False)
        return _unless_outdated(last_activity(newest), schedule)

    def _by_backups(self, plan: BackupPlan, claim: Claim) -> Protection:
        newest = plan.backups[0] if plan.backups else None
        gap = self._gap(newest, claim) if newest else Protection("Waiting", "it has no backup yet", is_fault=False)
        health = health_of(plan.schedule, self._now, good_run=newest.metadata.name if newest and not gap else "")
        if gap and (gap.state == "Unprotected" or (gap.is_fault and health.state in ("Protected", "Failing"))):
            return gap
        if health != PROTECTED:
            return health
        if plan.location_problem:
            return Protection("Failing", plan.location_problem)
        if plan.backups is None:
            return Protection("Unknown", "you may not list its backups", is_fault=False)
        return gap or (_unless_outdated(created_at(newest), plan.schedule) if newest else health)

    def _gap(self, backup: ApplicationBackup, claim: Claim) -> Protection | None:
        """Why a schedule's newest backup does not hold the claim's data, or None if it does."""
        volume, name = self.data.volume_of(claim, backup), backup.metadata.name
        if volume is None and (claim.phase != "Bound" or created_at(claim) >= created_at(backup)):
            return Protection("Waiting", "no backup holds its data yet", is_fault=False)
        if volume is None:
            return Protection("Unprotected", f"the newest backup, {name}, does not hold its data", is_fault=False)
        if volume.status == SUCCESSFUL:
            return None
        if volume.status == IN_DOUBT:
            return Protection("Unknown", f"backup {name} may have lost its data: {volume.reason}", is_fault=False)
        if volume.status == UNLISTED:
            cause = f"backup {name} is too large for its status to say whether its data is in the bucket"
            return Protection("Unknown", cause, is_fault=False)
        if volume.status == PARTIAL:
            cause = f"backup {name} has only its storage snapshot: {volume.reason}"
            is_block = VOLUME_MODE in volume.options  # no run can ever copy it
            return Protection("Unprotected" if is_block else "Failing", cause, is_fault=not is_block)
        cause = f"backup {name} does not hold its data: {volume.reason or volume.status}"
        if volume.driver_name == NO_DRIVER:
            return Protection("Unprotected", cause, is_fault=False)
        return Protection("Failing", cause)


def _unless_outdated(newest: datetime, schedule: Schedule) -> Protection:
    """Protected, unless the newest data is older than the schedule's last success: then that run has been lost."""
    success = schedule.status.last_success_time if schedule.status else None
    if success and newest + LEEWAY < success:
        return Protection("Waiting", "its last successful run is gone or unusable", is_fault=False)
    return PROTECTED
