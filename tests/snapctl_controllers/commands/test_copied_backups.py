"""What `status` and `why` say about backups that copy volume data, and about their movers."""

from snapctl import to_json
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import BACKUP_FINALIZER, TRANSFER, VOLUME_MODE
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.commands.common.locations import Location
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.commands.test_backups import add_schedule, first_run, set_status
from tests.snapctl_controllers.commands.written_backups import COPIED, add_backup, record, verification, volume


async def why(cli, target):
    result = await cli("why", target, "-ojson")
    assert result.code == (3 if result.data["findings"] else 0)
    return result.data["state"], " | ".join(each["cause"] for each in result.data["findings"])


async def test_a_claim_is_protected_by_whole_data_in_the_bucket(cli, site):
    async def states():
        claims = (await cli("status", "-n", site.shop, "-ojson")).data["claims"]
        return [(claim["state"], claim["lastBackup"] is not None) for claim in claims]

    for name in ("data", "logs"):
        await site.add_claim(name)
    await add_schedule(site, site.admin, namespaces=[site.shop])
    async with site.running("schedule"):
        _, backup = await first_run(site, site.admin)
    await site.storage.aclose()
    await site.client.patch(backup, {"spec": {"backupType": "Generic"}})
    target, good, bad = f"backup/{backup.metadata.name}", ("Protected", True), ("Failing", False)
    data, logs = to_json(backup)["status"]["volumes"]

    await set_status(site, backup, volumes=[data | {"Options": COPIED}, logs | {"status": "PartialSuccess"}])
    assert await states() == [good, bad]
    assert f"only the storage snapshot of claim {site.shop}/logs" in (await why(cli, target))[1]
    assert "has only its storage snapshot" in (await cli("why", "pvc/logs", "-n", site.shop)).out
    block = logs | {"status": "PartialSuccess", "Options": logs["Options"] | {VOLUME_MODE: "Block"}}
    await set_status(site, backup, volumes=[data | {"Options": COPIED}, block])
    assert await states() == [good, ("Unprotected", False)]

    await site.client.delete(await site.client.patch(await site.content_of(backup), {"metadata": {"finalizers": None}}))
    await set_status(site, backup, volumes=[each | {"Options": each["Options"] | COPIED} for each in (data, logs)])
    assert (await states(), await why(cli, target)) == ([good, good], ("Successful", ""))

    for result, damaged, expected, state, said in (
        ("Damaged", [f"{site.shop}/logs"], [good, bad], "Damaged", f"{site.shop}/logs in the bucket is damaged"),
        ("Damaged", [], [bad, bad], "Damaged", "its own files are damaged"),
        ("Damaged", [f"other/{number}" for number in range(200)], [good, good], "Damaged", "other/9, ..."),
        ("Failed", [], [good, good], "Successful", "could not read it: as found"),
    ):
        await record(site, backup, verification(result, damaged))
        found = await why(cli, target)
        assert (await states(), found[0]) == (expected, state) and said in found[1]
    await record(site, backup, verification("Verified", percent=10))
    shown = await cli("why", target)
    assert shown.code == 0 and "Verified (10%" in shown.out

    # Of a backup that is too large for its status, only a snapshot shows that it holds a claim.
    await set_status(site, backup, largeResourceEnabled=True, volumes=None)
    assert await states() == [("Unknown", False), good]
    await record(site, backup, verification("Damaged", [f"{site.shop}/logs"]))
    assert (await states())[1] == bad


async def test_why_explains_copying_and_pruning(cli, site):
    volumes = [volume(site.shop, status="InProgress", options={}, reason="1.0 MiB done")]
    backup = await add_backup(site, stage="VolumeData", status="InProgress", volumes=volumes)
    state, causes = await why(cli, "backup")
    assert state == "InProgress" and "copy its snapshots to the bucket" in causes and "not ready" not in causes
    assert f"{site.shop}/data is not in the bucket yet: 1.0 MiB done" in causes

    base = {"reason": "Any", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    conditions = [base | {"type": "Ready", "status": "True", "message": ""}]
    conditions.append(base | {"type": "Pruning", "status": "False", "message": "access denied"})
    await set_status(site, await site.client.get(Location, "store"), conditions=conditions)
    assert await why(cli, "location/store") == ("Ready", "access denied")
    await site.client.delete(await site.client.patch(backup, {"metadata": {"finalizers": [BACKUP_FINALIZER]}}))
    assert "in its location, access denied" in (await why(cli, "backup"))[1]


async def test_a_movers_objects_are_leftovers_only_without_their_transfer(cli, site, account):
    async def status(*flags):
        result = await cli("status", "-n", site.shop, "--check", "-ojson", *flags)
        assert result.code == 0
        return [it["state"] for it in result.data["claims"]], [it["message"] for it in result.data["leftovers"]]

    name = f"backup-{site.admin}"
    await site.add_claim(name, labels={TRANSFER: name})
    await site.storage.aclose()
    spec = {"driver": "any.example.com", "deletionPolicy": "Retain", "source": {"snapshotHandle": name}}
    spec["volumeSnapshotRef"] = {"namespace": site.shop, "name": name}
    version = "snapshot.storage.k8s.io/v1"
    lent = manifest(version, "VolumeSnapshotContent", name, metadata={"labels": {TRANSFER: name}}, spec=spec)
    content = await site.client.create(lent)
    owner = {"namespace": site.admin, "name": "backup", "uid": "1"}
    spec = {
        "operation": "Backup",
        "owner": owner,
        "location": "store",
        "namespace": "a",
        "claim": "b",
        "backupPath": "",
    }
    await site.client.create(manifest("snapctl.io/v1alpha1", "VolumeTransfer", name, spec=spec))
    try:
        assert await site.client.list(VolumeSnapshot, site.shop) == []
        assert (await status(), await status(name)) == (([], []), (["Temporary"], []))
        _, (unknown,) = await status(await account(["configmaps"], ["persistentvolumeclaims"]))
        assert "may not read" in unknown
    finally:
        await site.client.delete(await site.client.get(VolumeTransfer, name))
    found = await status()
    await site.client.delete(content)
    assert found == ([], [f"made for VolumeTransfer {name}, which no longer exists"] * 2)
