"""Creating and observing the runs of an ApplicationBackupSchedule."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from snapctl import Context, ObjectMeta
from snapctl_controllers.api.backups import STORK, ApplicationBackup, BackupSpec, BackupStatus
from snapctl_controllers.api.keys import BACKUP_SCHEDULE_NAME, PORTWORX_BACKUP_TYPE, SNAPSHOT_CLASS_NAME
from snapctl_controllers.api.schedules import WAITING_FOR_RULE, ApplicationBackupSchedule
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.progress import VOLUME_DATA
from snapctl_controllers.common.unknown_fields import unknown_fields
from snapctl_controllers.rules import record
from snapctl_controllers.schedule.backup_contents import backup_contents
from snapctl_controllers.schedule.contents import Contents
from snapctl_controllers.schedule.run_handler import RunHandler
from snapctl_controllers.schedule.runs import Outcome

_CLASS_OPTION = f"{STORK}/csi-snapshot-class-name"


class BackupRunHandler(RunHandler[ApplicationBackupSchedule, ApplicationBackup]):
    """The `RunHandler` whose runs are ApplicationBackups."""

    default_reclaim_policy = "Retain"
    statuses = {
        Outcome.PENDING: "Pending",
        Outcome.SUCCEEDED: "Successful",
        Outcome.FAILED: "Failed",
        Outcome.PARTIAL: "PartialSuccess",
    }
    name_annotation = BACKUP_SCHEDULE_NAME
    type_annotation = f"{STORK}/applicationBackupSchedulePolicyType"

    def __init__(self) -> None:
        super().__init__(ApplicationBackup)

    def check(self, schedule: ApplicationBackupSchedule, ctx: Context) -> None:
        if not _template(schedule).backup_location:
            raise Blocked("InvalidSpec", "spec.template.spec.backupLocation is missing; name a BackupLocation")

    async def start(
        self, schedule: ApplicationBackupSchedule, metadata: ObjectMeta, options: Mapping[str, str], ctx: Context
    ) -> None:
        # A run that has timed out may go on. Its post rule would thaw what the next one has frozen.
        runs = ctx.cache[ApplicationBackup].by(
            self.by_schedule, schedule.metadata.uid, namespace=ctx.namespace, skip_unreadable=True
        )
        if earlier := next(filter(_has_to_thaw, runs), None):
            raise Blocked(WAITING_FOR_RULE, f"the post rule of backup {earlier.metadata.name} comes first")
        unknown = await unknown_fields(schedule, "spec", ctx.client)
        if dropped := [path for path in unknown if path.startswith("spec.template.spec.")]:
            raise Blocked("Unsupported", f"{', '.join(dropped)} is not supported, so nothing runs; correct it")
        spec = _template(schedule)
        options = {**spec.options, **options}
        if (name := _annotated_class(schedule)) and not spec.csi_snapshot_class_map:
            options.setdefault(_CLASS_OPTION, name)
        backup_type = spec.backup_type or schedule.metadata.annotations.get(PORTWORX_BACKUP_TYPE, "").strip()
        spec = replace(spec, options=options, backup_type=backup_type)
        await ctx.client.create(ApplicationBackup(metadata=metadata, spec=spec))

    def observe(self, run: ApplicationBackup) -> tuple[Outcome, str]:
        status = run.status or BackupStatus()
        outcome = next((outcome for outcome, word in self.statuses.items() if word == status.status), Outcome.PENDING)
        return outcome, status.reason if outcome in (Outcome.FAILED, Outcome.PARTIAL) else ""

    def contents(self, run: ApplicationBackup, ctx: Context) -> Contents:
        return backup_contents(run, ctx.cache)

    def has_own_timeout(self, run: ApplicationBackup) -> bool:
        """A first copy may take days. As a failure it would be retried and then pruned, with all that it has copied."""
        return run.status is not None and run.status.stage == VOLUME_DATA and self.observe(run)[0] is Outcome.PENDING

    def ignored_settings(
        self, schedule: ApplicationBackupSchedule, options: Mapping[str, str], ctx: Context
    ) -> Iterator[str]:
        spec, name = _template(schedule), _annotated_class(schedule)
        chosen = spec.csi_snapshot_class_map.values() or [{**spec.options, **options}.get(_CLASS_OPTION, name)]
        if name and name not in chosen:
            yield f"{SNAPSHOT_CLASS_NAME} has no effect beside csiSnapshotClassMap or {_CLASS_OPTION}; remove one"

    def wakes(self, old: ApplicationBackup | None, new: ApplicationBackup | None) -> bool:
        """Not for the progress of each volume, since a pass reads the volumes of every run."""
        if old is None or new is None or self.observe(new)[0] is not Outcome.PENDING:
            return True
        before, after = (
            (self.pending_status(each), each.metadata.labels, each.metadata.deletion_timestamp, _has_to_thaw(each))
            for each in (old, new)
        )
        return before != after or self.has_own_timeout(old) != self.has_own_timeout(new)

    def pending_status(self, run: ApplicationBackup) -> str:
        return (run.status.status if run.status else "") or "Pending"


def _has_to_thaw(backup: ApplicationBackup) -> bool:
    """Whether the backup has a post rule that is still to run."""
    pending = record.read(backup.metadata)
    return bool(pending and pending.rule)


def _annotated_class(schedule: ApplicationBackupSchedule) -> str:
    return schedule.metadata.annotations.get(SNAPSHOT_CLASS_NAME, "").strip()


def _template(schedule: ApplicationBackupSchedule) -> BackupSpec:
    """The schedule's `spec.template.spec`, with empty fields if it is left out."""
    return (schedule.spec.template.spec if schedule.spec.template else None) or BackupSpec()
