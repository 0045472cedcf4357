import pytest
from prometheus_client import CollectorRegistry

from workqueue import LOW_PRIORITY, QueueCollector

US = 1e-6
LABELS = {"name": "test", "controller": "test"}


@pytest.fixture
def registry(queue):
    registry = CollectorRegistry()
    registry.register(QueueCollector([queue]))
    return registry


@pytest.fixture
def read(registry):
    return lambda name, **labels: registry.get_sample_value(f"workqueue_{name}", LABELS | labels)


async def test_metrics_follow_a_key_through_the_queue(queue, clock, read):
    queue.add("foo")
    assert (read("adds_total"), read("depth", priority="0")) == (1, 1)
    clock.advance(50 * US)
    await queue.get()
    assert (read("queue_duration_seconds_sum"), read("depth", priority="0")) == (50 * US, 0)
    for _ in range(5):
        queue.add("foo")
    assert (read("adds_total"), read("depth", priority="0")) == (2, 1)
    clock.advance(25 * US)
    queue.done("foo")
    assert (read("work_duration_seconds_sum"), read("depth", priority="0")) == pytest.approx((25 * US, 1))
    await queue.get()
    assert read("queue_duration_seconds_sum") == pytest.approx(75 * US)
    clock.advance(1000 * US)
    assert read("unfinished_work_seconds") == read("longest_running_processor_seconds") == pytest.approx(0.001)
    queue.done("foo")
    assert (read("work_duration_seconds_sum"), read("work_duration_seconds_count")) == pytest.approx((1025 * US, 2))
    assert [read("queue_duration_seconds_bucket", le=f"9.999999999999999e-0{n}") for n in (6, 5)] == [0, 2]


async def test_gauges_of_running_work_stop_at_shutdown(queue, clock, read):
    for key in "ab":
        queue.add(key)
        await queue.get()
        clock.advance(1)
    assert (read("unfinished_work_seconds"), read("longest_running_processor_seconds")) == (3, 2)
    queue.shut_down()
    clock.advance(1)
    assert (read("unfinished_work_seconds"), read("longest_running_processor_seconds")) == (0, 0)


def test_depth_is_by_priority_and_a_delayed_key_is_only_a_retry(queue, read):
    queue.add("old", priority=LOW_PRIORITY)
    queue.add_after("later", 1)
    queue.add_rate_limited("later")
    assert (read("depth", priority="-100"), read("depth", priority="0")) == (1, 0)
    assert (read("adds_total"), read("retries_total")) == (1, 2)


def test_names_types_and_buckets_are_those_of_client_go(registry):
    families = {family.name.removeprefix("workqueue_"): family for family in registry.collect()}
    assert {name: family.type for name, family in families.items()} == {
        **dict.fromkeys(["depth", "unfinished_work_seconds", "longest_running_processor_seconds"], "gauge"),
        **dict.fromkeys(["adds", "retries"], "counter"),
        **dict.fromkeys(["queue_duration_seconds", "work_duration_seconds"], "histogram"),
    }
    for name in ("queue_duration_seconds", "work_duration_seconds"):
        bounds = " ".join(sample.labels["le"] for sample in families[name].samples if "le" in sample.labels)
        assert (
            bounds == "1e-08 1e-07 1e-06 9.999999999999999e-06 9.999999999999999e-05 0.001 0.01 0.1 1 10 100 1000 +Inf"
        )
