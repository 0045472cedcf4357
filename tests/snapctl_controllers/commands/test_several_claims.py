import pytest

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.groups import VolumeGroupSnapshot
from snapctl_controllers.api.keys import SNAPSHOT_SET
from tests.snapctl_controllers.commands.applications import stateful_set
from tests.support.groups import Groups
from tests.support.storage import claim_manifest, from_snapshot

CLAIMS = ["data-db-0", "data-db-1"]


@pytest.fixture
async def groups(storage):
    groups = Groups(storage)
    await groups.install()
    await storage.add_class(default=True)
    await groups.add_claims(CLAIMS)
    await storage.client.create(stateful_set())
    yield groups
    await groups.clean_up()


async def test_a_group_is_taken_listed_and_explained(cli, cluster, groups):
    await groups.add_class(default=False)
    await groups.add_claims(["web"], {"app": "web"})
    assert (await cli("snapshot", "sts/db", "--name=g", "--timeout=200ms")).failed(4, "volumegroupsnapshot/g")
    assert "no controller has started" in (await cli("why", "vgs/g")).out
    assert (await cli("history", "sts/db", "-ojson")).data["points"][0]["state"] == "NotReady"
    async with groups.running():
        await groups.content_of(await cluster.client.get(VolumeGroupSnapshot, "g"))
        assert f"waits for driver {groups.storage.driver}" in (await cli("why", "g")).out
        async with groups.running_sidecar():
            result = await cli("snapshot", "sts/db", "-ojson")
            assert list(result.data) == ["namespace", "name", "kind", "ready", "claims", "snapshots", "warnings"]
            assert (result.data["kind"], result.err) == ("Group", "")
            assert [(it["claim"], it["ready"]) for it in result.data["snapshots"]] == [(it, True) for it in CLAIMS]
            picked = await cli("snapshot", "-l", "app in (db,web),!absent", "--name=all")
            assert picked.out.startswith("volumegroupsnapshot/all ready\n") and "(claim web)" in picked.out
            assert (await cli("snapshot", "sts/db", "--name=all")).failed(1, "exists already")
            members = await groups.members(await groups.ready("g"))

            points = (await cli("history", "sts/db", "-ojson")).data["points"]
            assert [(it["kind"], it["usable"], it["complete"]) for it in points] == [("Group", True, True)] * 3
            member = members["data-db-0"].metadata.name
            plan = (await cli("rollback", "sts/db", "--to=g", "--dry-run", "-ojson")).data
            assert (plan["point"], plan["claims"][0]["snapshot"], plan["notes"]) == ("vgs/g", member, [])
            why = await cli("why", "group/g")
            assert why.code == 0 and f"{member} (claim data-db-0)" in why.out
            assert "member of VolumeGroupSnapshot g" in (await cli("why", member)).out
            status = (await cli("status", "-ojson")).data
            assert all(each["lastSnapshot"] for each in status["claims"]) and status["leftovers"] == []

            await cluster.client.create(claim_manifest("copy", storageClassName="none", **from_snapshot(member)))
            await cluster.client.delete(members["data-db-1"])
            why = await cli("why", "vgs/g")
            assert why.code == 3 and "member for claim data-db-1 is being deleted" in why.out
            points = (await cli("history", "sts/db", "-ojson")).data["points"]
            assert [each["state"] for each in points if each["name"] == "g"] == ["Deleting"]
            await cluster.client.delete(await cluster.client.get(VolumeGroupSnapshot, "g"))
            assert "pending claim copy restores from one of its members" in (await cli("why", "vgs/g")).out


async def test_without_a_group_it_takes_a_set_and_says_why(cli, cluster, storage, groups, account):
    async def falls_back(why, *arguments, claims=CLAIMS):
        result = await cli("snapshot", *(arguments or ["sts/db"]), "--no-wait", "-ojson")
        assert result.data["kind"] == "Set" and "not one instant" in result.err and why in result.err, result
        made = await cluster.client.list(VolumeSnapshot, cluster.namespace, labels={SNAPSHOT_SET: result.data["name"]})
        assert [each.spec.source.persistent_volume_claim_name for each in made] == claims

    await falls_back("has no VolumeGroupSnapshotClass")
    for name in "ab":
        await groups.add_class(name, default=False)
    await falls_back(f"--group-class {storage.unique('a')} or {storage.unique('b')}")
    assert (await cli("snapshot", "sts/db", "--group-class=typo")).failed(1, "no group", storage.unique("a"))
    assert await cluster.client.list(VolumeGroupSnapshot, cluster.namespace) == []
    for flags, expected in ((["--group-class", storage.unique("a")], "a"), ([], "default")):
        name = (await cli("snapshot", "sts/db", "--no-wait", "-ojson", *flags)).data["name"]
        group = await cluster.client.get(VolumeGroupSnapshot, name)
        assert group.spec.volume_group_snapshot_class_name == storage.unique(expected)
        if flags:
            await groups.add_class("default")
    await falls_back("--snapshot-class", "sts/db", "--snapshot-class", storage.unique("class"))
    user = await account(["persistentvolumeclaims", "volumesnapshots", "statefulsets"], ["volumesnapshotclasses"])
    await falls_back("volumegroupsnapshotclasses", "sts/db", user)
    await falls_back("or give --group-class", "sts/db", user)

    await groups.add_claims(["data-db-2"])
    await falls_back("app=db also picks data-db-2")
    await groups.add_claims(["files"], {"tier": "1"})
    await cluster.client.create(stateful_set("mixed", templates=[], mounts={"a": "data-db-0", "b": "files"}))
    await falls_back("none in common", "sts/mixed", claims=["data-db-0", "files"])
    await groups.add_claims(["foreign"], {"tier": "2"}, csi={"driver": "other.example.com", "volumeHandle": "h"})
    await falls_back("several drivers", "-l", "tier", claims=["files", "foreign"])


async def test_a_set_is_checked_first_and_waited_for(cli, cluster, storage, groups):
    await cluster.client.create(stateful_set("new"))
    unbound = claim_manifest("unbound", storageClassName="none")
    await cluster.client.create(unbound | {"metadata": {"name": "unbound", "labels": {"app": "db"}}})
    assert (await cli("snapshot", "sts/new")).failed(1, "no claim data-new-0, data-new-1 yet")
    assert (await cli("snapshot", "-l", "app=db")).failed(1, "unbound is not bound")
    assert (await cli("snapshot", "-l", "app=typo")).failed(1, "no claim")
    assert (await cli("snapshot", "db")).failed(1, "write sts/db")
    assert await cluster.client.list(VolumeSnapshot, cluster.namespace) == []

    late = await cli("snapshot", "sts/db", "--name=late", "--timeout=200ms")
    assert late.code == 4 and "set late is not ready" in late.err
    assert (await cli("snapshot", "sts/db", "--name=late")).failed(1, "exists already")
    async with storage.running(), storage.running_sidecar():
        result = await cli("snapshot", "sts/db", "--name=s")
    assert result.out.splitlines() == ["set/s ready", *(f"volumesnapshot/s-{it} ready (claim {it})" for it in CLAIMS)]
