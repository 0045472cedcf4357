"""A namespace whose claims are on a scripted CSI driver, and the restores that replace them."""

from snapctl import ObjectMeta, untyped
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import CLAIM_FINALIZER, IS_DEFAULT_CLASS, SWAP_OWNER
from snapctl_controllers.api.storage import Claim, StorageClass, Volume
from snapctl_controllers.volumes.filling import ERROR_GRACE
from tests.snapctl_controllers.backup.support import manifest
from tests.support.csi import NOT_FOUND, CsiDriver
from tests.support.storage import SIZE, patch_latest

QUOTA = untyped("v1", "ResourceQuota")


class Shop:
    def __init__(self, site):
        self.site, self.cluster, self.client, self.name = site, site.cluster, site.client, site.shop
        self.driver = CsiDriver(f"{site.admin}.example.com")
        self.storage_class = f"{site.admin}-csi"

    async def add_snapshot_class(self):
        metadata = ObjectMeta(name=self.storage_class, annotations={IS_DEFAULT_CLASS: "true"})
        await self.client.create(
            VolumeSnapshotClass(metadata=metadata, driver=self.driver.name, deletion_policy="Delete")
        )

    def claim_manifest(self, name="data", **metadata):
        spec = SIZE | {"storageClassName": self.storage_class}
        return manifest("v1", "PersistentVolumeClaim", name, self.name, metadata, spec=spec)

    async def add_storage_class(self, **fields):
        metadata = ObjectMeta(name=self.storage_class)
        await self.client.create(StorageClass(metadata=metadata, provisioner=self.driver.name, **fields))

    async def back_up(self, *names, metadata=None):
        """Back up claims that hold "old NAME", write "new NAME" to them, and return them."""
        for name in names:
            await self.client.create(self.claim_manifest(name, **(metadata or {})))
        for name in names:
            await self.write(name, f"old {name}")
        self.backup = await self.site.back_up(self.site.admin)
        for name in names:  # or a claim would still change after it is returned
            await self.cluster.wait_for(
                Claim, name, lambda it: CLAIM_FINALIZER not in it.metadata.finalizers, namespace=self.name
            )
        return [await self.write(name, f"new {name}") for name in names]

    async def change(self, obj, patch, subresource=""):
        return await patch_latest(self.client, obj, patch, subresource)

    async def bound(self, name="data", namespace=None):
        def is_bound(claim):
            return claim.phase == "Bound" and not claim.metadata.deletion_timestamp

        return await self.cluster.wait_for(Claim, name, is_bound, namespace=namespace or self.name)

    async def write(self, name, text):
        claim = await self.bound(name)
        self.driver.volumes[claim.spec.volume_name] = text.encode()
        return claim

    async def read(self, name="data", namespace=None):
        return self.driver.volumes[(await self.bound(name, namespace)).spec.volume_name].decode()

    def lose_snapshot(self, name="data"):
        (handle,) = (handle for handle, data in self.driver.snapshots.items() if data == f"old {name}".encode())
        del self.driver.snapshots[handle]

    async def add_quota(self, **hard):
        """It needs Kubernetes' resourcequota controller."""
        await self.client.create(manifest("v1", "ResourceQuota", "quota", self.name, spec={"hard": hard}))
        await self.cluster.wait_for(QUOTA, "quota", lambda it: it["status"]["used"] == hard, namespace=self.name)

    async def replace(self, name="restore", outcome="Successful"):
        return await self.site.restore(self.site.admin, name, outcome, replacePolicy="Delete")

    async def start_replacing(self, name="restore"):
        await self.site.start_restore(self.site.admin, name, replacePolicy="Delete")

    async def says(self, text, name="restore"):
        return await self.cluster.wait_for(ApplicationRestore, name, lambda it: text in it.status.reason, timeout=60)

    async def fails_for_want_of_its_snapshot(self, name="restore"):
        """The driver's words show at once, and the restore fails once they have lasted."""
        assert (await self.says(NOT_FOUND, name)).status.stage == "Volumes"
        self.cluster.clock.advance(ERROR_GRACE)
        restore = await self.site.final(ApplicationRestore, name, self.site.admin, "Failed")
        assert NOT_FOUND in restore.status.reason
        return restore

    async def volumes_in_swap(self):
        """Only this driver's: earlier tests leave theirs on the same control plane."""
        volumes = await self.client.list(Volume, labels=SWAP_OWNER)
        return [each for each in volumes if each.spec.csi and each.spec.csi.driver == self.driver.name]

    async def is_tidy(self, *texts):
        """Wait until the driver holds volumes with just these texts, and nothing is left of any swap."""

        async def check():
            claims = await self.client.list(Claim, labels=SWAP_OWNER)
            left = [each for each in claims if each.metadata.namespace in self.site.namespaces]
            left += await self.volumes_in_swap()
            return not left and sorted(self.driver.volumes.values()) == sorted(text.encode() for text in texts)

        await self.cluster.eventually(check)

    async def policy_of(self, claim):
        return (await self.client.get(Volume, claim.spec.volume_name)).spec.persistent_volume_reclaim_policy
