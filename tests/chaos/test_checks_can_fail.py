"""Each test breaks one rule in a real process, and a check of the chaos run must say so."""

import asyncio
import random
import signal
from contextlib import contextmanager

import pytest

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.storage import Claim
from tests.chaos import checks, groups, stories
from tests.chaos.applications import Application
from tests.chaos.rollbacks import Database
from tests.chaos.settings import SHORT
from tests.chaos.slots import Slots
from tests.chaos.world import CONTROLLERS, QUICK_RETRIES, Violation
from tests.support.storage import built_in

pytestmark = pytest.mark.slow


@contextmanager
def caught(world, pattern):
    """The test has waited for the damage, so the check need not wait for long."""
    world.patience = 0.5
    with pytest.raises(Violation, match=pattern):
        yield


async def start_broken(world, breakage, *flags):
    await world.start("all", [*CONTROLLERS, "local-driver"], *QUICK_RETRIES, *flags, breakage=breakage)


async def keep_a_snapshot(world):
    await stories.keep(world, "data", random.Random(0))


async def snapshot_is_gone(world):
    await world.delete(VolumeSnapshot, "data")
    await world.cluster.wait_gone(VolumeSnapshot, "data", timeout=world.patience)


async def test_a_snapshot_of_other_bytes(world):
    await start_broken(world, "wrong_bytes")
    await keep_a_snapshot(world)
    with pytest.raises(Violation, match="restored to other bytes"):
        await checks.snapshots_restore(world)


async def test_no_restore_hold(world):
    await world.start("replica", CONTROLLERS, breakage="no_restore_hold")
    driver = await world.start("driver", ["local-driver"])
    await keep_a_snapshot(world)
    driver.relay.delay(600, when=lambda it: (it.verb, it.resource) == ("watch", "persistentvolumeclaims"))
    await world.add_claim("restored", "data")
    await snapshot_is_gone(world)
    driver.relay.heal()
    driver.relay.cut()
    restored = await world.client.get(Claim, "restored")
    await world.cluster.eventually(lambda: world.cluster.events(restored, "ProvisioningFailed"))
    with caught(world, "restored is not bound"):
        await world.expect_restored("restored", world.kept["data"])


@pytest.mark.parametrize(
    ("breakage", "finding"),
    [("no_snapshot_finalizers", "content snapcontent-.* is leaked"), ("data_is_not_deleted", "data of .* is leaked")],
)
async def test_a_leak(world, breakage, finding):
    await start_broken(world, breakage)
    await keep_a_snapshot(world)
    await snapshot_is_gone(world)
    with caught(world, finding):
        await checks.everything_can_be_deleted(world)


async def test_a_stuck_finalizer(world):
    await start_broken(world, "claim_is_not_released")
    await keep_a_snapshot(world)
    with caught(world, "pvc-as-source-protection is stuck on Claim data"):
        await checks.everything_can_be_deleted(world)


async def test_a_repeated_slot(world):
    await start_broken(world, "served_slots_are_forgotten")
    slots = Slots(world)
    await slots.add_schedule("data")
    await world.cluster.eventually(lambda: slots.delete_successes("data"))
    assert "ran after its slot had succeeded" in (await world.cluster.eventually(lambda: slots.repeats))[0]


async def test_a_dropped_watch_event(world):
    await start_broken(world, "dropped_watch_event")
    await keep_a_snapshot(world)
    await checks.everything_can_be_deleted(world)
    with caught(world, "caches PersistentVolume pvc-.*, but it is None"):
        await checks.in_the_end(world, checks.cache_problems, world)


async def test_leaked_tasks_sockets_and_memory(world):
    await start_broken(world, "hoarding")
    before = await checks.holdings_at_rest(world)
    await keep_a_snapshot(world)
    with caught(world, "(?s)grown in tasks.*grown in descriptors.*grown in memory"):
        await checks.in_the_end(world, checks.growth_problems, world, before, {})


async def test_no_lease_fence(world):
    replica = await world.start("replica", CONTROLLERS, "--leader-election", *SHORT.flags, breakage="no_lease_fence")
    await world.leader()

    async def end_it_once_it_has_written():
        await world.until(world.snapshots, "data", lambda it: it and it.status, "has no status")
        replica.signal(signal.SIGKILL)

    ending = asyncio.create_task(end_it_once_it_has_written())
    with pytest.raises(Violation, match="woke without the Lease, and sent patch volumesnapshots"):
        await checks.paused_leader_starts_no_write(
            world, SHORT.lease_duration, lambda: world.add_snapshot("data", "no-such-claim")
        )
    await ending


async def test_a_silence_that_is_noticed_too_late(world):
    await start_broken(world, None, "--connection-deadline=3s")
    with pytest.raises(Violation, match=r"after the silence; the limit is 0\.5 s"):
        await checks.work_resumes_after_silence(world, 0.5)


async def backed_up(world, storage="staged"):
    application = Application(world, "data", storage)
    await application.install()
    assert await application.back_up()
    return application


async def test_an_old_volume_that_goes_before_the_new_one_is_filled(world):
    await start_broken(world, "old_volume_is_not_kept")
    await (await backed_up(world, "in-place-failing")).start_restore()
    await world.cluster.eventually(lambda: world.last_good.problems)
    with caught(world, "was deleted before any other held the restored data"):
        await checks.applications_are_whole(world)


async def test_a_successful_restore_of_other_bytes(world):
    await start_broken(world, "volumes_are_not_filled")
    application = await backed_up(world)
    await application.start_restore()
    with pytest.raises(Violation, match="is Successful, but differs from its backup"):
        await application.check_restore()


async def test_a_pre_rule_without_its_post_rule(world):
    await start_broken(world, "post_rule_is_forgotten")
    await backed_up(world)
    with caught(world, "pod data got a pre rule, and no post rule after it"):
        await checks.applications_are_whole(world)


@pytest.mark.parametrize(
    ("breakage", "storage", "finding"),
    [
        ("pods_are_not_waited_for", "staged", "went on under a running pod"),
        ("swaps_are_not_undone", "in-place-failing", "is Failed, and claim db-. has other data"),
        ("workloads_are_not_started", "staged", "Deployment db is still stopped"),
    ],
)
async def test_a_rollback_that_does_harm(world, breakage, storage, finding):
    await world.cluster.install(*built_in("rollback"))
    await world.start("all", ["snapshot", "content", "local-driver", "rollback"], *QUICK_RETRIES, breakage=breakage)
    database = Database(world, "db", "staged", storage)
    await database.install()
    with pytest.raises(Violation, match=finding):
        await database.roll_back()


async def test_a_group_that_keeps_its_claims(world):
    async with groups.GroupedClaims(world, "ab").open() as claims:
        await world.start("all", groups.CONTROLLERS, *QUICK_RETRIES, breakage="group_sources_are_not_released")
        group = await claims.make("group")
        with caught(world, "snapctl.io/group-source is stuck on Claim a"):
            await claims.check(group)
