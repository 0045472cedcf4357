"""Telling when another's Lease has expired.

Times in the Lease are never compared with ours: it expires its own duration after we last saw it change.
"""

import time
from dataclasses import dataclass, field
from typing import Any

Lease = dict[str, Any]


def elapsed() -> float:
    """Seconds since boot. Unlike the monotonic clock, this also runs while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()


def holder_of(lease: Lease) -> str:
    return lease.get("spec", {}).get("holderIdentity") or ""


@dataclass
class Sighting:
    """What we last saw of one Lease, and since when it has been so."""

    lease: Lease = field(default_factory=dict)
    """The last that existed: a holder may still be at work under a Lease that was deleted."""
    _spec: dict[str, Any] | None = None
    _since: float = 0

    def note(self, lease: Lease | None) -> None:
        spec = None if lease is None else lease.get("spec", {})
        if spec != self._spec:
            self._spec, self._since = spec, elapsed()
        if lease is not None:
            self.lease = lease

    @property
    def remaining(self) -> float:
        """The seconds until the Lease is free, which is 0 if it is."""
        if not holder_of(self.lease):
            return 0
        return max(0.0, self._since + float(self.lease["spec"].get("leaseDurationSeconds") or 0) - elapsed())
