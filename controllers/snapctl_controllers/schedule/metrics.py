"""The Prometheus metrics of schedules."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from snapctl import Runtime
from snapctl_controllers.api.schedules import (
    CLAIMS_DROPPED,
    ApplicationBackupSchedule,
    Schedule,
    VolumeSnapshotSchedule,
)


class ScheduleMetrics(Collector):
    """A Prometheus collector that reports each schedule from its cached status, at scrape time."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def collect(self) -> Iterator[Metric]:
        names = ["name", "namespace"]
        suspended = GaugeMetricFamily(
            "stork_volume_snapshotschedule_status", "1 if the schedule is suspended.", labels=[*names, "policy"]
        )
        sections = GaugeMetricFamily(
            "stork_application_backup_schedule_status", "Sections of the policy that have runs.", labels=names
        )
        last_success = GaugeMetricFamily(
            "snapctl_schedule_last_success_timestamp_seconds", "When the newest success began.", labels=[*names, "kind"]
        )
        overdue = GaugeMetricFamily(
            "snapctl_schedule_overdue",
            "1 if a slot has had no success for the schedule's timeout.",
            labels=[*names, "kind"],
        )
        dropped = GaugeMetricFamily(
            "snapctl_schedule_claims_dropped",
            "1 while a run is kept because newer runs lack one of its claims.",
            labels=[*names, "kind"],
        )
        cache, now = self._runtime.cache, self._runtime.now().timestamp()
        schedules: list[Schedule] = [
            *cache[VolumeSnapshotSchedule].list(skip_unreadable=True),
            *cache[ApplicationBackupSchedule].list(skip_unreadable=True),
        ]
        for schedule in schedules:
            labels, status = [schedule.metadata.name, schedule.metadata.namespace], schedule.status
            if isinstance(schedule, VolumeSnapshotSchedule):
                suspended.add_metric([*labels, schedule.spec.schedule_policy_name], bool(schedule.spec.suspend))
            else:
                sections.add_metric(labels, len(status.items) if status else 0)
            labels.append(type(schedule).__name__)
            overdue.add_metric(labels, bool(status and status.overdue_time and status.overdue_time.timestamp() <= now))
            conditions = [(each.type, each.status) for each in status.conditions] if status else []
            dropped.add_metric(labels, (CLAIMS_DROPPED, "True") in conditions)
            if status and status.last_success_time:
                last_success.add_metric(labels, status.last_success_time.timestamp())
        yield from (suspended, sections, last_success, overdue, dropped)
