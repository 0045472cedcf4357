"""Backups, rules and restores over claims, with a SIGKILL right after each write that their code can make."""

import asyncio
import itertools
import random

import pytest

from snapctl_controllers.api.backups import ApplicationRestore
from tests.chaos import checks
from tests.chaos.applications import STORAGE, Application, back_up_and_restore, delete_a_schedule_under_its_rules
from tests.chaos.crashes import CrashPoints
from tests.chaos.settings import IS_LONG
from tests.chaos.world import QUICK_RETRIES

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.fixture
def points(tmp_path):
    return CrashPoints(tmp_path / "crashes")


@pytest.fixture
async def replica(world, points):
    """The process that crashes. The snapshot controllers and the driver have crash points of their own."""
    await world.start("storage", ["snapshot", "content", "local-driver"], *QUICK_RETRIES)
    yield await world.start("backup", ["backup", "schedule"], *QUICK_RETRIES, restarted=False, crashes=points)
    print(f"\n{len(points.visited)} crashes, after:", *points.visited, sep="\n  ")


async def until_a_crash(replica, life):
    while replica.alive and not life.done():
        await asyncio.wait([life], timeout=0.02)


async def nothing_is_lost_or_left(world):
    await checks.applications_are_whole(world)
    await checks.in_the_end(world, checks.storage_problems, world)
    checks.expect_none(checks.log_problems(world))


async def test_a_crash_after_any_write_loses_no_data_and_thaws_what_was_frozen(world, points, replica):
    async def live(name, story, *options):
        life = asyncio.create_task(story(world, name, random.Random(name), *options))
        while not life.done() or not replica.alive:
            points.arm(points.BY_CODE)
            await until_a_crash(replica, life)
            if not points.disarm():
                await replica.exit()
                replica.start()
        await life

    # A crash takes the next process down other paths, so the long run goes on until it finds no new write.
    for number in itertools.count():
        known = len(points.visited)
        for storage in STORAGE:
            await live(f"{storage}-{number}", back_up_and_restore, storage)
        await live(f"schedule-{number}", delete_a_schedule_under_its_rules)
        if not IS_LONG or len(points.visited) == known:
            break
    await nothing_is_lost_or_left(world)
    assert world.replacements["Successful"] and world.replacements["Failed"]
    for module in ("record", "old_volume", "staging", "removal", "workloads", "undo"):
        assert any(f" {module}:" in point for point in points.visited), module


@pytest.mark.skipif(not IS_LONG, reason="it takes minutes; see make chaos")
@pytest.mark.parametrize("storage", ["staged", "in-place"])
async def test_a_restore_that_is_deleted_after_any_write_loses_no_data(world, points, replica, storage):
    for number in itertools.count():
        application = Application(world, f"life-{number}", storage)
        await application.install()
        assert await application.back_up()
        points.arm(application.name)
        await application.start_restore()
        life = asyncio.create_task(application.check_restore())
        await until_a_crash(replica, life)
        if points.disarm():
            await life
            await application.remove()
            break
        life.cancel()
        await replica.exit()
        await world.delete(ApplicationRestore, application.name)
        replica.start()
        await application.give_up_restore()
        await application.remove()
    await nothing_is_lost_or_left(world)
    assert world.replacements["deleted"] > 10
