"""Upstream's `snapshot_controller_*` metrics, on how long creating and deleting snapshots and groups takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Gauge, Histogram

from snapctl import Runtime, UnreadableError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.common.binding import content_name
from snapctl_controllers.common.groups import group_content_name

_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60, 120, 300, 600)
_CUT, _READY, _DELETE = "Create{}", "Create{}AndReady", "Delete{}"

_Timed = VolumeSnapshot | VolumeGroupSnapshot
_T = TypeVar("_T", VolumeSnapshot, VolumeGroupSnapshot)


class _Metrics:
    """The series of one manager, which its controllers of snapshots and of groups share."""

    def __init__(self) -> None:
        self.seconds = Histogram(
            "snapshot_controller_operation_total_seconds",
            "Time that an operation on a snapshot took.",
            ["driver_name", "operation_name", "snapshot_type", "operation_status"],
            buckets=_BUCKETS,
            registry=None,
        )
        self.in_flight = Gauge("snapshot_controller_operations_in_flight", "Operations begun.", registry=None)


_METRICS = WeakKeyDictionary[CollectorRegistry, _Metrics]()


def register_operation_metrics(registry: CollectorRegistry) -> None:
    """Serve the metrics. Only one controller of a manager may call it."""
    metrics = _METRICS.setdefault(registry, _Metrics())
    registry.register(metrics.seconds)
    registry.register(metrics.in_flight)


class OperationTimer:
    """Times each operation from watch events, so that none is left in flight by mistake."""

    def __init__(self, runtime: Runtime) -> None:
        self._cache = runtime.cache
        self._metrics = _METRICS.setdefault(runtime.registry, _Metrics())
        # By UID and operation: when it began, and the driver as far as was known then.
        self._started: dict[tuple[str, str], tuple[float, str | None]] = {}

    @contextmanager
    def timing(self, kind: type[_T]) -> Iterator[None]:
        """Time the objects of a kind throughout the block."""
        subscriptions = [
            informer.add_event_handler(
                on_add=self._on_add, on_update=lambda _, new: self._on_change(new), on_delete=self._on_delete
            )
            for informer in self._cache[kind].informers
        ]
        try:
            yield
        finally:
            for subscription in subscriptions:
                subscription.remove()
            self._metrics.in_flight.dec(len(self._started))
            self._started.clear()

    def _on_add(self, obj: _Timed) -> None:
        if not obj.metadata.deletion_timestamp:
            if not _was_cut(obj):
                self._start(obj, _CUT)
            if not obj.ready:
                self._start(obj, _READY)
        self._on_change(obj)

    def _on_change(self, obj: _Timed) -> None:
        if _was_cut(obj):
            self._end(obj, _CUT, "success")
        if obj.ready:
            self._end(obj, _READY, "success")
        if obj.metadata.deletion_timestamp:
            self._start(obj, _DELETE)

    def _on_delete(self, obj: _Timed) -> None:
        for operation, status in ((_CUT, "cancel"), (_READY, "cancel"), (_DELETE, "success")):
            self._end(obj, operation, status)

    def _start(self, obj: _Timed, operation: str) -> None:
        if (obj.metadata.uid, operation) not in self._started:
            self._started[obj.metadata.uid, operation] = time.monotonic(), self._driver(obj)
            self._metrics.in_flight.inc()

    def _end(self, obj: _Timed, operation: str, status: str) -> None:
        """Record the duration of an operation, if it was started."""
        started = self._started.pop((obj.metadata.uid, operation), None)
        if started is None:
            return
        deleting = self._started.get((obj.metadata.uid, _DELETE), (0, None))
        driver = started[1] or self._driver(obj) or deleting[1] or "unknown"
        if isinstance(obj, VolumeSnapshot):
            noun, adopts = "Snapshot", obj.spec.source.volume_snapshot_content_name
        else:
            noun, adopts = "GroupSnapshot", obj.spec.source.volume_group_snapshot_content_name
        labels = driver, operation.format(noun), "pre-provisioned" if adopts else "dynamic", status
        self._metrics.in_flight.dec()
        self._metrics.seconds.labels(*labels).observe(time.monotonic() - started[0])

    def _driver(self, obj: _Timed) -> str | None:
        """The driver of the object's content, if the cache has that."""
        try:
            content = (
                self._cache[VolumeSnapshotContent].get(content_name(obj) or "")
                if isinstance(obj, VolumeSnapshot)
                else self._cache[VolumeGroupSnapshotContent].get(group_content_name(obj))
            )
        except UnreadableError:
            return None
        return content.spec.driver if content else None


def _was_cut(obj: _Timed) -> bool:
    return obj.ready or bool(obj.status and obj.status.creation_time)
