"""A clock that runs, and that a test can push forward."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from workqueue import Clock, Timer


class AdvanceableClock(Clock):
    """Real time plus what `advance` has added. It drives `ctx.now()`, `requeue_after` and retries."""

    def __init__(self) -> None:
        self._ahead = 0.0
        self._timers: set[_Timer] = set()

    def monotonic(self) -> float:
        return time.monotonic() + self._ahead

    def now(self) -> datetime:
        return datetime.now(UTC) + timedelta(seconds=self._ahead)

    def call_later(self, delay: float, callback: Callable[[], object]) -> Timer:
        return _Timer(self, self.monotonic() + delay, callback)

    def advance(self, by: float | timedelta) -> None:
        """Jump forward. Timers that are now due fire as soon as the test awaits."""
        seconds = by.total_seconds() if isinstance(by, timedelta) else by
        if seconds < 0:
            raise ValueError(f"a clock cannot go back, but was asked to advance by {seconds} s")
        self._ahead += seconds
        for timer in self._timers:
            timer.reschedule()


class _Timer:
    """A callback that runs when the clock reaches a time, by waiting or by being advanced."""

    def __init__(self, clock: AdvanceableClock, due: float, callback: Callable[[], object]) -> None:
        self._clock = clock
        self._due = due
        self._callback = callback
        self._handle = self._schedule()
        clock._timers.add(self)

    def reschedule(self) -> None:
        self._handle.cancel()
        self._handle = self._schedule()

    def cancel(self) -> None:
        self._handle.cancel()
        self._clock._timers.discard(self)

    def _schedule(self) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self._due - self._clock.monotonic(), self._fire)

    def _fire(self) -> None:
        self._clock._timers.discard(self)
        self._callback()
