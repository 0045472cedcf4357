"""Stork's own CRDs have no schema and no status subresource, and its objects are full of nulls."""

import pytest

from snapctl.deploy.crds import crds_of
from tests.snapctl_controllers.schedule.test_dropped_claims import Backups, keeping, volume
from tests.support.schedules import RAW_SCHEDULE, STORK, condition
from tests.support.storage import built_in


@pytest.fixture(autouse=True)
async def schemaless(schedules, cluster):
    definitions = crds_of(built_in("schedule"))
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for definition in definitions:
        definition["spec"]["versions"] = [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}]
    await cluster.install(*definitions)

    async def in_force():
        served = await cluster.client.request("GET", f"/apis/{STORK}")
        return not any(resource["name"] == "volumesnapshotschedules/status" for resource in served["resources"])

    await cluster.eventually(in_force)


async def test_a_schedule_runs_and_then_comes_to_rest(schedules, storage, cluster):
    await storage.add_claim()
    unset = {"daily": None, "weekly": None, "monthly": None}
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 0, "options": None}, **unset})
    old = {"name": "from-2017", "creationTimestamp": "2020-01-01T00:00:00Z", "finishTimestamp": None, "status": "Ready"}
    raw = await schedules.add(suspend=None, reclaimPolicy="", preExecRule="", postExecRule="", newInStork="kept")
    await cluster.client.patch(
        raw, [{"op": "add", "path": "/status", "value": {"items": {"Interval": [old], "Daily": None}}}]
    )
    async with schedules.running():
        await schedules.run_slots(2)
        await storage.settle()
        schedule = await schedules.get()
        assert condition(schedule).observed_generation == schedule.metadata.generation
        assert (await cluster.client.get(RAW_SCHEDULE, "nightly"))["spec"] == raw["spec"]

        await schedules.set_policy({"interval": {"intervalMinutes": "sixty"}})
        assert "intervalMinutes" in (await schedules.reason("InvalidPolicy")).message
    assert len(await schedules.names()) == 2


async def test_a_backup_that_cannot_be_read_stops_no_schedule_and_is_never_pruned(schedules, storage, cluster):
    backups, garbled = Backups(schedules), {"namespaces": "shop"}
    path = f"/apis/{STORK}/namespaces/{cluster.namespace}/applicationbackups"

    async def patch(name, **body):
        await cluster.client.request("PATCH", f"{path}/{name}", body=body, content_type="application/merge-patch+json")

    async def run():
        name = (await backups.pending()).metadata.name
        await patch(name, status={"stage": "Final", "status": "Successful", "volumes": [volume("data")]})
        await backups.until(lambda each: each.status.items["Interval"][-1].status == "Successful")
        return name

    await schedules.set_policy(keeping(1))
    await schedules.add(kind="ApplicationBackupSchedule", template={"backupLocation": "b", "namespaces": ["shop"]})
    async with schedules.running():
        await run()
        manual = {"apiVersion": STORK, "kind": "ApplicationBackup", "metadata": {"name": "manual"}, "spec": garbled}
        await cluster.client.create(manual)
        await storage.settle(0.2)
        finished = await run()
        unfinished = (await backups.pending()).metadata.name
        for name in (finished, unfinished):
            await patch(name, spec=garbled)
        await storage.settle(0.2)
        cluster.clock.advance(3601)
        await backups.until(lambda each: "cannot be read" in condition(each).message)
        newest = await run()
    names = {each["metadata"]["name"] for each in (await cluster.client.request("GET", path))["items"]}
    assert names == {"manual", finished, unfinished, newest}
