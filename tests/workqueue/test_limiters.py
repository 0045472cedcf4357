import pytest

from tests.workqueue.support import MS
from workqueue import (
    BucketRateLimiter,
    ExponentialRateLimiter,
    FastSlowRateLimiter,
    MaxOfRateLimiter,
    MaxWaitRateLimiter,
    default_controller_rate_limiter,
)


def delays(limiter, count, key="one"):
    return [limiter.when(key) for _ in range(count)]


def check_counts_each_key(limiter, expected):
    assert (delays(limiter, 5), limiter.num_requeues("one")) == (expected, 5)
    assert (delays(limiter, 2, "two"), limiter.num_requeues("two")) == (expected[:2], 2)
    limiter.forget("one")
    assert (limiter.num_requeues("one"), limiter.when("one")) == (0, expected[0])


def test_exponential_doubles():
    check_counts_each_key(ExponentialRateLimiter(MS, 1), [MS, 2 * MS, 4 * MS, 8 * MS, 16 * MS])


@pytest.mark.parametrize(("base", "cap", "nth", "delay"), [(MS, 1000, 6, 32 * MS), (60, 3_600_000, 3, 240)])
def test_exponential_stays_at_its_cap_instead_of_overflowing(base, cap, nth, delay):
    answers = delays(ExponentialRateLimiter(base, cap), 2000)
    assert (answers[nth - 1], answers[1000], answers[-1]) == (delay, cap, cap)


def test_fast_slow_turns_slow():
    check_counts_each_key(FastSlowRateLimiter(5 * MS, 10, 3), [5 * MS] * 3 + [10] * 2)


def test_max_of_takes_the_longest_delay():
    limiter = MaxOfRateLimiter(FastSlowRateLimiter(5 * MS, 3, 3), ExponentialRateLimiter(MS, 1))
    check_counts_each_key(limiter, [5 * MS] * 3 + [3] * 2)


def test_max_wait_caps_only_long_delays():
    limiter = MaxWaitRateLimiter(FastSlowRateLimiter(5 * MS, 1000, 100), 500)
    assert delays(limiter, 200) == [5 * MS] * 100 + [500] * 100


def test_the_bucket_goes_into_debt_and_refills_no_further_than_its_burst(clock):
    limiter = BucketRateLimiter(2, 2, clock=clock)
    for _ in range(2):
        assert [limiter.when(key) for key in "abcd"] == [0, 0, 0.5, 1]
        clock.advance(100)
    assert limiter.num_requeues("a") == 0


@pytest.mark.parametrize(("rate", "burst"), [(0, 1), (float("nan"), 1), (1, 0)])
def test_a_bucket_that_could_never_fill_is_refused(rate, burst):
    with pytest.raises(ValueError, match="a bucket needs"):
        BucketRateLimiter(rate, burst)


def test_the_default_limits_each_key_and_all_together(clock):
    limiter = default_controller_rate_limiter(clock=clock)
    assert delays(limiter, 20)[::19] == [5 * MS, 1000]
    assert [limiter.when(key) for key in range(82)][-3:] == [5 * MS, 0.1, 0.2]
