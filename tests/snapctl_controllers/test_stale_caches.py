"""A cache can be half a minute behind: after a connection fell silent, and in a standby that has just taken over."""

from datetime import timedelta

import pytest

from snapctl.runtime.live_index import FEW
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.storage import Claim, Volume
from tests.support.schedules import HOURLY
from tests.support.storage import built_in, claim_manifest, from_snapshot

pytestmark = pytest.mark.slow

LOCAL = "local.snapctl.io"
NEVER = 600


def watch_of(resource):
    return lambda request: (request.verb, request.resource) == ("watch", resource)


async def reaction(storage, cluster, resource):
    """Wait until the controllers have sent something more about this resource, and are done."""
    before = len(storage.sent(resource))
    cluster.clock.advance(timedelta(seconds=NEVER))
    await cluster.eventually(lambda: len(storage.sent(resource)) > before)
    await storage.settle()


async def relist(storage, cluster, resource):
    """Lose the events that the relay holds back."""

    def lists():
        return sum(request.verb == "list" for request in storage.sent(resource))

    before = lists()
    storage.relay.heal()
    storage.relay.fail(410, when=watch_of(resource), times=1)
    storage.relay.cut()
    await cluster.eventually(lambda: lists() > before)


async def test_a_snapshot_that_is_gone_gets_no_content(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    storage.relay.fail(403, when=lambda r: (r.verb, r.resource) == ("create", "volumesnapshotcontents"))
    async with storage.running(retry_start=300):
        await storage.add_snapshot()
        snapshot = await storage.failing("403")
        await storage.settle()
        storage.relay.heal()
        storage.relay.delay(NEVER, when=watch_of("volumesnapshots"))
        await storage.force_delete(snapshot)
        await reaction(storage, cluster, None)
        assert await cluster.client.list(VolumeSnapshotContent) == []


async def test_a_content_that_is_gone_gets_no_data(storage, cluster, tmp_path):
    await storage.add_class(driver=LOCAL)
    await storage.add_claim(hostPath={"path": str(tmp_path / "volume")})
    driver = built_in("local-driver", local_root=str(tmp_path), node_name="node")
    storage.relay.fail(403, when=lambda r: r.resource == "volumesnapshotcontents/status")
    async with storage.running():
        await storage.add_snapshot()
        content = await storage.content_of()
    async with cluster.running(*driver, client=await cluster.connect(via=storage.relay), retry_start=300):
        await storage.content_of("snap", lambda it: keys.BEING_CREATED in it.metadata.annotations)
        await storage.settle()
        storage.relay.delay(NEVER, when=watch_of("volumesnapshotcontents"))
        await storage.force_delete(content)
        (tmp_path / "volume").mkdir()
        await reaction(storage, cluster, None)
        assert list((tmp_path / "snapctl/snapshots").iterdir()) == []


async def test_a_claim_is_not_restored_from_an_earlier_snapshot_of_the_same_name(storage, cluster, tmp_path):
    (tmp_path / "volume").mkdir()
    (tmp_path / "volume/file").write_text("old")
    await storage.add_class(driver=LOCAL, policy="Retain")
    await storage.add_storage_class("local", provisioner=LOCAL)
    await storage.add_claim(hostPath={"path": str(tmp_path / "volume")})
    driver = built_in("local-driver", local_root=str(tmp_path), node_name="node")
    relay = await cluster.relay()
    async with storage.running(), cluster.running(*driver, client=await cluster.connect(via=relay)):
        await storage.add_snapshot()
        first = await storage.ready()
        await storage.settle()
        relay.delay(NEVER, when=watch_of("volumesnapshots"))
        await cluster.client.delete(first)
        await cluster.wait_gone(VolumeSnapshot, "snap")
        (tmp_path / "volume/file").write_text("new")
        await storage.add_snapshot()
        await storage.ready()

        before = len(relay.requests)
        manifest = claim_manifest("restored", storageClassName=storage.unique("local"), **from_snapshot("snap"))
        await cluster.client.create(manifest)
        await cluster.eventually(lambda: {"volumesnapshots", "persistentvolumes"} & resources(relay, before))
        relay.heal()
        relay.cut()
        claim = await cluster.wait_for(Claim, "restored", lambda it: it.phase == "Bound")
        volume = await cluster.client.get(Volume, claim.spec.volume_name)
    assert (tmp_path / volume.spec.local["path"] / "file").read_text() == "new"


def resources(relay, since):
    return {request.resource for request in relay.requests[since:] if request.verb != "watch"}


async def test_a_hold_ends_though_the_cache_never_saw_its_claim(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    async with storage.running(), storage.running_sidecar():
        await storage.add_snapshot()
        snapshot = await storage.ready()
        await storage.claim_protected(False)
        await storage.settle()
        storage.relay.delay(NEVER, when=watch_of("persistentvolumeclaims"))
        claim = await cluster.client.create(claim_manifest("restore", storageClassName="", **from_snapshot("snap")))
        await cluster.client.delete(snapshot)
        await storage.event(snapshot, "SnapshotDeletePending")
        await cluster.client.delete(claim)
        await cluster.wait_gone(Claim, "restore")
        await relist(storage, cluster, "persistentvolumeclaims")
        cluster.clock.advance(timedelta(seconds=NEVER))
        await cluster.wait_gone(VolumeSnapshot, "snap")


async def test_a_deletion_ends_though_the_cache_never_saw_its_content(storage, cluster):
    async with storage.running():
        await storage.settle()
        storage.relay.delay(NEVER, when=watch_of("volumesnapshotcontents"))
        snapshot = await storage.add_snapshot(of_class=None, finalizers=[keys.BOUND_FINALIZER])
        content = await storage.add_content(of=snapshot, uid=snapshot.metadata.uid, volume_handle="data")
        await storage.failing("data does not exist")
        await storage.settle()
        await cluster.client.delete(snapshot)
        await storage.release(content)
        await relist(storage, cluster, "volumesnapshotcontents")
        cluster.clock.advance(timedelta(seconds=NEVER))
        await cluster.wait_gone(VolumeSnapshot, "snap")


async def test_a_slot_that_another_replica_has_served_does_not_run_again(storage, cluster, schedules):
    await schedules.set_policy(HOURLY)
    await schedules.add()
    async with schedules.running():
        await schedules.reason("WaitingForClaim")
        await storage.settle()
        storage.relay.delay(NEVER, when=watch_of("volumesnapshotschedules"))
        schedule = await schedules.get()
        served = {"slot": schedule.metadata.creation_timestamp, "attempts": 1, "succeeded": True}
        await storage.report(schedule, lastSlots={"Interval": served})
        before = len(storage.sent("volumesnapshotschedules/status"))
        await storage.add_claim()
        await cluster.eventually(lambda: len(storage.sent("volumesnapshotschedules/status")) > before)
        assert await schedules.names() == []


async def test_among_many_claims_a_deletion_lists_none_and_still_sees_a_restore_that_the_cache_lacks(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    for number in range(FEW):
        await cluster.client.create(claim_manifest(f"other-{number}", storageClassName=storage.unique("none")))
    async with storage.running(), storage.running_sidecar():
        for name in ("free", "needed"):
            await storage.add_snapshot(name)
            await storage.ready(name)
        await storage.claim_protected(False)
        await storage.settle()
        of_claims = watch_of("persistentvolumeclaims")
        storage.relay.delay(NEVER, when=lambda it: of_claims(it) and not it.path.endswith("timeoutSeconds=1"))
        storage.relay.requests.clear()
        await cluster.client.create(claim_manifest("restored", storageClassName="none", **from_snapshot("needed")))

        await cluster.client.delete(await storage.ready("free"))
        await cluster.wait_gone(VolumeSnapshot, "free")
        await cluster.client.delete(needed := await storage.ready("needed"))
        assert "restored" in (await storage.event(needed, "SnapshotDeletePending"))["message"]
        assert len(storage.sidecar.stored) == 1
        assert {each.path.partition("?")[2] for each in storage.sent("persistentvolumeclaims")} == {"limit=1"}
