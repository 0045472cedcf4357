"""`ExpiryClock`, which decides when a time has come so certainly that data may be deleted for it."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

from snapctl import Runtime
from snapctl_controllers.schedule.runs import CLOCK_SKEW, Run

# A node can boot with a wrong clock, and the API server may share it. This is how long it gets to be set right.
CLOCK_SETTLES_IN = timedelta(minutes=10)


class ExpiryClock:
    """Believes that a time has come only if our clock and the API server's agree, and ours has not just been set.

    The server's time is known from the creation of the newest run, plus the time that has passed since we saw that.
    """

    def __init__(self) -> None:
        # Each offset is a clock's time in seconds, less the monotonic time. The server's may be too low.
        self._own_offset = self._server_offset = -math.inf
        self._steady_since = 0.0

    def observe(self, runs: Iterable[Run], runtime: Runtime) -> None:
        """Take a reading of both clocks. Call it in every pass."""
        monotonic = runtime.monotonic()
        offset = runtime.now().timestamp() - monotonic
        if abs(offset - self._own_offset) > CLOCK_SKEW.total_seconds():
            self._steady_since, self._server_offset = monotonic, -math.inf
        self._own_offset = offset
        created = (run.created.timestamp() - monotonic for run in runs if run.created)
        self._server_offset = max([self._server_offset, *created])

    def seconds_until(self, moment: datetime, runtime: Runtime) -> float:
        """How long it will be until the moment has certainly come. It is 0 or less once it has."""
        by_both_clocks = moment.timestamp() - min(self._own_offset, self._server_offset)
        return max(by_both_clocks, self._steady_since + CLOCK_SETTLES_IN.total_seconds()) - runtime.monotonic()
