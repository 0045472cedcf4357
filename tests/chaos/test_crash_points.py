"""One life of a snapshot for each write that the controllers and the driver make, with a SIGKILL right after it."""

import asyncio
import itertools

import pytest

from snapctl_controllers.api import VolumeSnapshot
from tests.chaos import checks
from tests.chaos.crashes import STORAGE_WRITES, CrashPoints
from tests.chaos.world import QUICK_RETRIES

pytestmark = pytest.mark.slow


async def whole_life(world, name):
    await world.add_claim(name)
    files = await world.write(name, name)
    await world.add_snapshot(name, name)
    await world.ready(name)
    await world.write(name, "later")
    await world.add_claim(f"{name}-restored", name)
    await world.delete(VolumeSnapshot, name)
    await world.expect_restored(f"{name}-restored", files)
    await checks.everything_can_be_deleted(world)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("user", ["carries on", "deletes everything before the restart"])
async def test_a_crash_after_any_write_loses_and_leaks_nothing(world, tmp_path, user):
    points = CrashPoints(tmp_path / "crashes")
    controllers = ["snapshot", "content", "local-driver"]
    replica = await world.start("all", controllers, *QUICK_RETRIES, restarted=False, crashes=points)

    for number in itertools.count():
        points.arm(f"life-{number}")
        life = asyncio.create_task(whole_life(world, f"life-{number}"))
        while replica.alive and not life.done():
            await asyncio.wait([life], timeout=0.02)
        if life.done():
            await life
            if points.disarm():
                break  # a whole life had no write that was new
        await replica.exit()
        if user != "carries on":
            life.cancel()
            await asyncio.wait([life])
            await checks.delete_everything(world)
            life = checks.everything_can_be_deleted(world)
        replica.start()
        await life

    print(f"\n{len(points.visited)} crashes, after:", *points.visited, sep="\n  ")
    await checks.in_the_end(world, checks.cache_problems, world)
    checks.expect_none(checks.log_problems(world))
    assert {f"{write} #1" for write in STORAGE_WRITES} <= set(points.visited)
