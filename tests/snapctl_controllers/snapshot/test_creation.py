import asyncio
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.storage import Claim, Node
from tests.support.storage import RAW_CLAIM, claim_manifest

SECRET = "csi.storage.k8s.io/snapshotter-secret-"


async def test_a_snapshot_gets_a_content_and_mirrors_its_status(storage, cluster):
    secret = {f"{SECRET}name": "${volumesnapshot.name}-key", f"{SECRET}namespace": "${volumesnapshot.namespace}"}
    await storage.add_class(parameters=secret)
    await storage.add_claim()
    async with storage.running():
        snapshot = await storage.add_snapshot()
        content = await storage.content_of()

        assert content.metadata.name == f"snapcontent-{snapshot.metadata.uid}"
        assert keys.CONTENT_FINALIZER.encode() in storage.sent("volumesnapshotcontents")[-1].body
        assert not content.metadata.owner_references and not content.metadata.labels
        assert content.metadata.annotations[keys.SECRET_NAME] == "snap-key"
        assert content.metadata.annotations[keys.SECRET_NAMESPACE] == cluster.namespace
        spec, reference = content.spec, content.spec.volume_snapshot_ref
        assert (spec.driver, spec.deletion_policy, spec.source.volume_handle) == (storage.driver, "Delete", "data")
        assert (spec.volume_snapshot_class_name, spec.source_volume_mode) == (storage.unique("class"), "Filesystem")
        assert (reference.kind, reference.name, reference.uid) == ("VolumeSnapshot", "snap", snapshot.metadata.uid)
        await storage.claim_protected(True)

        await storage.report(content, error={"message": "the array is busy"}, readyToUse=False)
        await storage.failing("the array is busy")
        await storage.report(content, error={"message": None, "time": "2024-01-01T00:00:00Z"})
        await cluster.wait_for(VolumeSnapshot, "snap", lambda s: s.status.error.message is None)
        await storage.report(content, creationTime=1_700_000_000_500_000_000, restoreSize=0, error=None)
        cut = await cluster.wait_for(VolumeSnapshot, "snap", lambda s: s.status.creation_time)
        assert (cut.status.ready_to_use, cut.status.error) == (False, None)
        await storage.report(content, creationTime=1, restoreSize=2**30, readyToUse=True)
        ready = await storage.ready()
        assert ready.status.creation_time == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
        assert ready.status.restore_size == "1Gi"
        assert ready.metadata.finalizers == [keys.SOURCE_FINALIZER, keys.BOUND_FINALIZER]
        await storage.claim_protected(False)
        await storage.event(ready, "SnapshotReady")
        events = [(e["reason"], e["count"], e["source"]["component"]) for e in await cluster.events(ready)]
        assert events == [
            (r, 1, "snapshot-controller") for r in ("CreatingSnapshot", "SnapshotCreated", "SnapshotReady")
        ]

        await storage.report(content, readyToUse=False, error={"message": "the array lost it"})
        assert not (await storage.failing("lost it")).ready


async def test_six_writes_make_a_snapshot_and_three_delete_it(storage, cluster):
    await storage.add_class(default=True)
    await storage.add_claim()
    async with storage.running(client=await cluster.connect(via=storage.relay)):
        storage.relay.requests.clear()
        await storage.add_snapshot(of_class=None)
        content = await storage.content_of()
        await storage.make_ready(content)
        snapshot = await storage.ready()
        await storage.settle()
        assert snapshot.spec.volume_snapshot_class_name == storage.unique("class")
        assert [request.is_write for request in storage.sent()] == [True] * 6

        storage.relay.requests.clear()
        await cluster.client.delete(snapshot)
        await storage.release(content)
        await cluster.wait_gone(VolumeSnapshot, "snap")
        assert [request.verb for request in storage.sent()] == ["list", "patch", "delete", "patch"]


async def test_fields_of_a_claim_that_we_do_not_know_survive_its_finalizer(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    before = await cluster.client.get(RAW_CLAIM, "data")
    async with storage.running(), storage.running_sidecar():
        await storage.add_snapshot()
        await storage.ready()
        await storage.claim_protected(False)
    after = await cluster.client.get(RAW_CLAIM, "data")
    assert after["metadata"]["resourceVersion"] != before["metadata"]["resourceVersion"]
    assert (after["spec"], after["status"]) == (before["spec"], before["status"])
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"]


async def test_a_waiting_snapshot_sends_nothing_and_wakes_for_its_class_and_its_claim(storage, cluster):
    async with storage.running(retry_start=300):
        snapshot = await storage.add_snapshot()
        await storage.failing(f"VolumeSnapshotClass {storage.unique('class')} does not exist")
        await storage.event(snapshot, "GetSnapshotClassFailed")
        await storage.add_class()
        await storage.failing("claim data does not exist")
        await cluster.client.create(claim_manifest("data", storageClassName=""))
        await storage.failing("claim data is not bound")
        await storage.settle()
        storage.relay.requests.clear()
        cluster.clock.advance(3600)
        await storage.settle()
        assert storage.sent() == []
        await storage.claim_protected(False)

        await storage.add_volume("data")
        await storage.content_of()
        assert (await cluster.client.get(VolumeSnapshot, "snap")).status.error is None


async def test_a_second_default_class_blocks_alike_before_and_after_a_restart(storage, cluster):
    await storage.add_claim()
    async with storage.running():
        await storage.add_snapshot("first", of_class=None)
        await storage.failing("has no default VolumeSnapshotClass", "first")
        await storage.add_class("a", default=True)
        await storage.content_of("first")
        second = await storage.add_class("b", default=True)
        await storage.add_class("other", default=True, driver="other.example.com")
        await storage.settle()
        await storage.add_snapshot(of_class=None)
        before = await storage.failing("has 2 default classes")
        await storage.event(before, "SetDefaultSnapshotClassFailed")
    async with storage.running():
        await storage.settle()
        assert await cluster.client.get(VolumeSnapshot, "snap") == before
        await cluster.client.delete(second)
        assert (await storage.content_of()).spec.volume_snapshot_class_name == storage.unique("a")


@pytest.mark.parametrize(
    ("snapshot_class", "volume", "error"),
    [
        ({"driver": "other.example.com"}, {}, "is for driver other.example.com"),
        ({"parameters": {f"{SECRET}name": "key"}}, {}, "give both"),
        ({"parameters": {"csi.storage.k8s.io/typo": "x"}}, {}, "csi.storage.k8s.io/typo"),
        ({}, {"nfs": {"server": "files.example.com", "path": "/"}}, "has no CSI driver"),
    ],
)
async def test_a_snapshot_that_cannot_be_taken_says_why_and_pins_nothing(
    storage, cluster, snapshot_class, volume, error
):
    await storage.add_class(**snapshot_class)
    claim = await storage.add_claim(**volume)
    async with storage.running():
        snapshot = await storage.add_snapshot()
        assert (await storage.failing(error)).status.ready_to_use is False
        await storage.event(snapshot, "SnapshotContentCreationFailed")
        assert await cluster.client.get(Claim, "data") == claim
        await cluster.client.delete(snapshot)
        await cluster.wait_gone(VolumeSnapshot, "snap")
    assert await cluster.client.list(VolumeSnapshotContent) == []


async def test_a_failing_snapshot_is_retried_ever_more_slowly_with_one_counted_event(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    storage.relay.fail(500, when=lambda r: (r.verb, r.resource) == ("create", "volumesnapshotcontents"))

    def attempts():
        return [r.at for r in storage.sent("volumesnapshotcontents") if r.verb == "create"]

    async with storage.running(retry_start=20):
        snapshot = await storage.add_snapshot()
        await storage.failing("the relay answered 500")
        counts = []
        for seconds in (0, 10, 10, 20, 20, 40, 40):  # retries are due at 20, 60 and 140 s
            cluster.clock.advance(seconds)
            await storage.settle(0.4)
            counts.append(len(attempts()))
        assert [later - earlier for earlier, later in pairwise(counts)] == [0, 1, 0, 1, 0, 1]
        await storage.claim_protected(False)
        await cluster.eventually(lambda: _has_count(cluster, snapshot, "CreateSnapshotContentFailed", len(attempts())))
        assert await _has_count(cluster, snapshot, "SnapshotContentCreationFailed", 1)

        storage.relay.heal()
        cluster.clock.advance(300)
        await storage.content_of()


async def _has_count(cluster, snapshot, reason, count):
    return [event["count"] for event in await cluster.events(snapshot, reason)] == [count]


async def test_a_conflict_never_shows_in_the_status(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    for resource in ("volumesnapshots", "persistentvolumeclaims", "volumesnapshots/status"):
        storage.relay.fail(409, when=lambda r, resource=resource: r.is_write and r.resource == resource, times=2)
    async with storage.running(), storage.running_sidecar():
        snapshot = await storage.add_snapshot()
        await storage.ready()
        await storage.event(snapshot, "SnapshotReady")
    assert not any(b"error" in request.body for request in storage.sent("volumesnapshots/status"))
    assert {event["type"] for event in await cluster.events(snapshot)} == {"Normal"}


async def test_a_lost_answer_to_the_create_makes_one_content_and_keeps_the_claim(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    storage.relay.drop_reply(when=lambda r: r.verb == "create" and r.resource == "volumesnapshotcontents", times=1)
    storage.relay.delay(1, when=lambda r: r.verb == "watch" and r.resource == "volumesnapshotcontents")
    async with storage.running():
        await storage.add_snapshot()
        await storage.content_of()
        await storage.settle()
    assert len(await cluster.client.list(VolumeSnapshotContent)) == 1
    assert keys.CLAIM_FINALIZER in (await cluster.client.get(Claim, "data")).metadata.finalizers


async def test_a_strangers_content_of_the_computed_name_is_not_trusted(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    async with storage.running():
        storage.relay.delay(2, when=lambda r: r.verb == "watch" and r.resource == "volumesnapshotcontents")
        snapshot = await storage.add_snapshot(of_class="late")
        await storage.add_content(of=snapshot, uid="another", volume_handle="other")
        await storage.add_class("late")
        failed = await storage.failing("belongs to another snapshot")
        assert failed.status.bound_volume_snapshot_content_name is None
        await storage.event(snapshot, "SnapshotContentMisbound")


async def test_a_snapshot_that_was_ready_is_never_taken_again(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    async with storage.running(), storage.running_sidecar():
        await storage.add_snapshot()
        ready = await storage.ready()
        await storage.force_delete(await storage.content_of())
        broken = await storage.failing("never taken again")
        await storage.event(ready, "SnapshotContentMissing")
        assert (broken.ready, broken.status.creation_time) == (False, ready.status.creation_time)
    async with storage.running(), storage.running_sidecar():
        await storage.settle()
        assert await cluster.client.list(VolumeSnapshotContent) == []
        assert len(storage.sidecar.created) == 1
        await cluster.client.delete(broken)
        await cluster.wait_gone(VolumeSnapshot, "snap")


async def test_a_claim_stays_protected_until_the_last_of_its_snapshots_is_ready(storage, cluster):
    await storage.add_class()
    claim = await storage.add_claim()
    async with storage.running():
        await storage.add_snapshot("first")
        first = await storage.content_of("first")
        # The second content is still on its way when the first turns ready.
        storage.relay.delay(1, when=lambda r: r.verb == "create" and r.resource == "volumesnapshotcontents")
        await storage.add_snapshot("second")
        await cluster.eventually(lambda: sum(r.verb == "create" for r in storage.sent("volumesnapshotcontents")) == 2)
        await storage.make_ready(first)
        await cluster.client.delete(claim)
        second = await storage.content_of("second")
        assert "snapshot second" in (await storage.event(claim, "PVCDeletePending"))["message"]
        await storage.settle()
        await storage.claim_protected(True)
        await storage.make_ready(second)
        await cluster.wait_gone(Claim, "data")


async def test_a_finalizer_that_the_cache_still_shows_is_put_on_again(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    async with storage.running():
        await storage.add_snapshot("first")
        first = await storage.content_of("first")
        await storage.settle()
        storage.relay.delay(3, when=lambda r: r.verb == "watch" and r.resource == "persistentvolumeclaims")
        await storage.make_ready(first)
        await storage.claim_protected(False)
        await storage.add_snapshot("second")
        await storage.content_of("second")
        assert keys.CLAIM_FINALIZER in (await cluster.client.get(Claim, "data")).metadata.finalizers


async def test_a_claim_that_is_being_deleted_is_refused(storage, cluster):
    await storage.add_class()
    claim = await storage.add_claim()
    await cluster.client.delete(await cluster.client.change_finalizers(claim, add=["example.com/hold"]))
    async with storage.running():
        await storage.add_snapshot()
        await storage.failing("claim data is being deleted")


async def test_distributed_contents_name_their_node_and_the_mode_can_be_left_out(storage, cluster):
    zone = storage.unique("zone")
    nodes = [
        await cluster.client.create(Node(metadata=ObjectMeta(name=storage.unique(name), labels=labels)))
        for name, labels in (("a", {"zone": "elsewhere"}), ("b", {"zone": zone}), ("c", {"zone": zone}))
    ]
    await storage.add_class()
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}
    await storage.add_claim(nodeAffinity={"required": {"nodeSelectorTerms": [term]}})
    await storage.add_claim("anywhere")
    flags = {"enable_distributed_snapshotting": True, "prevent_volume_mode_conversion": False}
    async with storage.running(flags=flags, client=cluster.client):
        await asyncio.gather(storage.add_snapshot(), storage.add_snapshot("free", claim="anywhere"))
        placed, free = await storage.content_of(), await storage.content_of("free")
    for node in nodes:
        await cluster.client.delete(node)
    assert (placed.metadata.labels, free.metadata.labels) == ({keys.MANAGED_BY: storage.unique("b")}, {})
    assert placed.spec.source_volume_mode is None
