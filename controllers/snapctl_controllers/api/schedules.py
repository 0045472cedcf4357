"""Stork's schedule and policy kinds. Their fields are lenient, since Stork's own CRDs let anything through."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from snapctl import Column, Condition, Model, Resource
from snapctl_controllers.api.backups import STORK_VERSION, BackupSpec

# Reasons of the Ready condition for a wait that is no fault: it usually ends by itself.
WAITING_FOR_CLAIM, WAITING_FOR_CLASS, WAITING_FOR_RULE = "WaitingForClaim", "WaitingForClass", "WaitingForRule"
WAITING_REASONS = (WAITING_FOR_CLAIM, WAITING_FOR_CLASS, WAITING_FOR_RULE)
MISSING_POLICY = "MissingPolicy"
# The conditions that a schedule has only while something needs attention.
CLAIMS_DROPPED, SETTINGS_IGNORED = "ClaimsDropped", "SettingsIgnored"

DEFAULT_RETAIN = {"Interval": 10, "Daily": 30, "Weekly": 7, "Monthly": 12, "Cron": 10}
"""How many runs each section of a policy keeps, unless it says otherwise."""
MAX_LISTED = 100
"""How many runs of each section `status.items` lists. That keeps the status well below what etcd takes."""


class Section(Model):
    """The fields that every section of a policy has."""

    retain: int | None = None
    """How many successful runs of this section to keep. Left out or 0, the section's default."""
    options: Mapping[str, str] = {}
    """Annotations for each snapshot, or options for each backup."""


class IntervalSection(Section):
    """Run at once, and then at a fixed interval counted from the schedule's creation. By default 10 runs are kept."""

    interval_minutes: int | None = None
    """The minutes between runs, at least 1."""


class DailySection(Section):
    """Run once a day. By default 30 runs are kept."""

    time: str = ""
    """The time of day, such as 10:30PM or 22:30."""
    force_full_snapshot_day: str = ""
    """A weekday on which Portworx is asked for a full snapshot."""


class WeeklySection(Section):
    """Run once a week. By default 7 runs are kept."""

    day: str = ""
    """The weekday, such as Sunday or sun."""
    time: str = ""
    """The time of day, such as 10:30PM or 22:30."""


class MonthlySection(Section):
    """Run once a month. By default 12 runs are kept."""

    date: int | None = None
    """The day of the month, from 1 to 31. In a shorter month it means the last day."""
    time: str = ""
    """The time of day, such as 10:30PM or 22:30."""


class CronSection(Section):
    """Run whenever a cron expression matches. By default 10 runs are kept."""

    expression: str = ""
    """Five fields: minute, hour, day of the month, month, weekday."""


class Policy(Model):
    """When to run, and what to keep. Each section keeps its own runs."""

    interval: IntervalSection | None = None
    daily: DailySection | None = None
    weekly: WeeklySection | None = None
    monthly: MonthlySection | None = None
    cron: CronSection | None = None
    time_zone: str = ""
    """An IANA zone, such as Europe/Berlin. Left out, the controller's own."""


class SchedulePolicy(Resource, api_version=STORK_VERSION, plural="schedulepolicies", namespaced=False):
    """A timetable that schedules in any namespace can name."""

    policy: Policy | None = None


class NamespacedSchedulePolicy(Resource, api_version=STORK_VERSION, plural="namespacedschedulepolicies"):
    """A timetable for the schedules of one namespace. It hides a SchedulePolicy of the same name."""

    policy: Policy | None = None


class RunItem(Model):
    """One snapshot or backup that the schedule created, and its result."""

    name: str = ""
    creation_timestamp: datetime | None = None
    finish_timestamp: datetime | None = None
    status: str = ""
    """Pending, Ready or Error for a snapshot; for a backup, its own status."""
    message: str = ""
    """Why it failed."""
    deleted: bool | None = None
    """Whether it was deleted before it finished."""


class ServedSlot(Model):
    """The latest scheduled time for which a run was started, and how its attempts went."""

    slot: datetime
    attempts: int
    succeeded: bool


class ScheduleStatus(Model):
    """The schedule's past runs, its next run and its health."""

    items: Mapping[str, Sequence[RunItem]] = {}
    """The newest 100 runs of each section, oldest first."""
    last_slots: Mapping[str, ServedSlot] = {}
    """For each section, the last slot served, so that none is lost or repeated."""
    resumed_time: datetime | None = None
    """When the schedule was last resumed. Earlier slots do not run."""
    last_success_time: datetime | None = None
    """When the newest successful run began."""
    next_run_time: datetime | None = None
    overdue_time: datetime | None = None
    """From when the schedule counts as overdue, unless a run succeeds."""
    conditions: Sequence[Condition] = ()
    """Ready, Suspended and Pruning; and, while they apply, ClaimsDropped and SettingsIgnored."""


class ScheduleSpec(Model):
    """The fields that snapshot schedules and backup schedules share."""

    schedule_policy_name: str = ""
    """A NamespacedSchedulePolicy of this namespace, else a SchedulePolicy."""
    suspend: bool | None = None
    """Start no runs. Old ones are still pruned."""
    reclaim_policy: str = ""
    """Delete or Retain: whether the runs go when the schedule does. Snapshots go by default; backups stay."""
    timeout: str = ""
    """How long a run may take before it counts as failed, such as 30m. By default 1h."""


class SnapshotTemplateSpec(Model):
    """The claim to snapshot, and the class to use."""

    persistent_volume_claim_name: str = ""
    """The claim to snapshot."""
    volume_snapshot_class_name: str = ""
    """By default the class named like the claim's StorageClass, else the driver's default."""
    snapshot_data_name: str = ""
    """Not supported."""


class SnapshotTemplate(Model):
    """The template for each snapshot."""

    spec: SnapshotTemplateSpec | None = None


class SnapshotScheduleSpec(ScheduleSpec):
    """What to snapshot, and by which policy."""

    template: SnapshotTemplate | None = None
    pre_exec_rule: str = ""
    """A Rule to run before each snapshot. Rules need a controller with --enable-rules."""
    post_exec_rule: str = ""
    """A Rule to run once each snapshot is cut."""


class BackupTemplate(Model):
    """The template for each backup."""

    spec: BackupSpec | None = None


class BackupScheduleSpec(ScheduleSpec):
    """What to back up, and by which policy."""

    template: BackupTemplate | None = None
    backup_type: str = ""
    """Unused."""


_COLUMNS = [
    Column("Policy", ".spec.schedulePolicyName"),
    Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
    Column("Last Success", ".status.lastSuccessTime", "date"),
    Column("Next Run", ".status.nextRunTime"),  # kubectl cannot show a future date as an age
    Column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
]


class VolumeSnapshotSchedule(
    Resource,
    api_version=STORK_VERSION,
    plural="volumesnapshotschedules",
    columns=[Column("Claim", ".spec.template.spec.persistentVolumeClaimName"), *_COLUMNS],
):
    """Snapshots a claim by a policy, and prunes the old snapshots."""

    spec: SnapshotScheduleSpec
    status: ScheduleStatus | None = None

    @property
    def template(self) -> SnapshotTemplateSpec:
        """`spec.template.spec`, with empty fields if it is left out."""
        return (self.spec.template.spec if self.spec.template else None) or SnapshotTemplateSpec()


class ApplicationBackupSchedule(
    Resource, api_version=STORK_VERSION, plural="applicationbackupschedules", columns=_COLUMNS
):
    """Creates ApplicationBackups by a policy, and prunes the old ones."""

    spec: BackupScheduleSpec
    status: ScheduleStatus | None = None


Schedule = VolumeSnapshotSchedule | ApplicationBackupSchedule
