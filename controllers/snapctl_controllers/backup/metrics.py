"""The metrics of backups and restores. Most are Stork's."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from snapctl import Runtime
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore, BackupStatus
from snapctl_controllers.api.keys import BACKUP_SCHEDULE_NAME
from snapctl_controllers.common.progress import (
    APPLICATIONS,
    FAILED,
    FINAL,
    IN_PROGRESS,
    PARTIAL,
    PENDING,
    POST_RULE_STAGE,
    PRE_RULE,
    RETAINED,
    SUCCESSFUL,
    VOLUME_DATA,
    VOLUMES,
)
from snapctl_controllers.common.verified import last_verification

_UNSUCCESSFUL = ("", PENDING, IN_PROGRESS, FAILED, PARTIAL)


class BackupMetrics(Collector):
    """A Prometheus collector that reports each backup and restore from its cached status, at scrape time."""

    def __init__(self, runtime: Runtime) -> None:
        self._cache = runtime.cache

    def collect(self) -> Iterator[Metric]:
        backups = self._cache[ApplicationBackup].list(skip_unreadable=True)
        stages = ("", PRE_RULE, POST_RULE_STAGE, VOLUMES, APPLICATIONS, FINAL)
        yield from _gauges("backup", backups, (*_UNSUCCESSFUL, SUCCESSFUL), stages)
        yield _verification(backups)
        restores = self._cache[ApplicationRestore].list(skip_unreadable=True)
        yield from _gauges("restore", restores, (*_UNSUCCESSFUL, RETAINED, SUCCESSFUL), ("", *stages[3:]))


def _verification(backups: Sequence[ApplicationBackup]) -> Metric:
    gauge = GaugeMetricFamily(
        "snapctl_backup_verified_timestamp_seconds",
        "When the backup was last verified, by the result: Verified, Damaged or Failed.",
        labels=["namespace", "name", "result"],
    )
    for backup in backups:
        if last := last_verification(backup):
            gauge.add_metric([backup.metadata.namespace, backup.metadata.name, last.result], last.time.timestamp())
    return gauge


def _gauges(
    noun: str, objects: Sequence[ApplicationBackup | ApplicationRestore], statuses: Sequence[str], stages: Sequence[str]
) -> Sequence[Metric]:
    """The four gauges for backups or for restores. A status or stage is reported as its index in the given list."""
    names = ["name", "namespace", "schedule"] if noun == "backup" else ["name", "namespace"]
    outcome, stage, duration, size = gauges = [
        GaugeMetricFamily(f"stork_application_{noun}_{name}", text, labels=names)
        for name, text in (
            ("status", f"From 0: none, {', '.join(statuses[1:])}."),
            ("stage", f"From 0: none, {', '.join(stages[1:])}."),
            ("duration", "Seconds from the start to the end."),
            ("size", "Bytes in the volumes."),
        )
    ]
    for obj in objects:
        metadata, status = obj.metadata, obj.status or BackupStatus()
        labels = [metadata.name, metadata.namespace, metadata.annotations.get(BACKUP_SCHEDULE_NAME, "")][: len(names)]
        now_at = VOLUMES if status.stage == VOLUME_DATA else status.stage  # Stork has no number for ours
        for gauge, words, word in ((outcome, statuses, status.status), (stage, stages, now_at)):
            gauge.add_metric(labels, words.index(word) if word in words else 0)
        began = (status.trigger_timestamp if isinstance(status, BackupStatus) else None) or metadata.creation_timestamp
        if began and status.finish_timestamp:
            duration.add_metric(labels, status.finish_timestamp.timestamp() - began.timestamp())
            size.add_metric(labels, status.total_size or 0)
    return gauges
