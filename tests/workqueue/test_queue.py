import asyncio
import weakref
from collections import Counter
from contextlib import suppress

import pytest

from tests.workqueue.support import MS, serve, settle
from workqueue import LOW_PRIORITY, ExponentialRateLimiter, ShutDownError, WorkQueue


@pytest.fixture(params=["plain", "drain"])
def shut_down(request, queue):
    async def plain():
        queue.shut_down()

    return plain if request.param == "plain" else queue.shut_down_with_drain


async def consume(queue, work):
    with suppress(ShutDownError):
        while True:
            key = await queue.get()
            work(key)
            await asyncio.sleep(0)
            queue.done(key)


async def hold(queue, *keys):
    for key in keys:
        queue.add(key)
        assert await queue.get() == key


async def test_many_producers_are_served_and_an_add_after_shutdown_is_not(queue, shut_down):
    async def produce(key):
        for _ in range(50):
            queue.add(key)
            await asyncio.sleep(0)

    served = set()
    consumers = asyncio.gather(*(consume(queue, served.add) for _ in range(10)))
    await asyncio.gather(*map(produce, range(50)))
    await shut_down()
    queue.add("late")
    await consumers
    assert (served, len(queue)) == (set(range(50)), 0)


async def test_keys_added_again_while_processing_leave_the_queue_empty(queue, shut_down):
    served = Counter()

    def work(key):
        served[key] += 1
        queue.add(key)

    for key in range(50):
        queue.add(key)
    consumers = asyncio.gather(*(consume(queue, work) for _ in range(10)))
    await settle()
    await shut_down()
    await consumers
    assert (len(served), len(queue)) == (50, 0)
    assert min(served.values()) >= 2


def test_length_does_not_count_a_duplicate(queue):
    assert [queue.add(key) or len(queue) for key in ("foo", "bar", "foo")] == [1, 2, 2]


async def test_a_key_added_while_processing_is_served_again(queue):
    await hold(queue, "foo")
    queue.add("foo")
    queue.done("foo")
    assert (await serve(queue), len(queue)) == (["foo"], 0)


async def test_a_key_added_twice_is_served_once_and_the_second_add_can_raise_it(queue):
    queue.add("foo", priority=LOW_PRIORITY)
    queue.add("bar", priority=LOW_PRIORITY)
    queue.add("bar")
    assert await serve(queue) == ["bar", "foo"]


async def test_a_key_added_twice_while_processing_waits_for_done(queue):
    await hold(queue, "foo")
    queue.add("foo")
    queue.add("foo", priority=1)
    second = asyncio.create_task(queue.get())
    await settle()
    assert not second.done()
    queue.done("foo")
    assert await second == "foo"
    queue.done("foo")
    assert len(queue) == 0


async def test_drain_returns_once_every_key_in_flight_is_done(queue):
    await hold(queue, "foo", "bar")
    drain = asyncio.create_task(queue.shut_down_with_drain())
    for key in ("foo", "bar"):
        await settle()
        assert not drain.done()
        queue.done(key)
    await drain


async def test_plain_shutdown_does_not_wait_for_keys_in_flight(queue):
    await hold(queue, "foo", "bar")
    queue.shut_down()
    assert queue.shutting_down
    with pytest.raises(ShutDownError, match="'test' is shut down"):
        await queue.get()


async def test_plain_shutdown_releases_a_blocked_drain(queue):
    await hold(queue, "foo")
    drain = asyncio.create_task(queue.shut_down_with_drain())
    await settle()
    assert not drain.done()
    queue.shut_down()
    await settle()
    assert drain.done()


async def test_a_key_dirtied_before_a_drain_is_served_once_more(queue):
    await hold(queue, "foo")
    queue.add("foo")
    drain = asyncio.create_task(queue.shut_down_with_drain())
    await settle()
    queue.done("foo")
    assert await serve(queue) == ["foo"]
    await drain
    with pytest.raises(ShutDownError):
        await queue.get()


async def test_a_done_key_is_not_kept_alive(queue, clock):
    key = type("Key", (), {})()
    alive = weakref.ref(key)
    queue.add_rate_limited(key)
    clock.advance(1)
    await serve(queue, 1)
    queue.forget(key)
    del key
    assert alive() is None


async def test_a_cancelled_getter_passes_its_key_on(queue):
    first, second = (asyncio.create_task(queue.get()) for _ in range(2))
    await settle()
    queue.add("foo")
    first.cancel()
    await settle()
    assert second.result() == "foo"


async def test_a_delayed_key_arrives_once(queue, clock):
    queue.add_after("foo", 50 * MS)
    assert len(queue) == 0
    clock.advance(60 * MS)
    assert await serve(queue) == ["foo"]
    clock.advance(10)
    assert len(queue) == 0


@pytest.mark.parametrize(("second", "present_at"), [(70, 60), (30, 40)])
async def test_the_earlier_of_two_delays_wins(queue, clock, second, present_at):
    queue.add_after("foo", 50 * MS)
    queue.add_after("foo", second * MS)
    clock.advance(present_at * MS)
    assert await serve(queue) == ["foo"]
    clock.advance(20 * MS)
    assert len(queue) == 0


async def test_a_key_delayed_later_does_not_disturb_the_others(queue, clock):
    queue.add_after("foo", 1)
    queue.add_after("bar", 50 * MS)
    clock.advance(60 * MS)
    assert await serve(queue) == ["bar"]
    queue.add_after("baz", 2)
    clock.advance(1)
    assert await serve(queue) == ["foo"]
    clock.advance(2)
    assert await serve(queue) == ["baz"]


async def test_delayed_keys_are_served_in_the_order_of_their_times(queue, clock):
    for delay in (1000, 500, 250):
        queue.add_after(delay, delay * MS)
    clock.advance(2)
    assert await serve(queue) == [250, 500, 1000]


async def test_rate_limited_adds_back_off_for_each_key_until_forgotten(clock):
    queue = WorkQueue(rate_limiter=ExponentialRateLimiter(MS, 1), clock=clock)

    async def delay_of(key):
        queue.add_rate_limited(key)
        started = clock.monotonic()
        while not queue:
            clock.advance(MS / 100)
        assert await serve(queue) == [key]
        return round((clock.monotonic() - started) / MS)

    assert [await delay_of(key) for key in ("one", "one", "two", "two")] == [1, 2, 1, 2]
    assert queue.num_requeues("one") == 2
    queue.forget("one")
    assert (queue.num_requeues("one"), await delay_of("one")) == (0, 1)


async def test_a_delay_works_on_the_real_clock():
    queue = WorkQueue()
    queue.add_after("foo", MS)
    assert (len(queue), await queue.get()) == (0, "foo")


@pytest.mark.parametrize("age", [0, 3600])
async def test_fresh_keys_go_ahead_of_a_backlog_however_old(queue, clock, age):
    for key in range(2000):
        queue.add(key, priority=LOW_PRIORITY)
    clock.advance(age)
    for _ in range(10):
        queue.add("fresh")
        assert "fresh" in await serve(queue, 2)
    for key in range(30):
        queue.add(("fresh", key))
    assert sum(isinstance(key, tuple) for key in await serve(queue, 41)) == 30


async def test_no_priority_starves_under_a_flood(queue, clock):
    waiting = {(priority, number) for priority in (LOW_PRIORITY, -1) for number in range(100)}
    for key in waiting:
        queue.add(key, priority=key[0])
    for turn in range(50 + 4 * 200):
        queue.add((turn, "a"))
        queue.add((turn, "b"), priority=turn % 2)
        waiting -= set(await serve(queue, 1))
        clock.advance(20 * MS)
    assert not waiting


async def test_a_retry_keeps_the_priority_of_its_key(queue, clock):
    queue.add("old", priority=LOW_PRIORITY)
    queue.add_rate_limited(await queue.get())
    queue.done("old")
    clock.advance(0.1)
    queue.add("fresh")
    assert await serve(queue) == ["fresh", "old"]
