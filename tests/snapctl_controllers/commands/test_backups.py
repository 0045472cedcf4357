"""What `status` and `why` say about backups, restores and locations."""

from datetime import UTC, datetime, timedelta

import pytest

from snapctl import from_json, to_json
from snapctl_controllers.api.backups import NO_DRIVER, ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.schedules import ApplicationBackupSchedule
from snapctl_controllers.commands.common.locations import Location, location_problem
from snapctl_controllers.commands.why.backup_diagnosis import of_location
from tests.snapctl_controllers.backup.support import manifest
from tests.support.schedules import HOURLY, STORK
from tests.support.storage import claim_manifest


async def add_schedule(site, namespace, name="nightly", **spec):
    await site.client.apply(manifest(STORK, "NamespacedSchedulePolicy", "policy", namespace, policy=HOURLY))
    spec = {"schedulePolicyName": "policy", "template": {"spec": {"backupLocation": "store", **spec}}}
    await site.client.create(manifest(STORK, "ApplicationBackupSchedule", name, namespace, spec=spec))


async def first_run(site, namespace, name="nightly"):
    def has_ended(schedule):
        return schedule.status.items["Interval"][0].finish_timestamp

    schedule = await site.cluster.wait_for(ApplicationBackupSchedule, name, has_ended, namespace=namespace)
    return schedule, await site.client.get(ApplicationBackup, schedule.status.items["Interval"][0].name, namespace)


async def set_status(site, obj, **status):
    latest = await site.client.get(type(obj), obj.metadata.name, obj.metadata.namespace)
    await site.client.patch(latest, {"status": status}, subresource="status")


async def test_a_backup_schedule_protects_only_the_claims_whose_data_it_holds(cli, cluster, site, account):
    async def states(*flags):
        result = await cli("status", "-n", site.shop, "-ojson", *flags)
        return {claim["name"]: (claim["state"], claim["message"]) for claim in result.data["claims"]}

    for name in ("data", "nfs"):
        await site.add_claim(name, labels={"backup": "yes"})
    await site.add_claim("unselected")
    selector = f"kubernetes.io/metadata.name={site.shop}"
    await add_schedule(site, site.admin, namespaceSelector=selector, selectors={"backup": "yes"})
    await add_schedule(site, site.other, "overreaching", namespaces=[site.shop], selectors={"backup": "yes"})
    async with site.running("schedule"):
        schedule, backup = await first_run(site, site.admin)
        await first_run(site, site.other, "overreaching")
    await site.add_claim("new", labels={"backup": "yes"})

    result = await cli("status", "data", "-n", site.shop, "--check", "-ojson")
    (claim,) = result.data["claims"]
    assert (result.code, result.err, claim["backupSchedules"]) == (0, "", [f"{site.admin}/nightly"])
    assert claim["lastBackup"]["name"] == backup.metadata.name
    rows = [line.split() for line in (await cli("status", "-A")).out.splitlines()]
    (row,) = [row for row in rows if row[:2] == [site.shop, "data"]]
    assert row[2] == "Protected" and f"{site.admin}/nightly" in row
    found = await states()
    assert (found["new"][0], found["unselected"][0]) == ("Waiting", "Unprotected")
    assert "nightly leaves it out" in (await cli("why", "unselected", "-n", site.shop)).out
    for target in ("backupschedule/nightly", f"backup/{backup.metadata.name}"):
        assert (await cli("why", target)).code == 0
    failing = await cli("why", "overreaching", "-n", site.other)
    assert failing.code == 3 and "see snapctl why backup/overreaching-" in failing.out

    # Every run is partial for the sake of one claim, so the schedule itself never succeeds.
    data, nfs = to_json(backup)["status"]["volumes"]
    nfs |= {"status": "Failed", "driverName": NO_DRIVER, "reason": "no driver can snapshot it"}
    await set_status(site, backup, status="PartialSuccess", volumes=[data, nfs])
    failed = to_json(schedule)["status"]["conditions"][0] | {"status": "False", "reason": "LastRunFailed"}
    await set_status(site, schedule, conditions=[failed], overdueTime=datetime.now(UTC) - timedelta(days=1))
    found = await states()
    assert found["data"] == ("Protected", "") and found["nfs"][0] == "Unprotected"
    for said in (found["nfs"][1], (await cli("why", "nfs", "-n", site.shop)).out):
        assert "does not hold its data: no driver can snapshot it" in said
    assert f"data of claim {site.shop}/nfs: no driver" in (await cli("why", backup.metadata.name)).out

    await set_status(site, backup, largeResourceEnabled=True, volumes=[nfs | {"driverName": "csi"}])
    await set_status(site, schedule, overdueTime=schedule.status.overdue_time)
    found = await states()
    assert (found["data"][0], found["nfs"][0]) == ("Protected", "Failing") and found["new"][0] != "Protected"

    user = await account(["persistentvolumeclaims"], ["persistentvolumeclaims", "volumesnapshotschedules"])
    limited = await cli("status", "-n", site.shop, user, "-ojson")
    assert {claim["state"] for claim in limited.data["claims"]} == {"Unprotected"}
    assert limited.code == 0 and "backup schedules are not counted" in limited.err

    await set_status(site, backup, status="Successful", volumes=[data])
    await set_status(site, schedule, conditions=to_json(schedule)["status"]["conditions"])
    await site.client.delete(await site.client.get(Location, "store"))
    assert (await states())["data"] == (
        "Failing",
        f"backup schedule {site.admin}/nightly: BackupLocation store does not exist",
    )
    await site.add_location(site.admin)
    await site.storage.aclose()
    content = await site.content_of(backup)
    await site.client.delete(await site.client.patch(content, {"metadata": {"finalizers": None}}))
    assert (await states())["data"][0] == "Unknown"
    assert (await cli("why", backup.metadata.name, "-ojson")).data["state"] == "InDoubt"


async def test_why_explains_backups_and_restores(cli, cluster, site):
    async def why(target):
        result = await cli("why", target, "-ojson")
        assert result.code == (3 if result.data["findings"] else 0)
        return result.data["state"], " | ".join(each["cause"] for each in result.data["findings"])

    await site.add_claim()
    await site.start_backup(site.admin, "lost", backupLocation="typo")
    await site.start_restore(site.admin, "early", backupName="absent")
    assert await why("lost") == ("Pending", "no controller has started on it | BackupLocation typo does not exist")
    assert "its backup, absent, does not exist" in (await why("restore/early"))[1]
    async with site.running():
        failed = await site.back_up(site.admin, "invalid", "Failed", reclaimPolicy="Perhaps")
        good = await site.back_up(site.admin)
        await site.restore(site.admin, "copy", namespaceMapping={site.shop: site.copy})
        await site.start_restore(site.admin, "kept")
        await cluster.wait_for(ApplicationRestore, "kept", lambda each: each.status.stage == "Final")
    assert await why("invalid") == ("Failed", f"it has failed: {failed.status.reason}")
    assert await why("backup") == await why("copy") == ("Successful", "")
    assert good.status.reason in (await cli("why", "backup")).out
    assert f"claim {site.shop}/data is Retained" in (await why("kept"))[1]

    await cluster.client.create(claim_manifest("backup"))
    assert (await cli("why", "backup", "-ojson")).data["kind"] == "PersistentVolumeClaim"
    await cluster.client.delete(failed)
    assert await why("invalid") == ("Terminating", "its files and snapshots have yet to be deleted")

    await site.add_location(site.admin, "secret", encryptionV2Key="hunter2")
    shown = await cli("why", "location/secret")
    assert shown.code == 3 and "no Ready condition" in shown.out and "hunter2" not in shown.out + shown.err


@pytest.mark.parametrize(
    ("status", "state", "causes", "problem"),
    [
        ("True", "Ready", [], ""),
        ("False", "NotReady", ["set disableSSL"], "BackupLocation store is not ready: set disableSSL"),
        ("Unknown", "Unknown", ["set disableSSL"], ""),
    ],
)
def test_a_location_is_judged_by_its_ready_condition(status, state, causes, problem):
    conditions = [{"type": "Ready", "status": status, "message": "set disableSSL"}]
    location = from_json(Location, {"metadata": {"name": "store"}, "status": {"conditions": conditions}})
    found, findings = of_location(location)
    assert (found, [each.cause for each in findings], location_problem("store", [location])) == (state, causes, problem)
