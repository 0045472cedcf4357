"""What would lose data, or report a success that is none."""

import pytest

from snapctl import owner_reference, untyped
from snapctl.deploy.crds import crds_of
from snapctl.model.codec import to_json
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.schedules import ApplicationBackupSchedule
from tests.snapctl_controllers.backup.support import deployment, manifest
from tests.support.schedules import HOURLY, STORK, condition
from tests.support.storage import built_in


async def test_a_replacement_spares_a_newer_claim_and_is_refused_under_a_strangers_pod(site):
    await site.add_claim()
    owner = await site.client.create(deployment("web", site.shop))
    async with site.running():
        await site.back_up(site.admin)
        between = await site.add_config("between", metadata={"ownerReferences": [to_json(owner_reference(owner))]})
        await site.add_claim("newer", content=b"newer", ownerReferences=[to_json(owner_reference(between))])
        await site.client.patch(owner, {"spec": {"replicas": 1}})
        await site.restore(site.admin, "owned", replacePolicy="Delete")
        (await site.file()).write_bytes(b"today's")

        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        spec = {"containers": [{"name": "main", "image": "none"}], "volumes": volumes}
        await site.client.create(manifest("v1", "Pod", "stranger", site.shop, spec=spec))
        refused = await site.restore(site.admin, "mounted", "Failed", replacePolicy="Delete")
        assert f"pod {site.shop}/stranger uses claim data" in refused.status.reason
    after = await site.client.get(untyped("apps/v1", "Deployment"), "web", site.shop)
    assert (after["metadata"]["uid"], after["spec"]) == (owner["metadata"]["uid"], owner["spec"])
    assert (await site.file("newer")).read_bytes() == b"newer"
    assert (await site.file()).read_bytes() == b"today's"


async def test_a_backup_that_lacks_what_it_was_asked_for_is_no_success(site, cluster):
    await site.add_claim()
    async with site.running():
        misspelt = [{"kind": "ConfigMap", "namespace": site.shop, "name": "setings"}]
        assert "setings" in (await site.back_up(site.admin, "empty", "Failed", includeResources=misspelt)).status.reason
    async with site.crashing(lambda request: request.resource == "volumesnapshots" and request.is_write):
        await site.start_backup(site.admin)
    await site.add_claim("late")
    async with site.running():
        backup = await site.final(ApplicationBackup, "backup", site.admin, "PartialSuccess")
    assert f"{site.shop}/late" in backup.status.reason


async def test_a_backup_that_never_reached_its_store_does_not_stay_for_ever(site, cluster, closed_port):
    config = {"endpoint": closed_port, "disableSSL": True, "accessKeyID": "a", "secretAccessKey": "b"}
    await site.add_location(site.admin, type="s3", path="bucket", s3Config=config)
    async with site.running():
        await site.start_backup(site.admin)
        backup = await cluster.wait_for(ApplicationBackup, "backup", lambda each: each.status.reason, timeout=90)
        cluster.clock.advance(3600)
        await site.client.delete(backup)
        await cluster.wait_gone(ApplicationBackup, "backup", timeout=90)


async def test_an_imported_backup_is_an_administrators_only_in_a_bucket_that_is_trusted(site):
    await site.add_config()
    async with site.running():
        await site.delete(await site.back_up(site.admin, reclaimPolicy="Retain"))
        location = await site.add_location(site.admin, sync=True)
        name = (await site.imported(site.admin)).metadata.name
        refused = await site.restore(site.admin, "first", "Failed", backupName=name)
        assert "snapctl.io/trusted-bucket=true" in refused.status.reason
        await site.client.patch(location, {"metadata": {"annotations": {"snapctl.io/trusted-bucket": "true"}}})
        await site.restore(site.admin, backupName=name, namespaceMapping={site.shop: site.copy})


@pytest.fixture
async def schemaless(site, cluster):
    kinds = ("BackupLocation", "ApplicationBackupSchedule")
    definitions = [each for each in crds_of(built_in("backup", "schedule")) if each["spec"]["names"]["kind"] in kinds]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for definition in definitions:
        definition["spec"]["versions"][0]["schema"] = schema
    await cluster.install(*definitions)


async def test_a_misspelt_field_that_storks_crds_let_through_is_refused_by_name(site, cluster, schemaless):
    async def is_stored():
        return "encryptionV2key" in (await site.add_location(site.admin, encryptionV2key="meant"))["location"]

    await cluster.eventually(is_stored)
    await site.client.create(manifest(STORK, "NamespacedSchedulePolicy", "hourly", site.admin, policy=HOURLY))
    template = {"spec": {"backupLocation": "store", "namespaces": [site.shop], "preExecRul": "freeze"}}
    spec = {"schedulePolicyName": "hourly", "template": template}
    await site.client.create(manifest(STORK, "ApplicationBackupSchedule", "hourly", site.admin, spec=spec))
    async with site.running("schedule"):
        backup = await site.back_up(site.admin, outcome="Failed")
        assert "location.encryptionV2key" in backup.status.reason and site.stored(backup) is None
        schedule = await cluster.wait_for(ApplicationBackupSchedule, "hourly", lambda each: each.status.conditions)
        assert "spec.template.spec.preExecRul" in condition(schedule).message
