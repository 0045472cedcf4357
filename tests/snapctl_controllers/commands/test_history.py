from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.api.storage import Claim
from tests.snapctl_controllers.commands.applications import SAFETY_SET, stateful_set, store, taken
from tests.snapctl_controllers.commands.written_backups import add_backup, record, verification, volume
from tests.support.schedules import STORK
from tests.support.storage import claim_manifest


def column(result, field):
    return {each["name"]: each[field] for each in result.data["points"]}


async def test_a_stateful_sets_points(cli, cluster, storage, schedules, account):
    await cluster.client.create(stateful_set())
    for name in ("data-db-0", "data-db-2"):
        await cluster.client.create(claim_manifest(name))
    assert "no restore points of sts/db" in (await cli("history", "sts/db")).err
    spec = {"schedulePolicyName": "p", "template": {"spec": {"persistentVolumeClaimName": "data-db-0"}}}
    head = {"apiVersion": STORK, "kind": "VolumeSnapshotSchedule", "metadata": {"name": "nightly"}}
    uid = (await cluster.client.create({**head, "spec": spec}))["metadata"]["uid"]
    await store(
        cluster,
        taken("run", "data-db-0", 1, labels={keys.SCHEDULE_UID: uid}),
        *(taken(f"safe-{n}", f"data-db-{n}", 2 + n, of_set=SAFETY_SET) for n in (0, 1)),
        taken("half-0", "data-db-0", 4, of_set="half"),
        taken("half-1", "data-db-1", 4, of_set="half", ready=False),
        taken("flawed", "data-db-1", 5, annotations={keys.RULE_FAILURE: "\x1b[2J[red]thawed"}),
        taken("lost", "data-db-1", 6),
        taken("idle", "data-db-2", 7),
    )
    await storage.report(await cluster.client.get(VolumeSnapshot, "lost"), boundVolumeSnapshotContentName="gone")

    result = await cli("history", "statefulset", "db", "-ojson")
    assert list(result.data) == ["namespace", "target", "claims", "points", "warnings"]
    states = {"run": "Ready", SAFETY_SET: "Ready", "half": "NotReady", "flawed": "Flawed", "lost": "NotReady"}
    assert list(column(result, "state").items()) == list(states.items())
    assert column(result, "usable") == {name: state == "Ready" for name, state in states.items()}
    assert [name for name, complete in column(result, "complete").items() if complete] == [SAFETY_SET, "half"]
    assert "no claim data-db-1" in result.err and "uses data-db-2" in result.err
    header, run, safety, _, flawed, _ = (
        " ".join(it.split()) for it in (await cli("history", "sts/db")).out.splitlines()
    )
    assert header == "NAME KIND TIME AGE STATE CLAIMS ORIGIN NOTE"
    assert run.endswith("Ready 1/2 schedule nightly only data-db-0")
    assert safety.endswith("Ready 2/2 safety snapshot not one instant: taken up to 1h apart")
    assert r"\x1b[2J[red]thawed" in flawed

    assert column(await cli("history", "data-db-0", "-ojson"), "state")["half"] == "Ready"
    assert list(column(await cli("history", "data-db-1", "-ojson"), "kind")) == [SAFETY_SET, "half", "flawed", "lost"]
    assert (await cli("history", "db")).failed(1, "write sts/db")
    assert (await cli("history", "sts/typo")).failed(1, "no StatefulSet typo")
    user = await account(["persistentvolumeclaims"], ["storageclasses"])
    assert (await cli("history", "data-db-0", user)).failed(1, "volumesnapshots")


async def test_backups_are_points_too_and_a_rollback_points_to_their_command(cli, site, account):
    await site.add_claim()
    async with site.running():
        await site.back_up(site.admin, "real")
    await add_backup(site, "failed", status="Failed", reason="no bucket", volumes=[volume(site.shop)])
    await add_backup(site, "partial", status="PartialSuccess", volumes=[volume(site.shop, status="Failed")])
    await add_backup(site, "large", largeResourceEnabled=True)
    await add_backup(site, "homeless", {"backupLocation": "gone"}, volumes=[volume(site.shop)])
    await add_backup(site, "others", volumes=[volume(site.other), volume(site.shop, "logs")])
    await record(site, await add_backup(site, "rotten", volumes=[volume(site.shop)]), verification("Damaged"))
    states = {"real": "Ready", "failed": "Failed", "partial": "Failed", "large": "Unknown"}
    states |= {"homeless": "NotReady", "rotten": "Damaged"}
    assert column(await cli("history", "data", "-n", site.shop, "-ojson"), "state") == states
    for to in (["--to=real"], []):
        refused = await cli("rollback", "data", "-n", site.shop, "--yes", *to)
        assert refused.failed(1, f"snapctl backup restore real -n {site.admin}")

    await site.client.delete(await site.client.get(Claim, "data", site.shop))
    await site.cluster.wait_gone(Claim, "data", namespace=site.shop)
    assert column(await cli("history", "data", "-n", site.shop, "-ojson"), "state") == states
    assert (await cli("rollback", "data", "-n", site.shop, "--yes")).failed(1, "restore --latest data --to data")
    user = await account(["configmaps"], ["volumesnapshots", "persistentvolumeclaims"])
    limited = await cli("history", "data", "-n", site.shop, "-ojson", user)
    assert list(column(limited, "origin").values()) == ["Backup"] and "not counted" in limited.err


async def test_the_latest_good_snapshot_brings_a_deleted_claim_back(cli, cluster, nodes):
    async with nodes.running():
        await nodes.add_claim()
        assert (await cli("restore", "--latest", "data", "--to=copy")).failed(1, "has no snapshot")
        for name in ("1-old", "2-good", "3-flawed", "4-safety"):
            (await nodes.path() / "file").write_text(name)
            assert (await cli("snapshot", "data", "--name", name)).code == 0
        for name, metadata in {
            "3-flawed": {"annotations": {keys.RULE_FAILURE: "thawed"}},
            "4-safety": {"labels": {keys.SNAPSHOT_SET: SAFETY_SET}},
        }.items():
            await nodes.storage.change(await cluster.client.get(VolumeSnapshot, name), {"metadata": metadata})
        await cluster.client.delete(await cluster.client.get(Claim, "data"))
        await cluster.wait_gone(Claim, "data")
        result = await cli("restore", "data", "--to=data", "--latest", "-ojson")
        assert result.data["snapshot"] == "2-good"
        assert "3-flawed is newer, but is Flawed" in result.err and "4-safety is newer" in result.err
        assert (await nodes.path() / "file").read_text() == "2-good"


async def test_a_name_that_is_no_snapshots_leads_to_one(cli, cluster, storage):
    await cluster.client.create(claim_manifest("data"))
    await store(cluster, taken("s-1", "data", 1, of_set="nightly"), taken("g-1", "logs", 2, group="together"))
    assert (await cli("restore", "nightly", "--to=copy")).failed(1, "nightly is a set", "s-1 (claim data)")
    assert (await cli("restore", "together", "--to=copy")).failed(1, "together is a group", "g-1 (claim logs)")
    assert (await cli("restore", "data", "--to=copy")).failed(1, "data is a claim", "--latest")
    assert (await cli("restore", "typo", "--to=copy")).failed(1, "no VolumeSnapshot typo")
    assert (await cli("why", "nightly")).failed(1, "nightly is a set", "s-1 (claim data)")
    assert (await cli("why", "pvc/nightly")).failed(1, "no PersistentVolumeClaim nightly")
