"""The lives of snapshots and groups, with a SIGKILL right after each write that the controllers and the driver make."""

import asyncio
import itertools

import pytest

from snapctl_controllers.api import VolumeSnapshot
from tests.chaos import checks, groups
from tests.chaos.crashes import STORAGE_WRITES, CrashPoints, until_a_crash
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
        await until_a_crash(replica, life)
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


@pytest.mark.timeout(600)
async def test_a_group_is_cut_once_and_leaves_nothing_whichever_writes_are_followed_by_a_crash(world, tmp_path):
    async def life():
        await claims.take("group")
        await claims.delete("group")
        await claims.nothing_is_left()

    points = CrashPoints(tmp_path / "crashes")
    async with groups.GroupedClaims(world, "abc").open() as claims:
        replica = await world.start("all", groups.CONTROLLERS, *QUICK_RETRIES, restarted=False, crashes=points)
        await points.live_through(replica, life(), points.BY_OBJECT)
    print(f"\n{len(points.visited)} crashes, after:", *points.visited, sep="\n  ")
    checks.expect_none(checks.log_problems(world))
    for module in ("sources", "members", "deletion"):
        assert any(f" {module}:" in point for point in points.visited), module


@pytest.mark.timeout(600)
async def test_a_group_that_is_deleted_after_any_write_of_its_making_leaves_nothing(world, tmp_path):
    points = CrashPoints(tmp_path / "crashes")
    async with groups.GroupedClaims(world, "ab").open() as claims:
        replica = await world.start("all", groups.CONTROLLERS, *QUICK_RETRIES, restarted=False, crashes=points)
        for name in (f"life-{number}" for number in itertools.count()):
            points.arm(name)
            life = asyncio.create_task(claims.take(name))
            await until_a_crash(replica, life)
            if points.disarm():
                await life
                await claims.delete(name)
                await claims.nothing_is_left()
                break
            life.cancel()
            await replica.exit()
            await claims.delete(name)
            replica.start()
            await claims.nothing_is_left()
    print(f"\n{len(points.visited)} crashes, after:", *points.visited, sep="\n  ")
    checks.expect_none(checks.log_problems(world))
    assert len(points.visited) > 10
