"""A manager's metrics, under controller-runtime's names."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.registry import Collector

from snapctl.client.http.metrics import RestMetrics
from workqueue import QueueCollector, WorkQueue

_RECONCILE_SECONDS = (
    *(0.005, 0.01, 0.025),
    *(step / 20 for step in range(1, 11)),
    *(step / 10 for step in range(6, 11)),
    *(1.25, 1.5, 1.75),
    *(step / 2 for step in range(4, 11)),
    *(6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60),
)
_LAG_SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_LAG_PERIOD = 0.5
RESULTS = ("success", "error", "requeue", "requeue_after")

registered_by_lifespan = ContextVar[list[Collector] | None]("registered_by_lifespan", default=None)
"""Where the registry notes the collectors that the current task registers, if that task is a lifespan."""


class _Registry(CollectorRegistry):
    """Notes what a lifespan registers, so that it can be unregistered before the lifespan runs again."""

    def register(self, collector: Collector) -> None:
        super().register(collector)
        if (registered := registered_by_lifespan.get()) is not None:
            registered.append(collector)


class Metrics:
    """One manager's registry, and the metrics in it."""

    def __init__(self) -> None:
        registry = self.registry = _Registry(auto_describe=True)
        self.rest = RestMetrics(registry)
        self.queues: list[WorkQueue[Any]] = []
        registry.register(QueueCollector(self.queues))

        def of_controller(metric: Any, name: str, text: str, *labels: str, **options: Any) -> Any:
            return metric(f"controller_runtime_{name}", text, ["controller", *labels], registry=registry, **options)

        self.passes: Counter = of_controller(Counter, "reconcile_total", "Passes, by result.", "result")
        self.errors: Counter = of_controller(Counter, "reconcile_errors_total", "Passes that failed.")
        self.terminal: Counter = of_controller(
            Counter, "terminal_reconcile_errors_total", "Passes that failed and are not retried."
        )
        self.panics: Counter = of_controller(
            Counter, "reconcile_panics_total", "Passes that raised an exception which is no SnapctlError."
        )
        self.timeouts: Counter = of_controller(Counter, "reconcile_timeouts_total", "Passes that ran out of time.")
        self.workers: Gauge = of_controller(Gauge, "max_concurrent_reconciles", "Workers.")
        self.active: Gauge = of_controller(Gauge, "active_workers", "Workers in a pass.")
        self.seconds: Histogram = of_controller(
            Histogram, "reconcile_time_seconds", "Time of a pass.", buckets=_RECONCILE_SECONDS
        )
        self.leading = Gauge("leader_election_master_status", "1 on the leader.", ["name"], registry=registry)
        self.slow_path = Counter(
            "leader_election_slowpath_total",
            "Renewals that had to read the Lease.",
            ["name"],
            registry=registry,
        )
        self.electable = Gauge(
            "snapctl_leader_election_healthy",
            "1 if this replica can use the Lease.",
            ["name"],
            registry=registry,
        )
        self.shards = Gauge(
            "snapctl_shard_held", "1 if this replica serves the shard.", ["name", "shard"], registry=registry
        )
        self.dropped_events = Counter("snapctl_events_dropped_total", "Events not sent.", registry=registry)
        self._lag = Histogram(
            "snapctl_event_loop_lag_seconds",
            "How late a timer fires.",
            buckets=_LAG_SECONDS,
            registry=registry,
        )

    def remove_controller(self, name: str) -> None:
        """Stop serving the series of a controller."""
        for result in RESULTS:
            self.passes.remove(name, result)
        for metric in (self.errors, self.terminal, self.panics, self.timeouts, self.workers, self.active, self.seconds):
            metric.remove(name)

    def unregister(self, collectors: list[Collector]) -> None:
        while collectors:
            with suppress(KeyError):  # its lifespan has done so already
                self.registry.unregister(collectors.pop())

    async def measure_loop_lag(self) -> None:
        while True:
            due = time.monotonic() + _LAG_PERIOD
            await asyncio.sleep(_LAG_PERIOD)
            self._lag.observe(max(0.0, time.monotonic() - due))

    def exposition(self) -> bytes:
        return generate_latest(_AsGoWritesThem(self.registry)) + generate_latest(REGISTRY)


class _AsGoWritesThem(Collector):
    """A registry's metrics as Go's client would write them: with `le="1"`, not `le="1.0"`, and no `_created`.

    Dashboards made for controller-runtime match bucket bounds as text.
    """

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry

    def collect(self) -> Iterator[Metric]:
        for metric in self._registry.collect():
            metric.samples = [sample for sample in metric.samples if sample.name != f"{metric.name}_created"]
            for sample in metric.samples:
                if "le" in sample.labels:
                    sample.labels["le"] = sample.labels["le"].removesuffix(".0")
            yield metric
