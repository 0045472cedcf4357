import asyncio
from contextlib import suppress

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from snapctl import LeaderElection, untyped
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from workqueue import parallelize

pytestmark = pytest.mark.slow


async def add_snapshots(storage, count):
    await storage.add_class()
    await storage.add_claim()
    await parallelize(lambda n: storage.add_snapshot(f"snap-{n}"), range(count), workers=10)


async def all_ready(cluster, count):
    async def check():
        snapshots = await cluster.client.list(VolumeSnapshot, cluster.namespace)
        return sum(snapshot.ready for snapshot in snapshots) == count and snapshots

    return await cluster.eventually(check, timeout=120)


async def all_gone(cluster):
    async def check():
        return not await cluster.client.list(VolumeSnapshot, cluster.namespace)

    await cluster.eventually(check, timeout=120)


async def test_each_of_100_contents_is_marked_before_its_delete_while_patches_are_slow(storage, cluster):
    await add_snapshots(storage, 100)
    async with storage.running(), storage.running_sidecar():
        snapshots = await all_ready(cluster, 100)
        storage.relay.requests.clear()
        storage.relay.delay(0.2, when=lambda r: r.verb == "patch" and r.resource == "volumesnapshotcontents")
        await parallelize(cluster.client.delete, snapshots, workers=10)
        await all_gone(cluster)
    verbs = {}
    for request in storage.sent("volumesnapshotcontents"):
        verbs.setdefault(request.name, []).append(request.verb)
    assert list(verbs.values()) == [["patch", "delete"]] * 100
    assert (len(storage.sidecar.deleted), storage.sidecar.stored) == (100, set())
    assert len(storage.sent("persistentvolumeclaims")) < 100  # deletions share their check for restores


async def test_settled_snapshots_get_no_request_from_a_restart_or_a_resync(storage, cluster):
    await add_snapshots(storage, 60)
    async with storage.running(), storage.running_sidecar():
        await all_ready(cluster, 60)
        await storage.claim_protected(False)
    async with storage.running(resync=1) as manager:
        storage.relay.requests.clear()
        labels = {"controller": "snapshot", "result": "success"}
        passes = lambda: manager.registry.get_sample_value("controller_runtime_reconcile_total", labels)  # noqa: E731
        await cluster.eventually(lambda: passes() >= 3 * 60)
        assert [request for request in storage.relay.requests if request.verb != "watch"] == []
        await storage.add_snapshot("new")
        content = await storage.content_of("new")
    assert {request.name for request in storage.sent()} <= {"new", "data", "", content.metadata.name}


async def test_the_leader_keeps_its_lease_behind_a_rate_limit_and_500_snapshots(storage, cluster):
    await add_snapshots(storage, 500)
    limited = await cluster.connect(account=storage.account, qps=5, burst=10)
    lease = storage.unique("leader")
    election = LeaderElection(lease, namespace="kube-system", lease_duration=4, renew_deadline=3, retry_period=0.5)
    # 100 workers queue up for 20 s behind the limit, where a renewal would be lost.
    async with storage.running(client=limited, election=election, workers=100, stop_timeout=0) as manager:
        await cluster.eventually(lambda: manager.is_leader)
        await asyncio.sleep(6)
        assert manager.is_leader
        spec = (await cluster.client.get(untyped("coordination.k8s.io/v1", "Lease"), lease, "kube-system"))["spec"]
    assert spec["leaseTransitions"] == 0
    protected = [s for s in await cluster.client.list(VolumeSnapshot, cluster.namespace) if s.metadata.finalizers]
    assert 0 < len(protected) < 500


async def test_work_goes_on_under_scrapes_and_nothing_stays_in_flight(storage, cluster):
    async def scrape(url):
        async with aiohttp.request("GET", f"{url}/metrics") as answer:
            return [s for family in text_string_to_metric_families(await answer.text()) for s in family.samples]

    async def keep_scraping(url):
        while await scrape(url):
            await asyncio.sleep(0.05)

    async with storage.running(http_endpoint="127.0.0.1:0") as manager, storage.running_sidecar():
        scraper = asyncio.create_task(keep_scraping(manager.url))
        await add_snapshots(storage, 20)
        snapshots = await all_ready(cluster, 20)
        stuck = await storage.add_snapshot("stuck", claim="missing")
        await storage.failing("does not exist", "stuck")
        assert manager.registry.get_sample_value("snapshot_controller_operations_in_flight") == 2
        await parallelize(cluster.client.delete, [*snapshots, stuck], workers=10)
        await all_gone(cluster)
        await cluster.eventually(
            lambda: not manager.registry.get_sample_value("snapshot_controller_operations_in_flight")
        )
        scraper.cancel()
        with suppress(asyncio.CancelledError):
            await scraper
        samples = await scrape(manager.url)

    name = "snapshot_controller_operation_total_seconds"
    labels = ("driver_name", "operation_name", "snapshot_type", "operation_status")
    assert {tuple(s.labels[label] for label in labels): s.value for s in samples if s.name == f"{name}_count"} == {
        (storage.driver, "CreateSnapshot", "dynamic", "success"): 20,
        (storage.driver, "CreateSnapshotAndReady", "dynamic", "success"): 20,
        (storage.driver, "DeleteSnapshot", "dynamic", "success"): 20,
        ("unknown", "CreateSnapshot", "dynamic", "cancel"): 1,
        ("unknown", "CreateSnapshotAndReady", "dynamic", "cancel"): 1,
        ("unknown", "DeleteSnapshot", "dynamic", "success"): 1,
    }
    bounds = {s.labels["le"] for s in samples if s.name == f"{name}_bucket"}
    assert bounds == {"0.1", "0.25", "0.5", "1", "2.5", "5", "10", "15", "30", "60", "120", "300", "600", "+Inf"}
    assert "process_start_time_seconds" in {s.name for s in samples}
    assert await cluster.client.list(VolumeSnapshotContent) == []
