"""The metrics of transfers."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from snapctl import Cache
from snapctl_controllers.api.transfers import Operation, Phase, VolumeTransfer

_RESULTS = ("Succeeded", "Retrying", "Failed")


class MoverMetrics(Collector):
    """Counts the attempts that end, and reports the cached transfers at scrape time."""

    def __init__(self) -> None:
        self.cache: Cache | None = None
        self._attempts: Counter[tuple[str, str]] = Counter()
        self._uploaded = 0

    def count(self, ended: VolumeTransfer) -> None:
        self._attempts[ended.spec.operation, ended.state.phase] += 1
        self._uploaded += ended.state.bytes_uploaded

    def collect(self) -> Iterator[Metric]:
        transfers = self.cache[VolumeTransfer].list(skip_unreadable=True) if self.cache else []
        counts = Counter((each.spec.operation, each.state.phase) for each in transfers)
        present = GaugeMetricFamily(
            "snapctl_transfers", "The VolumeTransfers that exist.", labels=["operation", "phase"]
        )
        attempts = CounterMetricFamily(
            "snapctl_transfer_attempts", "Attempts that have ended, by the phase after.", labels=["operation", "phase"]
        )
        for operation in get_args(Operation):
            for phase in get_args(Phase):
                present.add_metric([operation, phase], counts[operation, phase])
                if phase in _RESULTS:
                    attempts.add_metric([operation, phase], self._attempts[operation, phase])
        failing = GaugeMetricFamily(
            "snapctl_prunes_failing",
            "The claims in a location whose last attempt to forget and prune has failed.",
            labels=["namespace", "name"],
        )
        failed = {(it.spec.owner.namespace, it.spec.location, it.claim_key) for it in transfers if it.fails_to_prune}
        for location, count in Counter(each[:2] for each in failed).items():
            failing.add_metric(location, count)
        uploaded = CounterMetricFamily("snapctl_uploaded_bytes", "What backups added to repositories.", self._uploaded)
        yield from (present, attempts, failing, uploaded)
