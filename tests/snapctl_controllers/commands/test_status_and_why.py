import asyncio
from datetime import UTC, datetime, timedelta

import yaml

from snapctl import crd
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from tests.support.schedules import HOURLY, Schedules
from tests.support.storage import Storage, claim_manifest, from_snapshot


async def why(cli, *target):
    result = await cli("why", *target, "-ojson")
    assert result.code == (3 if result.data["findings"] else 0)
    return [(each["finalizer"], f"{each['cause']} / {each['advice']}") for each in result.data["findings"]]


async def test_status_tells_the_protected_from_the_rest(cli, cluster, storage, schedules, account):
    assert "no claims in namespace" in (await cli("status")).err
    await storage.add_claim()
    for name in ("bare", "broken", "paused"):
        await cluster.client.create(claim_manifest(name))
    await schedules.set_policy(HOURLY)
    await schedules.add()
    await schedules.add("broken", template={"persistentVolumeClaimName": "broken"}, schedulePolicyName="typo")
    await schedules.add("paused", template={"persistentVolumeClaimName": "paused"}, suspend=True)
    assert "has not seen it" in (await cli("status", "data")).out
    async with schedules.running():
        run = await schedules.finish()
        await schedules.reason("MissingPolicy", name="broken")
    await storage.add_snapshot("unready")

    result = await cli("status", "-o", "yaml", "--check")
    claims = {claim["name"]: claim for claim in yaml.safe_load(result.out)["claims"]}
    states = {name: claim["state"] for name, claim in claims.items()}
    assert states == {"bare": "Unprotected", "broken": "Failing", "data": "Protected", "paused": "Suspended"}
    assert result.code == 3 and (await cli("status", "data", "--check")).code == 0
    assert list(claims["data"]) == [
        "namespace",
        "name",
        "state",
        "message",
        "schedules",
        "lastSnapshot",
        "nextRun",
        "backupSchedules",
        "lastBackup",
    ]
    assert claims["data"]["lastSnapshot"]["name"] == run.metadata.name
    assert datetime.fromisoformat(claims["data"]["nextRun"]) == (await schedules.get()).status.next_run_time
    assert await why(cli, "nightly") == []
    assert "SchedulePolicy typo; create one / create the policy" in (await why(cli, "schedule", "broken"))[0][1]
    assert (await cli("why", "broken")).failed(1, "persistentvolumeclaim/broken or volumesnapshotschedule/broken")

    await storage.report(await schedules.get(), overdueTime=datetime.now(UTC) - timedelta(hours=2))
    table = await cli("status", "-A")
    (row,) = [line.split() for line in table.out.splitlines() if run.metadata.name in line]
    assert row[:5] == [cluster.namespace, "data", "Overdue", "nightly", run.metadata.name]
    assert table.code == 0 and "\x1b" not in table.out
    assert "overdue by 2h" in (await why(cli, "nightly"))[0][1]

    user = await account(["persistentvolumeclaims", "volumesnapshots"], ["storageclasses"])
    limited = await cli("status", "data", user, "-ojson")
    assert limited.data["claims"][0]["state"] == "Unknown" and "forbidden" in limited.err
    assert (await cli("status", "-A", user)).failed(1, "forbidden")
    assert (await cli("why", "nightly", user)).failed(1, "forbidden")


async def test_without_the_crds_and_with_a_schedule_that_cannot_be_read(offline):
    with ControlPlane() as plane:  # the shared one has the CRDs
        async with Cluster(plane) as cluster:

            def cli(*arguments):
                return asyncio.to_thread(offline, *arguments, "--kubeconfig", cluster.kubeconfig)

            await cluster.client.create(claim_manifest("data"))
            result = await cli("status")
            assert result.code == 0 and "Unprotected" in result.out and "snapctl crds" in result.err
            assert "no StorageClass" in (await why(cli, "data"))[0][1]
            for arguments in (["why", "schedule/data"], ["preview", "daily"], ["restore", "snap", "--to=copy"]):
                assert (await cli(*arguments)).failed(1, "snapctl crds")

            lenient = crd(VolumeSnapshotSchedule)
            anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            lenient["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": anything}
            await cluster.install(lenient)
            schedules = Schedules(Storage(cluster))
            await schedules.add("garbled", suspend="perhaps")
            await schedules.add()
            result = await cli("status", "-ojson")
            assert result.data["claims"][0]["schedules"] == ["nightly"] and "garbled is left out" in result.err


async def test_why_follows_a_snapshot_through_its_life(cli, cluster, storage):
    client = cluster.client
    await storage.add_claim()
    snapshot = await storage.add_snapshot()
    assert "no controller" in (await why(cli, "snap"))[0][1]
    async with storage.running():
        await storage.failing("does not exist")
        assert (
            "does not exist; create it / fix that"
            in (await why(cli, "VolumeSnapshots.snapshot.storage.k8s.io/snap"))[0][1]
        )
        await storage.add_class()
        content = await storage.content_of()
        assert f"waits for driver {storage.driver}" in (await why(cli, "snap"))[0][1]

        await storage.report(content, error={"message": "disk\x1b[2J\r\x9b1A [bold]full\u202e"})
        shown = (await cli("why", "vs", "snap")).out
        assert r"disk\x1b[2J \x9b1A [bold]full\u202e" in shown and shown.replace("\n", "").isprintable()

        volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
        spec = {"nodeName": "node", "containers": [{"name": "c", "image": "none"}], "volumes": volumes}
        await client.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"}, "spec": spec})
        await storage.claim_protected(True)
        claim = await client.get(Claim, "data")
        await storage.change(claim, {"metadata": {"finalizers": [*claim.metadata.finalizers, "example.com/mine"]}})
        await client.delete(claim)
        held = dict(await why(cli, "pvc/data"))
        assert "snapshot snap" in held[keys.CLAIM_FINALIZER] and "by hand" in held["example.com/mine"]
        assert "pod db" in held["kubernetes.io/pvc-protection"]

        await storage.add_storage_class("other", provisioner="other.example.com")
        await client.create(claim_manifest("copy", storageClassName=storage.unique("other"), **from_snapshot("snap")))
        assert "is not ready / see snapctl why vs/snap" in (await why(cli, "copy"))[0][1]
        await storage.report(content, error=None)
        await storage.make_ready(content)
        await storage.ready()
        assert (await cli("why", "snap")).out == f"VolumeSnapshot {cluster.namespace}/snap: Ready (nothing holds it)\n"
        assert "use a StorageClass of that driver" in (await why(cli, "copy"))[0][1]

        await client.delete(snapshot)
        assert "kubectl delete pvc copy" in dict(await why(cli, "snap"))[keys.SOURCE_FINALIZER]
        await client.delete(await client.get(Claim, "copy"))
        await storage.content_of(condition=lambda content: content.metadata.deletion_timestamp)
        assert "to delete its data" in dict(await why(cli, "snap"))[keys.BOUND_FINALIZER]
        await storage.release(content)
        await cluster.wait_gone(VolumeSnapshot, "snap")
    assert (await cli("why", "snap")).failed(1, "there is no VolumeSnapshot or")
