import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapctl_controllers.api.keys import SCHEDULE_REQUEST_PREFIX as KEY
from snapctl_controllers.api.keys import SCHEDULES_CREATED, STORK_SCHEDULE_CREATED
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.pvc_watcher.requests import parse_request
from tests.support.storage import built_in


@pytest.fixture
def running(schedules, cluster):
    return lambda: cluster.running(*built_in("pvc-watcher"), resync=0)


async def schedule_names(cluster):
    return [each.metadata.name for each in await cluster.client.list(VolumeSnapshotSchedule, cluster.namespace)]


async def handled(cluster, key, claim="data"):
    return await cluster.wait_for(Claim, claim, lambda each: f'"{key}"' in each.metadata.annotations[SCHEDULES_CREATED])


async def annotate(storage, obj, annotations):
    return await storage.change(obj, {"metadata": {"annotations": annotations}})


async def test_schedules_come_from_parameters_and_annotations_and_a_deleted_one_stays_deleted(
    storage, cluster, running
):
    parameters = {f"{KEY}daily": "schedulePolicyName: daily\r\nreclaimPolicy: delete\r\nannotations:\r\n  a: b\r\n"}
    storage_class = await storage.add_storage_class("fast", parameters=parameters)
    claim = await storage.add_claim(storage_class=storage_class.metadata.name)
    async with running():
        assert (await handled(cluster, "daily")).metadata.annotations[STORK_SCHEDULE_CREATED] == "yes"
        daily = await cluster.client.get(VolumeSnapshotSchedule, "data-daily")
        assert (daily.spec.schedule_policy_name, daily.spec.reclaim_policy) == ("daily", "Delete")
        assert (daily.template.persistent_volume_claim_name, daily.metadata.annotations["a"]) == ("data", "b")
        assert [owner.uid for owner in daily.metadata.owner_references] == [claim.metadata.uid]
        await storage.event(claim, "Success")
        await cluster.client.delete(daily)

        await annotate(storage, claim, {f"{KEY}weekly": "the-claims", f"{KEY}unwanted": "none"})
        await handled(cluster, "weekly")
        await annotate(
            storage, storage_class, {f"{KEY}{name}": "the-classs" for name in ("weekly", "unwanted", "Late_One")}
        )
        await handled(cluster, "Late_One")
    late, weekly = await cluster.client.list(VolumeSnapshotSchedule, cluster.namespace)
    assert late.metadata.name.startswith("data-late-one-")
    assert (weekly.spec.schedule_policy_name, weekly.spec.reclaim_policy) == ("the-claims", "Retain")


async def test_storks_bare_mark_covers_parameters_and_a_copied_claim_starts_afresh(storage, cluster, running):
    storage_class = await storage.add_storage_class(
        "fast", parameters={f"{KEY}old": "p"}, annotations={f"{KEY}new": "p"}
    )
    original, copy = [
        await storage.add_claim(name, storage_class=storage_class.metadata.name) for name in ("data", "copy")
    ]
    await annotate(storage, original, {STORK_SCHEDULE_CREATED: "yes"})
    record = f'{{"version":1,"uid":"{original.metadata.uid}","keys":["new","old"],"classParameters":false}}'
    await annotate(storage, copy, {STORK_SCHEDULE_CREATED: "yes", SCHEDULES_CREATED: record})
    async with running():
        await handled(cluster, "new")
        await handled(cluster, copy.metadata.uid, "copy")
    async with running():
        await annotate(storage, original, {f"{KEY}newer": "p"})
        await handled(cluster, "newer")
    assert await schedule_names(cluster) == ["copy-new", "copy-old", "data-new", "data-newer"]


async def test_one_bad_value_is_named_and_the_others_work(storage, cluster, running):
    values = {
        "a-broken": "schedulePolicyName: [",
        "b-refused": "{schedulePolicyName: p, annotations: {'a b': c}}",
        "good": "p",
    }
    claim = await annotate(storage, await storage.add_claim(), {KEY + name: value for name, value in values.items()})
    async with running():
        await handled(cluster, "good")

        async def warnings():
            events = await cluster.events(claim, "Error")
            return len(events) == 2 and [event["message"].split()[0] for event in events]

        assert await cluster.eventually(warnings) == [f"{KEY}a-broken", f"{KEY}b-refused"]
        await annotate(storage, claim, {f"{KEY}a-broken": "p"})
        await handled(cluster, "a-broken")


async def test_claims_whose_schedule_names_collide_each_get_their_own(storage, cluster, running):
    for name, key in (("a-b", "c"), ("a", "b-c")):
        await annotate(storage, await storage.add_claim(name), {KEY + key: "p"})
    async with running():
        await handled(cluster, "c", "a-b")
        await handled(cluster, "b-c", "a")
    found = await cluster.client.list(VolumeSnapshotSchedule, cluster.namespace)
    assert sorted(each.template.persistent_volume_claim_name for each in found) == ["a", "a-b"]


async def test_the_schedule_of_an_earlier_claim_of_that_name_is_waited_out(storage, schedules, cluster, running):
    claim = await annotate(storage, await storage.add_claim(), {f"{KEY}daily": "p"})
    earlier = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": "data", "uid": "an-earlier-one"}
    await schedules.add("data-daily", metadata={"ownerReferences": [earlier], "finalizers": ["example.com/slow"]})
    async with running():
        leaving = await schedules.until(lambda each: each.metadata.deletion_timestamp, "data-daily")
        assert SCHEDULES_CREATED not in (await cluster.client.get(Claim, "data")).metadata.annotations
        await storage.force_delete(leaving)
        await handled(cluster, "daily")
    assert (await schedules.get("data-daily")).metadata.owner_references[0].uid == claim.metadata.uid


@pytest.mark.parametrize(
    "text",
    [
        "p",
        " p\r\n",
        "\ufeffschedulePolicyName: p",
        '{"schedulePolicyName": "p"}',
        "SchedulePolicyName: p\nreclaimPolicy: null\nannotations:",
    ],
)
def test_requests_as_people_type_them(text):
    request = parse_request(text)
    assert (request.policy, request.reclaim_policy, request.annotations) == ("p", "Retain", {})


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "names no policy"),
        ("schedulePolicyName:daily", "names no policy"),
        ("schedulePolicyName: a\nschedulePolicyName: b", "twice"),
        ("schedulePolicyName: p\nreclaimPolicy: keep", "Delete or Retain"),
        ("schedulePolicyName: p\nannotations:\n\ta: b", "line 3"),
        ("!!python/object/apply:os.getcwd []", "names no policy"),
        ("a: &a [x]\nb: [*a, *a]", "aliases"),
        ("[" * 5000, "nesting"),
        ("x" * 20000, "16 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_requests_that_are_refused(text, error):
    with pytest.raises(ValueError, match=error):
        parse_request(text)


@settings(derandomize=True, max_examples=400)
@given(st.lists(st.sampled_from(["schedulePolicyName", "annotations", *": \n\t-?[]{},&*!|>'\"#%p\x00"]), max_size=14))
def test_any_text_is_a_request_or_a_refusal(pieces):
    try:
        assert parse_request("".join(pieces)).policy
    except ValueError as error:
        assert ";" in str(error) or "must be" in str(error)
