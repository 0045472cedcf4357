import asyncio
from pathlib import Path

import pytest

from snapctl import ObjectMeta, SnapctlError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.storage import Claim, ClaimSpec, Requests, Resources, StorageClass, Volume
from snapctl_controllers.commands.restore.choices import choose_class, choose_size
from tests.support.storage import built_in, claim_manifest

LOCAL = "local.snapctl.io"


async def folder_of(cluster, name):
    claim = await cluster.wait_for(Claim, name, lambda claim: claim.phase == "Bound")
    return Path((await cluster.client.get(Volume, claim.spec.volume_name)).spec.local["path"])


async def test_files_come_back_through_the_local_driver(cli, cluster, storage, tmp_path):
    local, lazy, other = map(storage.unique, ("local", "lazy", "other"))
    await storage.add_storage_class("local", provisioner=LOCAL)
    await storage.add_storage_class("lazy", provisioner=LOCAL, volume_binding_mode="WaitForFirstConsumer")
    await storage.add_storage_class("other")
    await storage.add_class("local", driver=LOCAL)
    driver = built_in("local-driver", local_root=str(tmp_path), node_name=storage.unique("node"))
    async with storage.running(), cluster.running(*driver):
        await cluster.client.create(claim_manifest("data", storageClassName=local))
        notes = await folder_of(cluster, "data") / "notes"
        notes.write_text("the only copy")
        taken = await cli("snapshot", "pvc", "data", "-o=json")
        name = taken.data["name"]
        assert (taken.code, taken.err) == (0, "")
        assert list(taken.data) == ["namespace", "name", "claim", "snapshotClass", "ready", "time", "restoreSize"]
        assert name.startswith("data-20") and taken.data["ready"] and taken.data["snapshotClass"] == local
        notes.write_text("damaged")

        assert (await cli("restore", name, "--to", "data")).failed(
            1, "never overwritten", f"snapctl rollback pvc/data --to vs/{name} -n {cluster.namespace}"
        )
        refused = await cli("restore", name, "--to", "copy", "--storage-class", other)
        assert refused.failed(1, storage.driver, "empty volume", f"--storage-class {lazy} or {local}")
        assert await cluster.client.find(Claim, "copy") is None

        restored = await cli("restore", f"vs/{name}", "--to", "copy")
        assert (restored.code, restored.out) == (0, f"persistentvolumeclaim/copy bound (1Gi, StorageClass {local})\n")
        assert (await folder_of(cluster, "copy") / "notes").read_text() == "the only copy"
        assert notes.read_text() == "damaged"
        assert (await cli("restore", name, "--to=podless", "--storage-class", lazy, "-ojson")).data["bound"]
        assert (await cli("snapshot", "data", "--name", name)).failed(1, "exists already")


async def test_a_namespaces_user_restores_without_waiting_for_a_pod(cli, cluster, storage, account):
    await storage.add_storage_class("lazy", volume_binding_mode="WaitForFirstConsumer")
    await storage.add_class(default=True)
    await storage.add_claim()
    user = await account(["persistentvolumeclaims", "volumesnapshots"], ["storageclasses", "volumesnapshotclasses"])
    async with storage.running(), storage.running_sidecar():
        assert (await cli("snapshot", "data", "--name=snap", user)).out == "volumesnapshot/snap ready\n"
    restored = await cli("restore", "snap", "--to=copy", "--size=20Gi", "--access-mode=ReadWriteMany", user)
    assert restored.code == 0 and "copy created (20Gi" in restored.out and "once a pod uses" in restored.err
    assert (await cluster.client.get(Claim, "copy")).spec.access_modes == ["ReadWriteMany"]
    assert "start a pod" in (await cli("why", "copy", user)).out


async def test_what_cannot_work_is_refused_before_anything_is_made(cli, cluster, storage):
    await storage.add_class()
    await storage.add_claim()
    await cluster.client.create(claim_manifest("unbound"))
    await storage.add_snapshot()
    assert (await cli("snapshot", "typo")).failed(1, "no PersistentVolumeClaim typo", cluster.namespace)
    assert (await cli("snapshot", "data", "-n=default")).failed(1, "in namespace default")
    assert (await cli("snapshot", "unbound")).failed(1, "not bound")
    assert (await cli("snapshot", "data")).failed(1, "is-default-class", storage.unique("class"))
    assert (await cli("snapshot", "data", "--snapshot-class=typo")).failed(1, storage.unique("class"))
    assert (await cli("snapshot", "data", "--context=typo")).failed(1, "typo")
    assert (await cli("restore", "snap", "--to=copy")).failed(1, "not ready")
    assert len(await cluster.client.list(VolumeSnapshot, cluster.namespace)) == 1


async def test_a_wait_ends_with_the_timeout_or_the_snapshot(cli, cluster, storage):
    await storage.add_class(default=True)
    await storage.add_claim()
    late = await cli("snapshot", "data", "--name=late", "--timeout=200ms")
    assert late.failed(4, "volumesnapshot/late is not ready", "left in place")
    assert await cluster.client.find(VolumeSnapshot, "late")
    names = {(await cli("snapshot", "data", "--no-wait")).out for _ in range(3)}
    assert len(names) == 3 and all(name.endswith(" created\n") for name in names)

    waiting = asyncio.ensure_future(cli("snapshot", "data", "--name=snap"))
    await cluster.client.delete(await cluster.wait_for(VolumeSnapshot, "snap"))
    assert (await waiting).failed(1, "was deleted")


def source(size="1Gi", storage_class=None):
    spec = ClaimSpec(resources=Resources(requests=Requests(storage=size)), storage_class_name=storage_class)
    return Claim(metadata=ObjectMeta(), spec=spec)


@pytest.mark.parametrize(
    ("restore_size", "asked", "claim", "size"),
    [
        ("13", None, source(), "1Gi"),
        ("2Gi", None, source(), "2Gi"),
        (13, None, None, "1Mi"),
        (None, None, source("5G"), "5G"),
        ("1Mi", "2Mi", source(), "2Mi"),
    ],
)
def test_the_size(restore_size, asked, claim, size):
    assert choose_size(restore_size, asked, claim) == size


@pytest.mark.parametrize(
    ("restore_size", "asked", "fix"),
    [("2Gi", "1Gi", "--size 2Gi or more"), (None, None, "give --size"), ("1", "10GB", "10Gi"), ("1", "inf", "10Gi")],
)
def test_a_size_that_will_not_do(restore_size, asked, fix):
    with pytest.raises(Exception, match=fix):
        choose_size(restore_size, asked, None)


def test_the_class_is_the_sources_else_the_only_or_default_one_of_the_driver():
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    a, b, c, foreign = (
        StorageClass(metadata=ObjectMeta(name=name, annotations=default if name in "cx" else {}), provisioner=driver)
        for name, driver in zip("abcx", ("ours", "ours", "ours", "theirs"), strict=True)
    )
    assert choose_class([a, b, c], "ours", None, source(storage_class="b")) == b
    assert choose_class([a, foreign], "ours", None, source(storage_class="x")) == a
    assert choose_class([a, c, foreign], "ours", None, None) == c
    for classes, asked, fix in (
        ([a, b], None, "a or b"),
        ([foreign], None, "create one"),
        ([a], "y", "no StorageClass"),
    ):
        with pytest.raises(SnapctlError, match=fix):
            choose_class(classes, "ours", asked, None)
