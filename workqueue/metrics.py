"""client-go's queue metrics. A queue only bumps plain counters; they become samples at scrape time."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from workqueue.queue import WorkQueue

# Repeated multiplication, rounding errors included: dashboards match these bounds as text.
BUCKETS = tuple(itertools.accumulate([1e-08, *[10] * 11], operator.mul))
_BOUNDS = [*(repr(bound).removesuffix(".0") for bound in BUCKETS), "+Inf"]
_LABELS = ["name", "controller"]


@dataclass(slots=True)
class Durations:
    """A histogram of seconds: a count for each of `BUCKETS`, and their sum."""

    counts: list[int] = field(default_factory=lambda: [0] * len(_BOUNDS))
    total: float = 0.0


@dataclass(frozen=True)
class Reading:
    """One queue's metrics at the time of a scrape."""

    name: str
    adds: int
    retries: int
    depths: dict[int, int]
    running: list[float]
    waited: Durations
    worked: Durations


class QueueCollector(Collector):
    """Serves the `workqueue_*` metrics of some queues: `REGISTRY.register(QueueCollector([queue]))`.

    The collection is read at each scrape, so queues may be added to it later.
    """

    def __init__(self, queues: Iterable["WorkQueue[Any]"]) -> None:
        self._queues = queues

    def collect(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily("workqueue_depth", "Keys waiting.", labels=[*_LABELS, "priority"])
        adds = CounterMetricFamily("workqueue_adds", "Keys added, not counting duplicates.", labels=_LABELS)
        retries = CounterMetricFamily("workqueue_retries", "Keys added with a delay.", labels=_LABELS)
        unfinished = GaugeMetricFamily(
            "workqueue_unfinished_work_seconds", "Time spent so far on the keys in progress.", labels=_LABELS
        )
        longest = GaugeMetricFamily(
            "workqueue_longest_running_processor_seconds",
            "Age of the oldest key in progress.",
            labels=_LABELS,
        )
        waited = HistogramMetricFamily(
            "workqueue_queue_duration_seconds", "Time a key waited for a worker.", labels=_LABELS
        )
        worked = HistogramMetricFamily(
            "workqueue_work_duration_seconds", "Time a worker spent on a key.", labels=_LABELS
        )
        for queue in list(self._queues):
            reading = queue._read_metrics()
            labels = [reading.name, reading.name]
            for priority, count in reading.depths.items():
                depth.add_metric([*labels, str(priority)], count)
            adds.add_metric(labels, reading.adds)
            retries.add_metric(labels, reading.retries)
            unfinished.add_metric(labels, math.fsum(reading.running))
            longest.add_metric(labels, max(reading.running, default=0))
            for family, durations in ((waited, reading.waited), (worked, reading.worked)):
                buckets = list(zip(_BOUNDS, itertools.accumulate(durations.counts), strict=True))
                family.add_metric(labels, buckets, durations.total)
        yield from (depth, adds, retries, unfinished, longest, waited, worked)
