import pytest

from snapctl import ObjectMeta, untyped
from snapctl_controllers.api import ContentSource, ContentSpec, SnapshotReference, VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.rules import end_background
from tests.snapctl_controllers.backup.support import CONFIG, DRIVER, NAMESPACE, deployment, manifest, results
from tests.support.kubelet import running_kubelet
from tests.support.schedules import STORK
from tests.support.storage import Storage

CLAIM = {"kind": "PersistentVolumeClaim", "name": "data"}


def writes(resource, text=""):
    return lambda r: r.is_write and r.resource.split("/")[0] == resource and text.encode() in r.body


async def test_both_replace_policies(site):
    await site.add_claim()
    await site.add_config(colour="green")
    await site.client.create(deployment("web", site.shop))
    spec = {"type": "NodePort", "ports": [{"port": 80}]}
    service = await site.client.create(manifest("v1", "Service", "web", site.shop, spec=spec))

    async def state():
        return (await site.file()).read_bytes(), (await site.client.get(CONFIG, "settings", site.shop))["data"]

    async def ports(namespace):
        return (await site.client.get(untyped("v1", "Service"), "web", namespace))["spec"]["ports"]

    async with site.running():
        await site.back_up(site.admin)
        (await site.file()).write_bytes(b"newer")
        await site.add_config(colour="red")
        kept = await site.restore(site.admin, "keep", "PartialSuccess")
        assert [name for (_, name), status in results(kept).items() if status == "Retained"] == ["data", "settings"]
        assert [each.status for each in kept.status.volumes] == ["Retained"]
        assert await state() == (b"newer", {"colour": "red"})

        await site.restore(site.admin, "replace", replacePolicy="Delete")
        assert await state() == (b"precious", {"colour": "green"})
        assert await ports(site.shop) == service["spec"]["ports"]

        slow = StorageClass(metadata=ObjectMeta(name=f"{site.admin}-slow"), provisioner=DRIVER)
        classes = {site.storage_class: (await site.client.create(slow)).metadata.name}
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy}, storageClassMapping=classes)
    assert (await site.client.get(Claim, "data", site.copy)).class_name == slow.metadata.name
    assert await ports(site.copy) != service["spec"]["ports"]


async def test_what_cannot_be_restored_is_refused_before_anything_changes(site):
    await site.add_claim()
    await site.add_config(colour="green")
    foreign = await Storage(site.cluster).add_storage_class("foreign")

    async def refusal(name, **spec):
        restore = await site.restore(site.admin, name, "Failed", namespaceMapping={site.shop: site.copy}, **spec)
        assert await site.client.find(NAMESPACE, site.copy) is None
        return restore.status.reason

    async with site.running():
        backup = await site.back_up(site.admin)
        assert "cannot restore" in await refusal(
            "class", storageClassMapping={site.storage_class: foreign.metadata.name}
        )
        assert "spec.rancherProjectMapping" in await refusal("field", rancherProjectMapping={"a": "b"})
        assert "does not exist" in await refusal("absent", backupName="other")
        assert "typo" in await refusal("entry", includeResources=[{"kind": "Secret", "name": "typo"}])
        await site.add_location(site.admin, encryptionV2Key="wrong")
        assert "key" in await refusal("key")
        await site.add_location(site.admin)
        path = site.stored(backup) / "resources.json"
        path.write_bytes(path.read_bytes().replace(b"green", b"greed"))
        assert "resources.json is damaged" in await refusal("flipped")
        (site.stored(backup) / "metadata.json").unlink()
        assert "did not finish" in await refusal("unfinished")


async def test_a_backup_that_cannot_be_made_ends_with_a_reason_and_can_be_deleted(site):
    cases = [
        ({"directKDMP": True}, "spec.directKDMP"),
        ({"options": {"speed": "high"}}, "spec.options.speed"),
        ({"reclaimPolicy": "Keep"}, "spec.reclaimPolicy"),
        ({"resourceTypes": ["Sekret"]}, "Sekret"),
        ({"namespaces": ["absent"]}, "absent"),
        ({"backupLocation": "absent"}, "BackupLocation 'absent'"),
        ({"postExecRule": "absent"}, "Rule 'absent'"),
    ]
    async with site.running():
        for spec, reason in cases:
            backup = await site.back_up(site.admin, outcome="Failed", **spec)
            assert reason in backup.status.reason
            await site.delete(backup)


async def test_a_volume_that_fails_is_left_out_of_a_partial_success(site, cluster):
    await site.add_claim()
    storage = Storage(cluster)
    await storage.add_claim("of-no-driver")
    async with site.running():
        classes = {storage.driver: "absent"}
        await site.start_backup(site.admin, namespaces=[site.admin, site.shop], csiSnapshotClassMap=classes)
        await cluster.wait_for(
            ApplicationBackup,
            "backup",
            lambda b: b.status.volumes[0].reason and b.status.volumes[1].status == "Successful",
        )
        cluster.clock.advance(60)
        backup = await site.final(ApplicationBackup, "backup", site.admin, "PartialSuccess")
    assert "of-no-driver" in backup.status.reason
    assert [each.name for each in backup.status.resources if each.kind == "PersistentVolumeClaim"] == ["data"]


async def test_filters_and_owners(site):
    web = await site.client.create(deployment("web", site.shop))
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": web["metadata"]["uid"]}
    replicas = {**deployment("web", site.shop), "kind": "ReplicaSet"}
    replicas["metadata"] |= {"ownerReferences": [owner], "labels": {"keep": "yes"}}
    await site.client.create(replicas)
    await site.add_config()
    await site.add_config("skipped", metadata={"annotations": {"stork.libopenstorage.org/skip-resource": "true"}})
    only_web = [{"kind": "Deployment", "group": "apps", "name": "web", "namespace": site.shop}]
    cases = [
        ({}, ["ConfigMap", "Deployment"]),
        ({"selectors": {"keep": "yes"}}, ["ReplicaSet"]),
        ({"resourceTypes": ["configmap"]}, ["ConfigMap"]),
        ({"includeResources": only_web}, ["Deployment"]),
        ({"namespaces": [], "namespaceSelector": f"kubernetes.io/metadata.name={site.other}"}, []),
    ]
    async with site.running():
        for number, (spec, kinds) in enumerate(cases):
            backup = await site.back_up(site.admin, f"b{number}", **spec)
            assert [each.kind for each in backup.status.resources] == kinds


async def test_deletion_follows_the_policy_and_spares_a_snapshot_that_another_content_names(site, cluster):
    await site.add_claim()
    async with site.running():
        retained = await site.back_up(site.shop, "retained", reclaimPolicy="Retain")
        shared, plain = await site.back_up(site.shop, "shared"), await site.back_up(site.shop, "plain")
        content = await site.content_of(shared)
        spec = ContentSpec(
            driver=DRIVER,
            deletion_policy="Retain",
            source=ContentSource(snapshot_handle=content.status.snapshot_handle),
            volume_snapshot_ref=SnapshotReference(namespace=site.other, name="by-hand"),
        )
        await site.client.create(VolumeSnapshotContent(metadata=ObjectMeta(name=site.other), spec=spec))
        last = await site.content_of(plain)
        for backup in (retained, shared, plain):
            await site.delete(backup)
        for each in (content, last):
            await cluster.wait_gone(VolumeSnapshotContent, each.metadata.name)
    assert len(site.snapshots_on_disk()) == 2
    assert [bool(site.stored(each)) for each in (retained, shared, plain)] == [True, False, False]


@pytest.mark.slow
async def test_every_stage_resumes_after_a_crash(site, cluster):
    await site.add_claim()
    for name in "abc":
        await site.add_config(name, name_again=name)
    await site.start_backup(site.admin)
    for step in (
        writes("volumesnapshots"),
        writes("volumesnapshotcontents"),
        writes("applicationbackups", text="Final"),
    ):
        async with site.crashing(step):
            pass
    async with site.running():
        backup = await site.final(ApplicationBackup, "backup", site.admin)
    assert len(site.snapshots_on_disk()) == 1

    await site.start_restore(site.admin, namespaceMapping={site.shop: site.copy})
    for step in (
        writes("volumesnapshots"),
        writes("persistentvolumeclaims"),
        writes("applicationrestores", text="Final"),
    ):
        async with site.crashing(step):
            pass
    async with site.running():
        assert len(results(await site.final(ApplicationRestore, "restore", site.admin))) == 4
        await cluster.eventually(lambda: _has_one_content(site))
    assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"

    await site.client.delete(backup)
    async with site.crashing(writes("volumesnapshotcontents")):
        pass
    assert b"Successful" not in (site.stored(backup) / "metadata.json").read_bytes()
    async with site.running():
        await cluster.wait_gone(ApplicationBackup, "backup")
    await cluster.eventually(lambda: not site.snapshots_on_disk())
    assert site.stored(backup) is None
    assert await site.client.list(VolumeSnapshot, site.shop) == []


async def _has_one_content(site):
    return len(await site.client.list(VolumeSnapshotContent)) == 1


@pytest.fixture
async def kubelet(site, tmp_path):
    async with running_kubelet(site.cluster, tmp_path / "pods") as kubelet:
        await kubelet.add_pod("db", namespace=site.shop)
        await kubelet.add_pod("strangers", namespace=site.other)
        yield kubelet


async def add_rule(site, name, command, **action):
    rules = [{"actions": [{"type": "command", "value": command, **action}]}]
    await site.client.apply(manifest(STORK, "Rule", name, site.shop, rules=rules))


async def test_rules_surround_the_snapshots_also_after_a_failure_or_a_crash(site, kubelet):
    await site.add_claim()
    file, both = await site.file(), {"preExecRule": "pre", "postExecRule": "post"}
    await add_rule(site, "pre", f"echo pre $POD >> $LOG; printf still > {file}")
    await add_rule(site, "post", f"echo post $POD >> $LOG; printf busy > {file}")
    await site.start_backup(site.shop, **both)
    async with site.crashing(writes("applicationbackups", text="Volumes")):
        pass
    async with site.running():
        await site.final(ApplicationBackup, "backup", site.shop)
        assert kubelet.log == ["pre db", "post db"] * 2
        await site.restore(site.shop, replacePolicy="Delete", includeResources=[CLAIM | {"namespace": site.shop}])
        assert (await site.file()).read_bytes() == b"still"

        await add_rule(site, "pre", "exit 3")
        await add_rule(site, "post", "echo released >> $LOG")
        assert "exit code 3" in (await site.back_up(site.shop, "failing", "Failed", **both)).status.reason
        assert kubelet.log[4:] == ["released"]
        await add_rule(site, "pre", "echo locked >> $LOG; ${WAIT_CMD}; echo unlocked >> $LOG", background=True)
        await site.back_up(site.shop, "locking", **both)
        assert kubelet.log[5:] == ["locked", "unlocked", "released"]

        await site.storage.aclose()  # so that no snapshot is cut
        await site.start_backup(site.shop, "lock-lost", **both)
        held = await site.cluster.wait_for(
            ApplicationBackup, "lock-lost", lambda backup: backup.status.stage == "Volumes", namespace=site.shop
        )
    await end_background(held.metadata.uid)  # as when the process ends
    async with site.running():
        assert "background" in (await site.final(ApplicationBackup, "lock-lost", site.shop, "Failed")).status.reason
    assert kubelet.log[8:] == ["locked", "unlocked", "released"]
