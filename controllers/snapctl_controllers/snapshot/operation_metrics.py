"""Upstream's `snapshot_controller_*` metrics, on how long creating and deleting snapshots takes."""

import time

from prometheus_client import Gauge, Histogram

from snapctl import Runtime, UnreadableError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.common.binding import content_name, was_taken

_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60, 120, 300, 600)
_CUT, _READY, _DELETE = "CreateSnapshot", "CreateSnapshotAndReady", "DeleteSnapshot"


class OperationMetrics:
    """Times each snapshot's operations from watch events, so that none is left in flight by mistake."""

    def __init__(self, runtime: Runtime) -> None:
        self._contents = runtime.cache[VolumeSnapshotContent]
        # By UID and operation: when it began, and the driver as far as was known then.
        self._started: dict[tuple[str, str], tuple[float, str | None]] = {}
        self._seconds = Histogram(
            "snapshot_controller_operation_total_seconds",
            "Time that an operation on a snapshot took.",
            ["driver_name", "operation_name", "snapshot_type", "operation_status"],
            buckets=_BUCKETS,
            registry=runtime.registry,
        )
        in_flight = Gauge("snapshot_controller_operations_in_flight", "Operations begun.", registry=runtime.registry)
        in_flight.set_function(lambda: len(self._started))
        self.subscriptions = [
            informer.add_event_handler(
                on_add=self._on_add, on_update=lambda _, new: self._on_change(new), on_delete=self._on_delete
            )
            for informer in runtime.cache[VolumeSnapshot].informers
        ]

    def _on_add(self, snapshot: VolumeSnapshot) -> None:
        if not snapshot.metadata.deletion_timestamp:
            if not was_taken(snapshot):
                self._start(snapshot, _CUT)
            if not snapshot.ready:
                self._start(snapshot, _READY)
        self._on_change(snapshot)

    def _on_change(self, snapshot: VolumeSnapshot) -> None:
        if was_taken(snapshot):
            self._end(snapshot, _CUT, "success")
        if snapshot.ready:
            self._end(snapshot, _READY, "success")
        if snapshot.metadata.deletion_timestamp:
            self._start(snapshot, _DELETE)

    def _on_delete(self, snapshot: VolumeSnapshot) -> None:
        for operation, status in ((_CUT, "cancel"), (_READY, "cancel"), (_DELETE, "success")):
            self._end(snapshot, operation, status)

    def _start(self, snapshot: VolumeSnapshot, operation: str) -> None:
        self._started.setdefault((snapshot.metadata.uid, operation), (time.monotonic(), self._driver(snapshot)))

    def _end(self, snapshot: VolumeSnapshot, operation: str, status: str) -> None:
        """Record the duration of an operation, if it was started."""
        started = self._started.pop((snapshot.metadata.uid, operation), None)
        if started is not None:
            deleting = self._started.get((snapshot.metadata.uid, _DELETE), (0, None))
            driver = started[1] or self._driver(snapshot) or deleting[1] or "unknown"
            kind = "pre-provisioned" if snapshot.spec.source.volume_snapshot_content_name else "dynamic"
            self._seconds.labels(driver, operation, kind, status).observe(time.monotonic() - started[0])

    def _driver(self, snapshot: VolumeSnapshot) -> str | None:
        """The driver of the snapshot's content, if the cache has that."""
        try:
            content = self._contents.get(content_name(snapshot) or "")
        except UnreadableError:
            return None
        return content.spec.driver if content else None
