"""A schedule counts as protecting only while its runs really go on."""

from datetime import UTC, datetime, timedelta

import pytest

from snapctl import from_json
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.commands.common.schedule_health import health_of
from tests.support.schedules import HOURLY

NOW = datetime(2030, 1, 1, tzinfo=UTC)
MONTH = 30 * 24 * 60
FAILED = [{"type": "Ready", "status": "False", "reason": "LastRunFailed", "message": "partly"}]


def at(minutes):
    return (NOW + timedelta(minutes=minutes)).isoformat()


def runs(**finished):
    items = [
        {"name": name, "creationTimestamp": at(start), "finishTimestamp": at(start + 1) if done else None}
        for name, (start, done) in finished.items()
    ]
    return {"Interval": items}


@pytest.mark.parametrize(
    ("status", "state"),
    [
        ({}, "Protected"),
        ({"lastSuccessTime": at(1)}, "Protected"),
        ({"lastSuccessTime": at(MONTH)}, "Failing"),
        ({"resumedTime": at(MONTH)}, "Failing"),
        ({"lastSlots": {"Daily": {"slot": at(MONTH), "attempts": 1, "succeeded": False}}}, "Failing"),
        ({"nextRunTime": at(-1)}, "Protected"),
        ({"nextRunTime": at(-20)}, "Overdue"),
        ({"nextRunTime": at(-20), "items": runs(slow=(-30, False))}, "Protected"),
        ({"nextRunTime": None, "overdueTime": None}, "Failing"),
        ({"conditions": FAILED, "overdueTime": at(-1), "items": runs(good=(-30, True))}, "Protected"),
        ({"conditions": FAILED, "items": runs(good=(-30, True), bad=(-10, True))}, "Failing"),
        ({"conditions": FAILED, "items": runs(good=(-200, True), stuck=(-70, False))}, "Overdue"),
        ({"conditions": FAILED, "items": runs(good=(-200, True)), "nextRunTime": at(-70)}, "Overdue"),
    ],
)
def test_the_state(status, state):
    healthy = {"conditions": [{"type": "Ready", "status": "True"}], "nextRunTime": at(30), "overdueTime": at(90)}
    schedule = from_json(VolumeSnapshotSchedule, {"metadata": {}, "spec": {}, "status": healthy | status})
    assert health_of(schedule, NOW, good_run="good").state == state


async def test_a_run_on_a_clock_30_days_ahead_protects_nothing(cli, cluster, storage, schedules):
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    await schedules.add()
    cluster.clock.advance(timedelta(days=30))
    async with schedules.running():
        await schedules.finish()
    for command in (["status", "--check"], ["why", "nightly"]):
        result = await cli(*command)
        assert result.code == 3 and "Failing" in result.out and "in the future" in result.out


async def test_an_edit_that_the_controller_has_not_seen_is_not_vouched_for(cli, cluster, storage, schedules):
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    await schedules.add()
    async with schedules.running():
        await schedules.finish()
    assert (await cli("status", "--check")).code == 0
    await cluster.client.patch(await schedules.get(), {"spec": {"schedulePolicyName": "typo"}})
    for command in (["status", "--check"], ["why", "nightly"]):
        result = await cli(*command)
        assert result.code == 3 and "has not seen its latest edit" in result.out
