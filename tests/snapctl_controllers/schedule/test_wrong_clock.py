"""A controller whose clock is wrong for a moment."""

from datetime import UTC, datetime, timedelta

import pytest

from snapctl_controllers.schedule.runs import Outcome, Run, oldest_first
from snapctl_controllers.schedule.wrong_clock import redate
from tests.support.schedules import WrongClock, assert_lasting, condition

pytestmark = pytest.mark.slow

HOUR, MONTH = timedelta(hours=1), timedelta(days=30)


async def first_run(schedules, storage, retain):
    await storage.add_claim()
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": retain}})
    await schedules.add()
    async with schedules.running():
        return (await schedules.finish()).metadata.name


async def test_a_slot_in_the_future_holds_up_no_other_and_its_run_ages_like_any(schedules, storage, cluster):
    await first_run(schedules, storage, retain=2)
    async with schedules.running(clock=WrongClock(MONTH)):
        early = (await schedules.finish()).metadata.name
    async with schedules.running():
        schedule = await schedules.until(lambda each: each.status.next_run_time <= cluster.clock.now() + HOUR)
        assert schedule.status.last_success_time <= cluster.clock.now()
        assert schedule.status.overdue_time <= cluster.clock.now() + 2 * HOUR
        assert "clock" in await assert_lasting(cluster, schedule, "ClockSkew")
        await schedules.to_next_run()
        second = (await schedules.finish()).metadata.name
        assert await schedules.names() == [second, early]
        await schedules.to_next_run()
        third = (await schedules.finish()).metadata.name
        assert await schedules.names() == [second, third]


async def test_a_slot_that_ran_early_runs_again_when_it_comes(schedules, storage, cluster):
    await first_run(schedules, storage, retain=2)
    async with schedules.running(clock=WrongClock(MONTH)):
        early = (await schedules.finish()).metadata.name
    async with schedules.running():
        await schedules.until(lambda each: each.status.next_run_time <= cluster.clock.now() + HOUR)
        cluster.clock.advance(MONTH)
        assert (await schedules.finish()).metadata.name == f"{early}-2"
        assert (await schedules.get()).status.items["Interval"][0].creation_timestamp < datetime.now(UTC)


async def test_a_clock_that_is_set_right_while_a_run_hangs_is_noticed_within_a_minute(schedules, storage, cluster):
    await storage.add_claim()
    await schedules.set_policy({"interval": {"intervalMinutes": 60}})
    clock = WrongClock(MONTH)
    async with schedules.running(clock=clock):
        await schedules.add(timeout="30s")
        early = await schedules.pending()
        await storage.settle(0.2)
        clock.error = timedelta(0)
        clock.advance(61)
        schedule = await schedules.until(lambda each: len(each.status.items["Interval"]) == 2)
        assert early.metadata.name in condition(schedule).message
        assert all(each.last_transition_time <= clock.now() for each in schedule.status.conditions)


async def test_a_clock_that_is_behind_stops_no_runs_and_does_no_lasting_harm(schedules, storage, cluster):
    first = await first_run(schedules, storage, retain=2)
    before, clock = (await schedules.get()).status, WrongClock(-MONTH + HOUR / 2)
    async with schedules.running(clock=clock):
        await schedules.until(lambda each: each.status.next_run_time <= clock.now() + HOUR)
        clock.advance(HOUR)
        await schedules.finish()
    async with schedules.running():
        after = await schedules.until(lambda each: each.status.next_run_time == before.next_run_time)
    assert after.status.last_success_time == before.last_success_time
    assert first in await schedules.names()


@pytest.mark.parametrize("listed", [0, 2, 5])
def test_runs_that_the_server_dates_in_the_future_too_keep_their_order_and_grow_old(listed):
    now = datetime(2027, 1, 1, tzinfo=UTC)
    times = [now + MONTH + number * HOUR for number in range(5)]
    runs = [Run(str(-number), "Daily", at, Outcome.SUCCEEDED, at, created=at) for number, at in enumerate(times)]
    recorded = {run.name: run for run in oldest_first(redate(runs, {}, now))[5 - listed :]}
    later = oldest_first(redate(runs, recorded, now + HOUR))
    assert [run.name for run in later] == [run.name for run in runs]
    assert {run.started for run in later} == {now if listed else now + HOUR}
