"""The invariants of shards, with real processes under every fault."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest

from snapctl.testing import Cluster
from tests.chaos import checks
from tests.chaos.faults import storm
from tests.chaos.settings import SEED, SETTINGS, SHORT
from tests.chaos.sharded_operator import STEPS
from tests.chaos.sharded_world import ShardedWorld, ShardFaults

pytestmark = pytest.mark.slow


@pytest.fixture
def opened(own_plane, launcher, tmp_path):
    @asynccontextmanager
    async def opened(settings, breakage=None):
        async with (
            Cluster(own_plane) as cluster,
            ShardedWorld(cluster, launcher, tmp_path, settings).open(breakage) as it,
        ):
            yield it

    return opened


@pytest.mark.timeout(SETTINGS.duration + 600)
async def test_under_every_fault_each_shard_has_one_owner_at_a_time(opened):
    async with opened(SETTINGS) as world, asyncio.TaskGroup() as tasks:
        faults, calm = ShardFaults(world, SEED), asyncio.Event()
        tasks.create_task(storm(faults, SETTINGS.duration, calm))
        while not calm.is_set():
            await world.want_more()
            await asyncio.sleep(0.5)
        await world.is_served()
        checks.expect_none(await world.problems() + checks.log_problems(world))
        assert faults.felt.keys() == {each.__name__ for each in (*faults.network, *faults.servers, *faults.processes)}
        passes = sum(len(world.said(each, "start")) for each in world.replicas)
        print(
            f"{faults.felt.total()} faults, {sum(each.starts - 1 for each in world.replicas)} restarts, {passes} passes"
        )


@pytest.mark.timeout(600)
async def test_a_kill_at_each_step_of_a_hand_over_is_taken_over(opened):
    async with opened(SHORT) as world:
        for step in STEPS:
            await ShardFaults(world, SEED).kill_at(step)
        checks.expect_none(await world.problems() + checks.log_problems(world))


async def test_the_checks_fail_if_a_paused_replica_goes_on(opened):
    async with opened(SHORT, "no_shard_fence") as world:
        await ShardFaults(world, SEED).pause(random.Random(SEED))

        async def found():
            problems = " ".join(await world.problems())
            return "without its Lease" in problems and "overlap" in problems

        await world.cluster.eventually(found, timeout=60)
