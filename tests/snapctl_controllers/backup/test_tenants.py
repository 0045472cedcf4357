import json

from snapctl import untyped
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.storage import Claim
from tests.snapctl_controllers.backup.support import CONFIG, RBAC, manifest, results


async def test_a_tenant_reads_only_its_namespace_with_only_its_own_credentials(site, s3):
    await site.add_claim()
    await site.add_config("theirs", site.other)
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": site.shop}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    await site.client.create(manifest(RBAC, "ClusterRoleBinding", site.shop, roleRef=role, subjects=subjects))
    iam = {"endpoint": s3.endpoint, "disableSSL": True, "useIam": True}
    await site.add_location(site.shop, "iam", type="s3", path="bucket", s3Config=iam)
    await site.add_location(site.shop, "outside", path="../../../store")
    refusals = [
        ({"namespaces": [site.other]}, "only that namespace"),
        ({"namespaces": ["*"]}, "only that namespace"),
        ({"namespaceSelector": "kubernetes.io/metadata.name"}, "only that namespace"),
        ({"backupLocation": "iam"}, "useIam"),
        ({"backupLocation": "outside"}, "path"),
    ]
    async with site.running():
        for number, (spec, reason) in enumerate(refusals):
            assert reason in (await site.back_up(site.shop, f"no-{number}", "Failed", **spec)).status.reason
        own, admins = await site.back_up(site.shop), await site.back_up(site.admin)
    assert [each.kind for each in own.status.resources] == ["PersistentVolumeClaim"]
    assert {each.kind for each in admins.status.resources} >= {"PersistentVolume", "ClusterRoleBinding"}
    assert site.stored(own).is_relative_to(site.folder / "backups" / "tenants" / site.shop)
    assert json.loads((site.stored(own) / "storageclasses.json").read_text()) == []


async def test_a_forged_bucket_writes_nothing_that_an_editor_could_not(site):
    shop = site.shop
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    binding = {"roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": shop}]}
    forbidden = [
        manifest(RBAC, "RoleBinding", "boss", shop, **binding),
        manifest(RBAC, "ClusterRoleBinding", shop, **binding),
        manifest(RBAC, "ClusterRoleBinding", f"{shop}-disguised", shop, **binding),
        manifest("v1", "ResourceQuota", "roomy", shop, spec={}),
        manifest("v1", "Namespace", site.copy),
    ]
    astray = [manifest("v1", "ConfigMap", "planted", site.other), manifest("v1", "ConfigMap", "homeless")]
    async with site.running():
        backup = await site.back_up(shop)
        site.forge(backup, "namespaces.json", lambda all: all.append(manifest("v1", "Namespace", site.other)))
        site.forge(backup, "resources.json", lambda all: all.extend([*forbidden, *astray]))
        site.forge(backup, "resources.json", lambda all: all.append(manifest("v1", "ConfigMap", "fine", shop)))
        restore = await site.restore(shop, outcome="PartialSuccess")
        elsewhere = await site.restore(shop, "elsewhere", "Failed", namespaceMapping={shop: site.other})
    assert "only that namespace" in elsewhere.status.reason
    assert [key for key, status in results(restore).items() if status != "Failed"] == [("ConfigMap", "fine")]
    for obj in (*forbidden, *astray):
        kind = untyped(obj["apiVersion"], obj["kind"])
        assert await site.client.find(kind, obj["metadata"]["name"], obj["metadata"]["namespace"]) is None
    assert await site.client.find(CONFIG, "fine", site.other) is None


async def test_no_forgery_restores_or_deletes_anothers_snapshot(site):
    client, shop = site.client, site.shop
    await site.add_location(site.other)
    await site.add_claim(namespace=site.other, content=b"theirs")
    await site.add_claim(content=b"mine")
    async with site.running():
        theirs = await site.back_up(site.other, namespaces=[site.other])
        mine = await site.back_up(shop)
        their_contents = json.loads((site.stored(theirs) / "snapshots.json").read_text())["volumeSnapshotContents"]
        stolen = {mine.status.volumes[0].backup_id: next(iter(their_contents.values()))}
        site.forge(mine, "snapshots.json", lambda all: all.update(volumeSnapshotContents=stolen))
        mine = await client.set_status(mine, theirs.status)
        await site.restore(shop, replacePolicy="Delete")
        assert (await site.file()).read_bytes() == b"mine"

        claims_theirs = {"annotations": {"snapctl.io/synced-from": theirs.status.backup_path}}
        fake = await site.back_up(shop, "fake", "Failed", metadata=claims_theirs, reclaimPolicy="Delete")
        assert "synced-from" in (await site.restore(shop, "of-fake", "Failed", backupName="fake")).status.reason
        await site.delete(fake)

        stored = {path: path.read_bytes() for path in site.stored(mine).iterdir()}
        await site.delete(mine)
        await site.cluster.eventually(lambda: len(site.snapshots_on_disk()) == 1)
        assert (await site.content_of(theirs)).metadata.deletion_timestamp is None
        assert site.stored(theirs) and not site.stored(mine)

        for path, data in stored.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        await site.add_location(shop, sync=True)
        await site.add_location(site.admin, path=f"tenants/{shop}/store", sync=True)
        for namespace, reason in ((shop, "only from the admin namespace"), (site.admin, "belongs to something else")):
            name = (await site.imported(namespace)).metadata.name
            refused = await site.restore(namespace, "synced", "Failed", backupName=name, replacePolicy="Delete")
            assert reason in refused.status.reason
    assert (await site.file()).read_bytes() == b"mine"


async def test_a_forged_status_snapshots_no_other_namespace(site):
    await site.add_claim(namespace=site.other)
    uid = (await site.client.get(Claim, "data", site.other)).metadata.uid
    volume = {"namespace": site.other, "persistentVolumeClaim": "data", "persistentVolumeClaimUID": uid}
    await site.start_backup(site.shop)
    backup = await site.client.get(ApplicationBackup, "backup", site.shop)
    await site.client.set_status(backup, {"stage": "Volumes", "volumes": [{**volume, "status": "Pending"}]})
    async with site.running():
        await site.final(ApplicationBackup, "backup", site.shop, "Failed")
    assert await site.client.list(VolumeSnapshot, site.other) == []
