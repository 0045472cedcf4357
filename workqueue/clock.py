"""Time as the queue sees it, so that tests can replace it."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Protocol


class Timer(Protocol):
    """What `Clock.call_later` returns."""

    def cancel(self) -> None: ...


class Clock:
    """The real clock."""

    def monotonic(self) -> float:
        """Seconds since some fixed moment."""
        return time.monotonic()

    def now(self) -> datetime:
        """The time of day, in UTC."""
        return datetime.now(UTC)

    def call_later(self, delay: float, callback: Callable[[], object]) -> Timer:
        """Call back after `delay` seconds, unless the result is cancelled first."""
        return asyncio.get_running_loop().call_later(delay, callback)


@dataclass(order=True)
class _ManualTimer:
    """A callback that runs when the manual clock is advanced to its time."""

    due: float
    serial: int
    callback: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


class ManualClock(Clock):
    """Virtual time: it stands still until `advance` is called."""

    def __init__(self) -> None:
        self._started = datetime.now(UTC)
        self._elapsed = 0.0
        self._timers: list[_ManualTimer] = []
        self._serials = itertools.count()

    def monotonic(self) -> float:
        return self._elapsed

    def now(self) -> datetime:
        return self._started + timedelta(seconds=self.monotonic())

    def call_later(self, delay: float, callback: Callable[[], object]) -> Timer:
        timer = _ManualTimer(self._elapsed + max(delay, 0), next(self._serials), callback)
        heapq.heappush(self._timers, timer)
        return timer

    def advance(self, seconds: float) -> None:
        """Move forward, firing each timer on the way at its own time."""
        if seconds < 0:
            raise ValueError(f"a clock cannot go back, but was asked to advance by {seconds} s")
        end = self._elapsed + seconds
        while self._timers and self._timers[0].due <= end:
            timer = heapq.heappop(self._timers)
            self._elapsed = timer.due
            if timer.callback is not None:
                timer.callback()
        self._elapsed = end
