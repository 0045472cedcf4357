"""Users at work on two replicas and a driver, under every fault. The seed fixes the choices, not the timing."""

import asyncio
import itertools
import random
import time
import traceback

import pytest

from tests.chaos import applications, checks
from tests.chaos.faults import Faults, storm
from tests.chaos.settings import IS_LONG, SEED, SETTINGS, SHORT
from tests.chaos.slots import Slots
from tests.chaos.stories import STORIES
from tests.chaos.world import CONTROLLERS, Violation

pytestmark = pytest.mark.slow

MOST_STORIES_AT_ONCE = 24


async def users(world, slots, calm, with_applications):
    """New stories begin whether or not the earlier ones get on, so there is always work to disturb."""
    chance, under_way = random.Random(SEED), set()
    async with asyncio.TaskGroup() as stories:
        for number in itertools.count():
            while len(under_way) >= MOST_STORIES_AT_ONCE and not calm.is_set():
                await asyncio.sleep(0.1)
            if calm.is_set():
                break
            story = chance.choice(applications.STORIES if with_applications and number % 4 == 1 else STORIES)(
                world, f"story-{number}", random.Random(chance.random())
            )
            under_way.add(task := stories.create_task(story))
            task.add_done_callback(under_way.discard)
            if number % 10 == 9:
                await slots.delete_successes("schedule-0")
            await asyncio.sleep(chance.uniform(0.1, 0.7))
    return number


async def run(world, settings, breakage=None):
    print(f"\nSeed {SEED}")
    for name in ("replica-a", "replica-b"):
        await world.start(name, CONTROLLERS, "--leader-election", *settings.flags, breakage=breakage)
    await world.start("driver", ["local-driver"], *settings.flags, breakage=breakage and "slow_restores")
    await checks.warm_up(world)
    before, after = await checks.holdings_at_rest(world), {}

    world.replacements.clear()
    slots, faults, calm = Slots(world), Faults(world, SEED, settings.lease_duration), asyncio.Event()
    await asyncio.gather(*(slots.add_schedule(f"schedule-{number}") for number in range(3)))
    began = time.monotonic()
    async with asyncio.TaskGroup() as tasks:
        # A backup outlasts the short patience of a run that is meant to fail.
        told = tasks.create_task(users(world, slots, calm, with_applications=breakage is None))
        tasks.create_task(storm(faults, settings.duration, calm))
        await calm.wait()
        ended = time.monotonic()
    await slots.suspend()
    checks.expect_none(slots.repeats)
    await checks.applications_are_whole(world)
    await checks.in_the_end(world, slots.unsettled)
    await checks.in_the_end(world, checks.storage_problems, world)
    await checks.in_the_end(world, checks.cache_problems, world)
    settled = time.monotonic()

    await world.leader()
    resumed = await checks.work_resumes_after_silence(world, settings.resume_limit)
    world.kept |= await slots.files_of_runs()
    await checks.snapshots_restore(world)
    await checks.everything_can_be_deleted(world)
    await checks.in_the_end(world, checks.cache_problems, world)
    await checks.in_the_end(world, checks.growth_problems, world, before, after)
    checks.expect_none(checks.log_problems(world))
    assert faults.felt.keys() == {each.__name__ for each in (*faults.network, *faults.servers, *faults.processes)}

    print(f"{faults.felt.total()} faults in {ended - began:.0f} s: {dict(faults.felt)}")
    print(f"{told.result()} stories, {world.restores} restores compared, {len(slots.succeeded)} slots served")
    print(f"Restores over claims: {dict(world.replacements)}; {len(world.kubelet.log)} rule commands")
    print(f"{sum(replica.starts - 1 for replica in world.replicas)} restarts; settled in {settled - ended:.1f} s")
    print(f"Work resumed {resumed:.1f} s after every connection fell silent")
    for role, held in after.items():
        changes = (
            f"{name} {before[role][name]:.0f} to {held[name]:.0f}" for name in ("tasks", "descriptors", "memory")
        )
        print(f"The {role}, {held['age']:.0f} s old: {', '.join(changes)} MiB")


@pytest.mark.timeout(SETTINGS.duration + 900)
async def test_nothing_is_lost_leaked_or_repeated(world):
    world.patience = 300 if IS_LONG else 120
    await run(world, SETTINGS)


@pytest.mark.skipif(not IS_LONG, reason="each takes up to a minute; see make chaos")
@pytest.mark.parametrize(
    ("breakage", "finding"),
    [
        ("no_restore_hold", "-restored is not bound"),
        ("no_lease_fence", "woke without the Lease"),
        ("served_slots_are_forgotten", "ran after its slot had succeeded"),
    ],
)
async def test_the_whole_run_fails_if_a_rule_is_broken(world, breakage, finding):
    world.patience = 30
    with pytest.raises((Violation, ExceptionGroup)) as failure:
        await run(world, SHORT, breakage)
    assert finding in "".join(traceback.format_exception(failure.value))
