"""What happens to a schedule when the request for it changes."""

import json
import shlex

import pytest

from snapctl import owner_reference, to_json
from snapctl_controllers.api.keys import SCHEDULE_REQUEST_PREFIX, SCHEDULES_CREATED
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from tests.support.schedules import HOURLY, assert_lasting
from tests.support.storage import built_in

KEY = f"{SCHEDULE_REQUEST_PREFIX}auto"


@pytest.fixture
async def fast(schedules, storage):
    await schedules.set_policy(HOURLY)
    return await storage.add_storage_class("fast")


@pytest.fixture
def ask(storage, fast):
    return lambda text: storage.change(fast, {"metadata": {"annotations": {KEY: text}}})


async def warning(cluster, claim, words):
    async def found():
        return [
            each["message"] for each in await cluster.events(claim, "ScheduleNotUpdated") if words in each["message"]
        ]

    return (await cluster.eventually(found))[0]


async def test_a_corrected_policy_name_reaches_the_unedited_schedules(schedules, storage, cluster, fast, ask):
    claims = {
        name: await storage.add_claim(name, storage_class=fast.metadata.name) for name in ("new", "old", "edited")
    }
    await schedules.add(  # as the first release made them, without a record
        "old-auto",
        schedulePolicyName="polcy",
        reclaimPolicy="Retain",
        template={"persistentVolumeClaimName": "old"},
        metadata={"ownerReferences": [to_json(owner_reference(claims["old"]))]},
    )
    await ask("polcy")
    async with schedules.running("pvc-watcher"):
        for name in claims:
            await schedules.reason("MissingPolicy", name=f"{name}-auto")
        await storage.change(await schedules.get("edited-auto"), {"spec": {"timeout": "2h"}})
        await ask("polciy")
        await schedules.until(lambda each: each.spec.schedule_policy_name == "polciy", "old-auto")
        await ask("policy")
        for name in ("new", "old"):
            await schedules.reason("OnSchedule", name=f"{name}-auto")
            await storage.event(claims[name], "ScheduleUpdated")
        await warning(cluster, claims["edited"], "may have been edited")
    assert (await schedules.get("edited-auto")).spec.schedule_policy_name == "polcy"


async def test_any_other_change_reaches_no_schedule_and_an_event_says_how_to_apply_it(
    schedules, storage, cluster, fast, ask
):
    claim = await storage.add_claim(storage_class=fast.metadata.name)
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 1}}, "shorter")
    await schedules.set_policy(HOURLY, "renamed")
    await ask("policy")
    async with schedules.running("pvc-watcher"):
        await schedules.finish(name="data-auto")
        await schedules.to_next_run(name="data-auto")
        await schedules.finish(name="data-auto")
        before = await schedules.get("data-auto")

        await ask("shorter")
        command = shlex.split(
            (await assert_lasting(cluster, claim, "ScheduleNotUpdated")).partition("To apply it: ")[2]
        )
        assert (
            command[:-1]
            == f"kubectl patch volumesnapshotschedule data-auto -n {cluster.namespace} --type=merge -p".split()
        )
        assert json.loads(command[-1]) == {"spec": {"schedulePolicyName": "shorter"}}
        await ask("{schedulePolicyName: policy, reclaimPolicy: Delete, annotations: {team: a}}")
        await warning(cluster, claim, '"reclaimPolicy":"Delete"')
        await warning(cluster, claim, "annotations (team)")
        await ask("none")
        await warning(cluster, claim, '"suspend":true')

        await ask("shorter")
        await cluster.client.delete(await schedules.set_policy(HOURLY))
        await warning(cluster, claim, "may prune its history")
        assert (await schedules.get("data-auto")).spec == before.spec
        await ask("renamed")
        await schedules.reason("OnSchedule", name="data-auto")
    assert len(await schedules.names()) == 2


async def test_without_the_right_to_correct_a_schedule_the_event_names_it(schedules, storage, cluster, fast, ask):
    claim = await storage.add_claim(storage_class=fast.metadata.name)
    storage.relay.fail(403, when=lambda request: request.resource.endswith("schedulepolicies"))
    await ask("polcy")
    async with cluster.running(*built_in("pvc-watcher"), client=await cluster.connect(via=storage.relay), resync=0):
        await schedules.until(lambda _: True, "data-auto")
        await ask("policy")
        await warning(cluster, claim, "needs the rights")


async def test_a_schedule_with_a_hashed_name_is_found_after_the_plain_name_is_free(schedules, storage, cluster):
    async def request(name, key):
        await storage.change(
            await cluster.client.get(Claim, name),
            {"metadata": {"annotations": {SCHEDULE_REQUEST_PREFIX + key: "p", SCHEDULES_CREATED: None}}},
        )
        await cluster.wait_for(Claim, name, lambda each: key in each.metadata.annotations[SCHEDULES_CREATED])

    async with cluster.running(*built_in("pvc-watcher"), resync=0):
        for name, key in (("a-b", "c"), ("a", "b-c")):
            await storage.add_claim(name)
            await request(name, key)
        await cluster.client.delete(await schedules.get("a-b-c"))
        await storage.settle(0.2)
        await request("a", "b-c")  # as for a claim that a restore has replaced
    assert len(await cluster.client.list(VolumeSnapshotSchedule, cluster.namespace)) == 1
