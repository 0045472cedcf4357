"""Backups, rules, restores over claims and rollbacks, with a SIGKILL right after each write that they can make."""

import asyncio
import itertools
import random

import pytest

from snapctl_controllers.api.backups import ApplicationRestore
from tests.chaos import checks
from tests.chaos.applications import STORAGE, Application, back_up_and_restore, delete_a_schedule_under_its_rules
from tests.chaos.crashes import CrashPoints, until_a_crash
from tests.chaos.rollbacks import Database
from tests.chaos.settings import IS_LONG
from tests.chaos.world import QUICK_RETRIES
from tests.support.storage import built_in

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


async def nothing_is_lost_or_left(world):
    await checks.applications_are_whole(world)
    await checks.in_the_end(world, checks.storage_problems, world)
    checks.expect_none(checks.log_problems(world))


async def test_a_crash_after_any_write_loses_no_data_and_thaws_what_was_frozen(world, points, replica):
    async def live(name, story, *options):
        await points.live_through(replica, story(world, name, random.Random(name), *options), points.BY_CODE)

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


@pytest.mark.parametrize(
    "storages",
    [
        ("staged", "staged"),
        ("in-place", "in-place-failing"),
        *([("staged", "in-place"), ("staged", "staged-failing"), ("staged", "in-place-failing")] if IS_LONG else []),
    ],
    ids=" and ".join,
)
async def test_a_crash_after_any_write_of_a_rollback_leaves_all_claims_old_or_all_new(world, points, storages):
    await world.cluster.install(*built_in("rollback"))
    await world.start("storage", ["snapshot", "content", "local-driver"], *QUICK_RETRIES)
    replica = await world.start("rollback", ["rollback"], *QUICK_RETRIES, restarted=False, crashes=points)
    database = Database(world, "db", *storages)
    await database.install()
    await points.live_through(replica, database.roll_back(), points.BY_OBJECT)
    print(f"\n{len(points.visited)} crashes, after:", *points.visited, sep="\n  ")
    await database.remove()
    await nothing_is_lost_or_left(world)
    if "staged-failing" not in storages:
        for module in ("state", "safety", "old_volume", "removal", "workloads", "undo"):
            assert any(f" {module}:" in point for point in points.visited), module
