from snapctl import ObjectMeta, untyped
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.storage import Claim, StorageClass
from tests.snapctl_controllers.backup.support import DRIVER, RBAC, manifest


async def test_the_class_map_and_the_default_storage_class_are_used(site):
    chosen, default = f"{site.admin}-chosen", f"{site.admin}-default"
    await site.client.create(
        VolumeSnapshotClass(metadata=ObjectMeta(name=chosen), driver=DRIVER, deletion_policy="Delete")
    )
    await site.add_claim()
    metadata = ObjectMeta(name=default, annotations={"storageclass.kubernetes.io/is-default-class": "true"})
    await site.client.create(
        StorageClass(metadata=metadata, provisioner=DRIVER, volume_binding_mode="WaitForFirstConsumer")
    )
    async with site.running():
        backup = await site.back_up(site.admin, csiSnapshotClassMap={DRIVER: chosen})
        assert (await site.content_of(backup)).spec.volume_snapshot_class_name == chosen
        classes = {site.storage_class: "use-default-storage-class"}
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy}, storageClassMapping=classes)
        assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"
    assert (await site.client.get(Claim, "data", site.copy)).class_name == default


async def test_accounts_and_cluster_role_bindings_are_merged(site):
    account = manifest("v1", "ServiceAccount", "app", site.shop, imagePullSecrets=[{"name": "old"}])
    subjects = [{"kind": "ServiceAccount", "name": "app", "namespace": site.shop}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": site.shop}
    await site.client.create(account)
    await site.client.create(manifest(RBAC, "ClusterRoleBinding", site.shop, roleRef=role, subjects=subjects))
    existing = await site.client.create(
        manifest("v1", "ServiceAccount", "app", site.other, imagePullSecrets=[{"name": "new"}])
    )
    async with site.running():
        await site.back_up(site.admin)
        await site.restore(site.admin, namespaceMapping={site.shop: site.other}, replacePolicy="Delete")
    merged = await site.client.get(untyped("v1", "ServiceAccount"), "app", site.other)
    assert merged["metadata"]["uid"] == existing["metadata"]["uid"]
    assert merged["imagePullSecrets"] == [{"name": "new"}, {"name": "old"}]
    binding = await site.client.get(untyped(RBAC, "ClusterRoleBinding"), site.shop)
    assert [subject["namespace"] for subject in binding["subjects"]] == [site.shop, site.other]


async def test_a_backups_deletion_waits_for_a_restore_that_is_under_way(site, cluster):
    await site.add_claim()
    async with site.running():
        backup = await site.back_up(site.admin)
        await site.storage.aclose()
        await site.start_restore(site.admin, namespaceMapping={site.shop: site.copy})
        await cluster.wait_for(ApplicationRestore, "restore", lambda each: each.status.volumes)
        await site.client.delete(backup)

        async def is_waiting():
            return any("restore" in event["message"] for event in await cluster.events(backup))

        await cluster.eventually(is_waiting)
        async with site.running_only(["snapshot", "content", "local-driver"]):
            await site.final(ApplicationRestore, "restore", site.admin)
            assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"
            await cluster.wait_gone(ApplicationBackup, "backup", timeout=90)
            await cluster.eventually(lambda: not site.snapshots_on_disk())
