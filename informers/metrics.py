"""The metrics of informers, read at scrape time."""

import itertools
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from informers.factory import SharedInformerFactory

_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_BOUNDS = [*map(str, _BUCKETS), "+Inf"]
_LABELS = ["name", "group", "version", "resource"]


class Latency:
    """A histogram of the time that an informer takes to store a batch of events and to call its handlers."""

    def __init__(self) -> None:
        self.counts = [0] * len(_BOUNDS)
        self.total = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(_BUCKETS, seconds)] += 1
        self.total += seconds


class InformerCollector(Collector):
    """Serves the `informer_*` metrics of a factory: `REGISTRY.register(InformerCollector(factory))`."""

    def __init__(self, factory: "SharedInformerFactory") -> None:
        self._factory = factory

    def collect(self) -> Iterator[Metric]:
        queued, version, size, unreadable, age = (
            GaugeMetricFamily(f"informer_{name}", text, labels=_LABELS)
            for name, text in (
                ("queued_items", "Changes that handlers have yet to hear of."),
                ("store_resource_version", "The last 15 digits of the store's resourceVersion."),
                ("store_objects", "Objects in the store."),
                ("unreadable_objects", "Objects set aside because they do not fit their type."),
                ("watch_age_seconds", "Time since the watch last connected or delivered anything."),
            )
        )
        latency = HistogramMetricFamily(
            "informer_processing_latency_seconds", "Time to store and hand on a batch.", labels=_LABELS
        )
        seen = Counter[str]()
        for informer in self._factory.informers:
            name = str(informer.source)
            seen[name] += 1
            labels = [f"{name} #{seen[name]}".removesuffix(" #1"), *informer.source.group_version_resource]
            queued.add_metric(labels, sum(each._queued for each in informer._subscriptions))
            size.add_metric(labels, len(informer.lister))
            unreadable.add_metric(labels, len(informer.unreadable))
            if informer.resource_version.isdecimal():
                version.add_metric(labels, int(informer.resource_version[-15:]))
            if (watch_age := informer.watch_age) is not None:
                age.add_metric(labels, watch_age)
            buckets = list(zip(_BOUNDS, itertools.accumulate(informer._latency.counts), strict=True))
            latency.add_metric(labels, buckets, informer._latency.total)
        yield from (queued, version, size, unreadable, age, latency)
