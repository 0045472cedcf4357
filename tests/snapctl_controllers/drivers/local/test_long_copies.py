"""Long copies take turns, and hold up nothing else."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.drivers.local import store as store_module
from snapctl_controllers.drivers.local import turns
from tests.snapctl_controllers.drivers.local.support import describe, round_trip
from tests.support.storage import from_snapshot


@pytest.mark.parametrize("long", ["snapshots", "restores"])
async def test_small_requests_finish_while_eight_copies_are_stuck(nodes, storage, cluster, monkeypatch, long):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(5))  # as on a node with one core
    stuck, release = [], threading.Event()
    function = {"snapshots": "copy_volume", "restores": "copy_snapshot"}[long]
    copy = getattr(store_module, function)

    def copy_late(*arguments, **options):
        if len(stuck) < 8:
            stuck.append(True)
            release.wait()
        return copy(*arguments, **options)

    async with nodes.running():
        await nodes.add_claim()
        await nodes.path()
        await storage.add_snapshot(of_class=None)
        await storage.ready()
        monkeypatch.setattr(store_module, function, copy_late)
        try:
            for number in range(8):
                if long == "snapshots":
                    await storage.add_snapshot(f"long-{number}", of_class=None)
                else:
                    await nodes.add_claim(f"long-{number}", **from_snapshot("snap"))
            await cluster.eventually(lambda: len(stuck) == 8)
            await nodes.add_claim("empty")
            assert (await nodes.path("empty")).is_dir()
            small = await storage.add_snapshot("small", of_class=None)
            data = await nodes.snapshot_data("small")
            await cluster.client.delete(small)
            await cluster.wait_gone(VolumeSnapshot, "small")
            assert not data.exists()
        finally:
            release.set()
        for number in range(8):
            await (storage.ready if long == "snapshots" else nodes.path)(f"long-{number}")


@pytest.fixture
def turn(monkeypatch):
    """Another walk's turn, which lasts until it is set."""
    monkeypatch.setattr(turns, "_TURNS", turns.Turns())
    monkeypatch.setattr(turns, "_LONGEST_TURN_SECONDS", 600)
    return turns._TURNS.take()


def test_a_short_copy_needs_no_turn_and_a_long_one_waits_for_it(store, volume, turn):
    (volume / "file").touch()
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(round_trip, store, volume, "short").result(30)
            for number in range(turns._STEPS_PER_TURN):
                (volume / str(number)).touch()
            long = pool.submit(round_trip, store, volume, "long")
            while not turns._TURNS._queue.locked():
                assert not long.done()
        finally:
            turn.set()
        assert describe(long.result(30)) == describe(volume)


def test_a_turn_that_is_never_ended_runs_out():
    each = turns.Turns()
    with ThreadPoolExecutor() as pool:
        stuck = each.take()
        try:
            assert pool.submit(each.take).result(30) is not stuck
        finally:
            stuck.set()
