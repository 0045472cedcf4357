import asyncio
import base64
import json
import os
from contextlib import AsyncExitStack

import obstore
import pytest

from snapctl import Resource, untyped
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from tests.snapctl_controllers.backup.support import CONFIG, NAMESPACE, RBAC, Site, deployment, manifest, results
from tests.support.processes import run_async
from tests.support.schedules import HOURLY, STORK

pytestmark = pytest.mark.slow

FILES = ["crds.json", "metadata.json", "namespaces.json", "resources.json", "snapshots.json", "storageclasses.json"]
PLURALS = {"Recipe": "recipes", "NamespacedSchedulePolicy": "namespacedschedulepolicies"}


class Recipe(Resource, api_version="backups.example.com/v1", plural="recipes"):
    steps: list[str]


def paths(s3, bucket):
    return sorted(each["path"] for each in obstore.list(s3.store(bucket)).collect())


async def test_a_scheduled_backup_outlives_its_namespace_and_then_its_cluster(site, cluster, s3):
    client, shop, data = site.client, site.shop, os.urandom(200_000)
    rights = await run_async("manifests", "--controllers=backup", "--name=backups", "-n", site.admin)
    await cluster.install(Recipe, rights.stdout)
    in_s3 = {"type": "s3", "path": site.admin, "s3Config": s3.config(), "encryptionV2Key": "open sesame"}
    await site.add_location(site.admin, **in_s3)
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": shop}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "admin"}
    originals = [
        deployment("web", shop),
        manifest("v1", "Service", "web", shop, spec={"ports": [{"port": 80}], "selector": {"app": "web"}}),
        manifest("v1", "Secret", "keys", shop, data={"key": base64.b64encode(os.urandom(32)).decode()}),
        manifest("backups.example.com/v1", "Recipe", "soup", shop, {"labels": {"a": "b"}}, steps=["boil", "süß"]),
        manifest(RBAC, "RoleBinding", "owners", shop, roleRef=role, subjects=subjects),
        manifest(STORK, "NamespacedSchedulePolicy", "yearly", shop, policy={"cron": {"expression": "@yearly"}}),
    ]
    originals = [await client.create(each) for each in originals]
    await site.add_claim(content=data, annotations={"snapshotschedule.stork.libopenstorage.org/own": "yearly"})
    template = {"spec": {"backupLocation": "store", "namespaces": [shop]}}

    async with (
        site.running(client=await cluster.connect(account="backups")) as manager,
        site.running_only(["schedule", "pvc-watcher"]),
    ):
        await cluster.wait_for(VolumeSnapshotSchedule, "data-own", namespace=shop)
        await client.create(manifest(STORK, "NamespacedSchedulePolicy", "hourly", policy=HOURLY))
        spec = {"schedulePolicyName": "hourly", "template": template}
        await client.create(manifest(STORK, "ApplicationBackupSchedule", "all", spec=spec))
        backup = await site.imported(site.admin)
        assert paths(s3, site.admin) == [
            f"{site.admin}/{backup.metadata.name}/{backup.metadata.uid}/{f}" for f in FILES
        ]
        (await site.file()).write_bytes(b"too late")
        await site.delete_shop()

        restore = await site.restore(site.admin, backupName=backup.metadata.name, namespaceMapping={shop: site.copy})
        assert len(results(restore)) == len(originals) + 1
        assert (await site.file(namespace=site.copy)).read_bytes() == data
        for original in originals:
            kind = untyped(original["apiVersion"], original["kind"], plural=PLURALS.get(original["kind"]))
            restored = await client.get(kind, original["metadata"]["name"], site.copy)
            assert essence(restored) == json.loads(json.dumps(essence(original)).replace(shop, site.copy))
        await cluster.wait_for(VolumeSnapshotSchedule, "data-own", namespace=site.copy)
        assert len(await client.list(VolumeSnapshotSchedule, site.copy)) == 1

        async def only_the_backups_content_is_left():
            contents = await client.list(VolumeSnapshotContent)
            return len(contents) == 1 and not await client.list(VolumeSnapshot, site.copy)

        await cluster.eventually(only_the_backups_content_is_left)
        labels = {"name": backup.metadata.name, "namespace": site.admin, "schedule": "all"}
        assert manager.registry.get_sample_value("stork_application_backup_status", labels) == 5
        assert manager.registry.get_sample_value("stork_application_backup_size", labels) == backup.status.total_size
        labels = {"name": "restore", "namespace": site.admin}
        assert manager.registry.get_sample_value("stork_application_restore_stage", labels) == 3

    await site.storage.aclose()
    async with AsyncExitStack() as stack:
        plane = ControlPlane()
        await asyncio.to_thread(stack.enter_context, plane)
        new = Site(await stack.enter_async_context(Cluster(plane, site.admin)), site.folder)
        await new.install()
        location = await new.add_location(new.admin, **in_s3, sync=True)
        await new.client.patch(location, {"metadata": {"annotations": {"snapctl.io/trusted-bucket": "true"}}})
        async with new.running("snapshot", "content", "local-driver"):
            synced = await new.imported(new.admin)
            assert (synced.metadata.name, synced.spec.reclaim_policy) == (backup.metadata.name, "Retain")
            await new.restore(new.admin, backupName=synced.metadata.name)
            assert (await new.file()).read_bytes() == data
            assert (await new.client.get(Recipe, "soup", shop)).steps == ["boil", "süß"]
            await new.delete(synced)
    assert len(paths(s3, site.admin)) == len(FILES)


def essence(obj):
    spec = {key: value for key, value in obj.get("spec", {}).items() if not key.startswith("clusterIP")}
    return {**obj, "spec": spec, "metadata": obj["metadata"].get("labels"), "status": None}


async def test_a_backup_that_goes_with_its_namespace_keeps_its_data_for_the_administrator(site):
    await site.add_claim()
    await site.add_config(colour="green")
    async with site.running():
        backup = await site.back_up(site.shop, reclaimPolicy="Delete")
        await site.delete_shop()
        assert len(site.snapshots_on_disk()) == 1
        site.forge(backup, "namespaces.json", lambda all: all[0]["metadata"]["labels"].update(security="none"))
        site.forge(backup, "resources.json", lambda all: all.append(manifest(RBAC, "ClusterRole", site.shop)))

        await site.add_location(site.admin, path=f"tenants/{site.shop}/store", sync=True)
        synced = await site.imported(site.admin)
        mapping = {site.shop: site.copy}
        restore = await site.restore(
            site.admin, outcome="PartialSuccess", backupName=synced.metadata.name, namespaceMapping=mapping
        )
    assert results(restore)["ClusterRole", site.shop] == "Failed"
    assert "security" not in (await site.client.get(NAMESPACE, site.copy))["metadata"]["labels"]
    assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"
    assert (await site.client.get(CONFIG, "settings", site.copy))["data"] == {"colour": "green"}


async def test_an_outage_in_the_middle_of_an_upload_is_outlasted_or_ends_with_a_reason(site, cluster, s3):
    noise = base64.b64encode(os.urandom(600_000)).decode()
    await site.add_config(noise=noise)

    async def troubled(name):
        return await cluster.wait_for(ApplicationBackup, name, lambda backup: backup.status.reason, timeout=60)

    async with s3.gate() as gate, site.running():
        await site.add_location(site.admin, type="s3", path=site.admin, s3Config=s3.config(endpoint=gate.endpoint))
        gate.cut_after(300_000)
        await site.start_backup(site.admin)
        assert (await troubled("backup")).status.stage == "Applications"
        assert not any(path.endswith("metadata.json") for path in paths(s3, site.admin))
        refused = await site.restore(site.admin, "early", "Failed")
        assert "did not finish" in refused.status.reason
        gate.heal()
        await site.final(ApplicationBackup, "backup", site.admin)
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy})
        assert (await site.client.get(CONFIG, "settings", site.copy))["data"] == {"noise": noise}

        gate.cut()
        await site.start_backup(site.admin, "doomed")
        await troubled("doomed")
        cluster.clock.advance(31 * 60)
        assert "store" in (await site.final(ApplicationBackup, "doomed", site.admin, "Failed")).status.reason
