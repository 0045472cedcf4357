"""`snapctl restore` when the claim is gone, or the snapshot is not what it was."""

import json

import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from snapctl_controllers.api.keys import CLAIM_SETTINGS, DRIVER_WARNING
from snapctl_controllers.api.storage import Claim, ClaimSpec
from snapctl_controllers.common.claim_settings import recorded_settings, settings_annotation

LABELS = {"app": "db", "example.com/tier": ""}


async def test_a_deleted_claim_comes_back_with_its_class_size_modes_and_labels(cli, cluster, storage, nodes):
    async def delete(name):
        await cluster.client.delete(await cluster.client.get(Claim, name))
        await cluster.wait_gone(Claim, name)

    async def settings(name):
        claim = await cluster.client.get(Claim, name)
        return claim.class_name, claim.spec.resources.requests.storage, claim.spec.access_modes, claim.metadata.labels

    await nodes.add_storage_class("class")  # named like the snapshot's class
    wanted = storage.unique("local"), "3Gi", ["ReadWriteMany", "ReadWriteOnce"]
    async with nodes.running():
        claim = await nodes.add_claim(accessModes=wanted[2], resources={"requests": {"storage": "3Gi"}})
        (await nodes.path() / "file").write_text("precious")
        await storage.change(claim, {"metadata": {"labels": LABELS}})
        await storage.settle(0.2)
        await storage.add_snapshot(of_class=None)
        snapshot = await storage.ready()
        assert [r.verb for r in storage.sent("volumesnapshots") if r.path.partition("?")[0].endswith("/snap")] == [
            "patch"
        ], "the record costs no request"
        await delete("data")

        restored = await cli("restore", "snap", "--to=data")
        assert (restored.code, restored.err, await settings("data")) == (0, "", (*wanted, LABELS))
        assert (await nodes.path() / "file").read_text() == "precious"
        await delete("data")
        assert (await cli("restore", "snap", "--to=copy")).code == 0
        assert await settings("copy") == (*wanted, {})

        await storage.change(snapshot, {"metadata": {"annotations": {CLAIM_SETTINGS: None}}})
        unrecorded = await cli("restore", "snap", "--to=data")
        assert unrecorded.code == 0 and "has no record of its claim" in unrecorded.err
        assert await settings("data") == (storage.unique("class"), "1Mi", ["ReadWriteOnce"], {})


async def test_a_flaw_is_shown_and_damage_is_refused_by_name(cli, cluster, storage, nodes, account):
    user = await account(["persistentvolumeclaims", "volumesnapshots"], ["storageclasses", "volumesnapshotclasses"])
    async with nodes.running():
        await nodes.add_claim()
        (await nodes.path() / "file").write_text("precious")
        await storage.add_snapshot(of_class=None, annotations={DRIVER_WARNING: "'file' kept changing"})
        data = await nodes.snapshot_data()
        flawed = await cli("restore", "snap", "--to=flawed")
        assert flawed.code == 0 and "'file' kept changing" in flawed.err
        for command in (["why", "snap"], ["status", "data"]):
            assert "'file' kept changing" in (await cli(*command)).out

        (data / "file").unlink()
        refused = await cli("restore", "snap", "--to=copy", user)
        assert (refused.code, refused.out) == (1, "")
        assert "'file' is missing" in refused.err.splitlines()[-1] and "kubectl delete pvc copy" in refused.err
        assert (await cli("restore", "snap", "--to=again")).failed(1, "'file' is missing")
        assert await cluster.client.find(Claim, "again") is None
        assert "'file' is missing" in (await cli("why", "snap")).out
        assert (await cli("status", "data", "-ojson")).data["claims"][0]["lastSnapshot"] is None


def snapshot_with(annotations):
    spec = SnapshotSpec(source=SnapshotSource(persistent_volume_claim_name="data"))
    return VolumeSnapshot(metadata=ObjectMeta(annotations=annotations), spec=spec)


def test_the_record_never_makes_a_snapshot_too_large():
    claim = Claim(metadata=ObjectMeta(labels={f"label-{n}": "x" * 63 for n in range(5000)}), spec=ClaimSpec())
    assert recorded_settings(snapshot_with(settings_annotation(claim, snapshot_with({})))).labels is None
    assert settings_annotation(claim, snapshot_with({"full": "x" * (256 * 1024 - 10)})) == {}


@pytest.mark.parametrize("record", ["", "{", "[]", json.dumps({"version": 2})])
def test_a_record_that_cannot_be_read_is_ignored(record):
    assert recorded_settings(snapshot_with({CLAIM_SETTINGS: record})) is None
