"""Contents that have no snapshot: the rule that recognises them, and the gauge that counts them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from snapctl import Resource, Runtime, UnreadableError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BACKUP_OWNER, BACKUP_UID
from snapctl_controllers.common.binding import snapshot_key


def is_orphaned(content: VolumeSnapshotContent, snapshot: Resource | None) -> bool:
    """Whether the content has no snapshot, given the one that now has the name which the content refers to.

    A backup's contents are meant to outlive their snapshots, and never count.
    """
    if BACKUP_UID in content.metadata.labels or BACKUP_OWNER in content.metadata.annotations:
        return False
    return snapshot is None or content.spec.volume_snapshot_ref.uid not in (None, "", snapshot.metadata.uid)


class OrphanMetrics(Collector):
    """A Prometheus collector for the count of contents that have no snapshot."""

    def __init__(self, runtime: Runtime) -> None:
        self._cache = runtime.cache

    def collect(self) -> Iterator[Metric]:
        snapshots, counts = self._cache[VolumeSnapshot], Counter({"Delete": 0, "Retain": 0})
        # With --namespaces we see every content, but the snapshots of only some namespaces.
        watched = {getattr(informer.source, "namespace", None) for informer in snapshots.informers}
        for content in self._cache[VolumeSnapshotContent].list(skip_unreadable=True):
            key = snapshot_key(content)
            if None in watched or key.namespace in watched:
                with suppress(UnreadableError):
                    snapshot = snapshots.get(key) if key.namespace else None
                    counts[content.spec.deletion_policy] += is_orphaned(content, snapshot)
        gauge = GaugeMetricFamily(
            "snapctl_orphaned_contents", "Contents that have no snapshot and no backup.", labels=["deletion_policy"]
        )
        for policy, count in counts.items():
            gauge.add_metric([policy], count)
        yield gauge
