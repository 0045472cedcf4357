import asyncio
import functools

import pytest
from structlog.testing import capture_logs

from tests.workqueue.support import MS, serve, settle
from workqueue import Clock, ManualClock, WorkQueue, parallelize


async def fail():
    raise OSError("no luck")


async def await_something_cancelled():
    future = asyncio.Future()
    future.cancel()
    await future


async def cancel_own_task():
    asyncio.current_task().cancel()
    await asyncio.sleep(0)


@pytest.mark.parametrize("failure", [fail, await_something_cancelled, cancel_own_task])
async def test_a_failed_key_is_retried_with_backoff_and_the_worker_lives_on(queue, clock, failure):
    tried_at = []

    async def sync(key):
        tried_at.append(clock.monotonic())
        if len(tried_at) < 3:
            await failure()

    queue.add("foo")
    with capture_logs() as logs:
        running = asyncio.create_task(queue.run(sync))
        for _ in range(8):
            await settle()
            clock.advance(5 * MS)
        queue.shut_down()
        await running
    assert tried_at == pytest.approx([0, 5 * MS, 15 * MS])
    assert [(log["event"], log["key"]) for log in logs] == [("sync failed", "foo")] * 2
    assert queue.num_requeues("foo") == 0


@pytest.mark.parametrize("swallowed", [False, True])
async def test_cancelling_run_stops_its_workers_and_loses_no_key(queue, swallowed):
    ended = []

    async def sync(key):
        try:
            await asyncio.Future()
        except asyncio.CancelledError:
            ended.append(key)
            if not swallowed:
                raise

    for key in "abc":
        queue.add(key)
    running = asyncio.create_task(queue.run(sync, workers=2))
    await settle()
    running.cancel()
    await settle()
    assert running.cancelled()
    assert (sorted(ended), sorted(await serve(queue))) == (["a", "b"], ["c"] if swallowed else ["a", "b", "c"])


def plain(key):
    raise AssertionError("it must not be called")


@pytest.mark.parametrize("sync", [plain, functools.partial(plain), ManualClock().advance, print])
async def test_a_plain_def_is_refused_before_any_key_arrives(queue, sync):
    with pytest.raises(TypeError, match=r"must be an async def.*asyncio\.to_thread"):
        await queue.run(sync)


async def test_whatever_wraps_an_async_def_is_accepted():
    async def sync(key):
        served.append(key)

    class Syncer:
        __call__ = staticmethod(sync)

    served = []
    forms = [functools.partial(sync), lambda key: sync(key), functools.wraps(sync)(lambda key: sync(key)), Syncer()]
    for form in forms:
        queue = WorkQueue()
        queue.add(form)
        queue.shut_down()
        await queue.run(form)
    assert served == forms


async def test_no_workers_is_refused(queue):
    with pytest.raises(ValueError, match="at least 1 worker"):
        await queue.run(asyncio.sleep, workers=0)
    with pytest.raises(ValueError, match="at least 1"):
        await parallelize(asyncio.sleep, [], workers=0)


@pytest.mark.parametrize("clock", [Clock(), ManualClock()], ids=["real", "virtual"])
async def test_a_queue_that_is_never_empty_yields_to_the_loop(queue):
    asyncio.get_running_loop().call_soon(queue.shut_down)
    for _ in range(1_000_000):
        queue.add("foo")
        if not await serve(queue):
            break
    assert queue.shutting_down


@pytest.mark.parametrize(("pieces", "chunk_size"), [(1000, 1), (1000, 10), (1000, 100), (999, 13)])
async def test_parallelize_runs_each_piece_once(pieces, chunk_size):
    started, finished, in_flight = [], [], set()

    async def work(piece):
        started.append(piece)
        in_flight.add(len(started) - len(finished))
        await asyncio.sleep(0)
        finished.append(piece)

    await parallelize(work, range(pieces), workers=10, chunk_size=chunk_size)
    assert (sorted(finished), max(in_flight)) == (list(range(pieces)), 10)


async def test_parallelize_raises_the_first_failure_and_leaves_no_task():
    with pytest.raises(OSError, match="no luck"):
        await parallelize(lambda piece: piece(), [asyncio.Future, fail, asyncio.Future], workers=3)
    assert asyncio.all_tasks() == {asyncio.current_task()}
