"""Metrics on how many snapshots are in each state, and how old. The number of series does not grow with them."""

from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from snapctl import Runtime
from snapctl_controllers.api import VolumeSnapshot

_STATES = ("pending", "failing", "ready", "deleting")


def _state(snapshot: VolumeSnapshot) -> tuple[str, datetime | None]:
    """The snapshot's state, and the moment that its age counts from."""
    metadata, status = snapshot.metadata, snapshot.status
    if metadata.deletion_timestamp:
        return "deleting", metadata.deletion_timestamp
    if status and status.ready_to_use:
        return "ready", status.creation_time or metadata.creation_timestamp
    # A failing one counts from its creation: the error's time restarts whenever its wording changes.
    return "failing" if status and status.error else "pending", metadata.creation_timestamp


class AgeMetrics(Collector):
    """A Prometheus collector for the count of snapshots in each state, and the age of the oldest."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def collect(self) -> Iterator[Metric]:
        now = self._runtime.now()
        ages: dict[str, list[float]] = {state: [] for state in _STATES}
        for snapshot in self._runtime.cache[VolumeSnapshot].list(skip_unreadable=True):
            state, since = _state(snapshot)
            ages[state].append(max(0.0, (now - (since or now)).total_seconds()))
        count = GaugeMetricFamily("snapctl_snapshots", "Snapshots in each state.", labels=["state"])
        oldest = GaugeMetricFamily(
            "snapctl_snapshot_oldest_age_seconds", "Age of the oldest in each state; 0 with none.", labels=["state"]
        )
        for state, its_ages in ages.items():
            count.add_metric([state], len(its_ages))
            oldest.add_metric([state], max(its_ages, default=0))
        yield from (count, oldest)
