"""The metrics of API requests, under client-go's `rest_client_*` names."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)
_BYTES = (64, 256, 512, *(1024 * 4**power for power in range(8)))


class RestMetrics:
    """The counters and histograms that a `Transport` updates. With no registry, they are not exported."""

    def __init__(self, registry: CollectorRegistry | None) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"rest_client_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"rest_client_{name}", text, labels, buckets=buckets, registry=registry)

        by_verb = ("verb", "host")
        # Cached, since finding a series by its labels costs more than counting in it.
        self.requests = cache(counter("requests_total", "Requests sent.", "code", "method", "host").labels)
        self.retries = counter("request_retries_total", "Requests sent again.", "code", *by_verb)
        duration = histogram("request_duration_seconds", "Time to an answer.", _SECONDS, *by_verb)
        self.throttled = histogram("rate_limiter_duration_seconds", "Time held back.", _SECONDS, *by_verb)
        self.dns = histogram("dns_resolution_duration_seconds", "Time to resolve a name.", _SECONDS, "host")
        sent = histogram("request_size_bytes", "Size of a request's body.", _BYTES, *by_verb)
        received = histogram("response_size_bytes", "Size of an answer's body.", _BYTES, *by_verb)
        self.histograms = cache(lambda *labels: [each.labels(*labels) for each in (duration, sent, received)])
