"""How long a key waits before it is tried again. All times are seconds."""

import math
from collections.abc import Hashable
from typing import Protocol

from workqueue.clock import Clock


class RateLimiter(Protocol):
    """What a queue asks of a rate limiter."""

    def when(self, key: Hashable) -> float:
        """Count a failure of `key` and return its delay."""

    def forget(self, key: Hashable) -> None:
        """Drop the failures of `key`."""

    def num_requeues(self, key: Hashable) -> int:
        """How often `key` has failed since it was last forgotten."""


class _FailureCounts:
    """The base of the rate limiters that count the failures of each key."""

    def __init__(self) -> None:
        self._failures: dict[Hashable, int] = {}

    def _count_failure(self, key: Hashable) -> int:
        self._failures[key] = count = self._failures.get(key, 0) + 1
        return count

    def forget(self, key: Hashable) -> None:
        self._failures.pop(key, None)

    def num_requeues(self, key: Hashable) -> int:
        return self._failures.get(key, 0)


class ExponentialRateLimiter(_FailureCounts):
    """Doubles each key's delay, from `base` up to `cap`."""

    def __init__(self, base: float = 0.001, cap: float = 1000.0) -> None:
        super().__init__()
        self._base = base
        self._cap = cap

    def when(self, key: Hashable) -> float:
        try:
            return min(math.ldexp(self._base, self._count_failure(key) - 1), self._cap)
        except OverflowError:
            return self._cap


class FastSlowRateLimiter(_FailureCounts):
    """Waits `fast` for a key's first `fast_attempts` failures, and `slow` from then on."""

    def __init__(self, fast: float, slow: float, fast_attempts: int) -> None:
        super().__init__()
        self._fast = fast
        self._slow = slow
        self._fast_attempts = fast_attempts

    def when(self, key: Hashable) -> float:
        return self._fast if self._count_failure(key) <= self._fast_attempts else self._slow


class BucketRateLimiter:
    """One token bucket for all keys: `rate` a second, after a first `burst`."""

    def __init__(self, rate: float, burst: int, *, clock: Clock | None = None) -> None:
        if not rate > 0 or burst < 1:
            raise ValueError(f"a bucket needs a rate above 0 and a burst of 1 or more, not {rate} and {burst}")
        self._rate = rate
        self._burst = burst
        self._clock = clock or Clock()
        self._tokens = float(burst)
        self._filled_at = self._clock.monotonic()

    def when(self, key: Hashable) -> float:
        now = self._clock.monotonic()
        # Below zero, tokens are a debt that later callers queue behind.
        self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._rate) - 1
        self._filled_at = now
        return max(0.0, -self._tokens / self._rate)

    def forget(self, key: Hashable) -> None:
        pass

    def num_requeues(self, key: Hashable) -> int:
        return 0


class MaxOfRateLimiter:
    """Asks every limiter and takes the longest delay."""

    def __init__(self, *limiters: RateLimiter) -> None:
        self._limiters = limiters

    def when(self, key: Hashable) -> float:
        return max((limiter.when(key) for limiter in self._limiters), default=0.0)

    def forget(self, key: Hashable) -> None:
        for limiter in self._limiters:
            limiter.forget(key)

    def num_requeues(self, key: Hashable) -> int:
        return max((limiter.num_requeues(key) for limiter in self._limiters), default=0)


class MaxWaitRateLimiter(MaxOfRateLimiter):
    """Caps the delays of another limiter."""

    def __init__(self, limiter: RateLimiter, cap: float) -> None:
        super().__init__(limiter)
        self._cap = cap

    def when(self, key: Hashable) -> float:
        return min(super().when(key), self._cap)


def default_controller_rate_limiter(*, clock: Clock | None = None) -> RateLimiter:
    """client-go's default: 5 ms doubling to 1000 s for each key, and 10 a second (burst 100) over all."""
    return MaxOfRateLimiter(ExponentialRateLimiter(0.005, 1000), BucketRateLimiter(10, 100, clock=clock))
