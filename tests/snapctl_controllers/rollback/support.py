"""A namespace whose claims are on the scripted CSI driver, and the rollbacks that put their data back."""

from contextlib import asynccontextmanager

from snapctl import Key, untyped
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import ROLLBACK, SNAPSHOT_SET, STOPPED, SWAP_OWNER
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.kinds import POD
from tests.snapctl_controllers.backup.support import manifest
from tests.support.csi import CsiDriver
from tests.support.schedules import STORK
from tests.support.storage import built_in, claim_manifest, patch_latest

DEPLOYMENT, STATEFUL_SET = untyped("apps/v1", "Deployment"), untyped("apps/v1", "StatefulSet")
HOLD = "example.com/hold"
IN_PLACE = {"csi.storage.k8s.io/provisioner-secret-name": "${pvc.name}"}
BOTH = {"pvcs": {"data": "data", "logs": "logs"}}


def deleting(resource, name=""):
    """Picks the requests that really delete such an object, which a dry run does not."""
    return lambda it: (it.verb, it.resource) == ("delete", resource) and name in it.name and b"dryRun" not in it.body


def deleting_claim(name):
    return deleting("persistentvolumeclaims", name)


def pod_spec(*claims):
    """With no kubelet, such a pod holds its claims, and goes as soon as it is deleted."""
    return {
        "nodeName": "node",
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": "none"}],
        "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims],
    }


def workload(kind, name, *claims, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(*claims)}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template, **spec}
    return manifest("apps/v1", kind, name, spec=spec)


class App:
    def __init__(self, storage):
        self.storage, self.cluster, self.client = storage, storage.cluster, storage.client
        self.name, self.admin = self.cluster.namespace, storage.unique("admin")
        self.driver = CsiDriver(storage.driver)

    async def install(self):
        await self.cluster.install(*built_in("rollback", "schedule"))
        await self.client.create(manifest("v1", "Namespace", self.admin))
        await self.add_classes()

    async def add_classes(self):
        await self.storage.add_class(default=True)
        await self.storage.add_storage_class("csi")
        await self.storage.add_storage_class("in-place", parameters=IN_PLACE)

    def running_storage(self):
        return self.cluster.running(*built_in("snapshot", "content"), *self.driver.controllers, resync=0)

    def running(self, **options):
        """Unless it is given a client, it has only the rights that `snapctl manifests` prints."""
        controllers = built_in("rollback", admin_namespace=self.admin)
        return self.cluster.running(*controllers, namespaces=[], resync=0, rbac="client" not in options, **options)

    @asynccontextmanager
    async def stopping_at(self, when):
        """The controller's requests fail from the first that `when` picks, and then it stops."""
        relay, struck = await self.cluster.relay(), []

        def from_then_on(request):
            if request.verb != "watch" and (struck or when(request)):
                struck.append(request)
            return request.verb != "watch" and bool(struck)

        relay.fail(500, when=from_then_on)
        async with self.running(client=await self.cluster.connect(via=relay)):
            yield
            await self.cluster.eventually(lambda: struck)

    @asynccontextmanager
    async def forbidding(self, when):
        """The controller runs, and the requests that `when` picks are refused, as by an admission policy."""
        relay = await self.cluster.relay()
        relay.fail(403, when=when)
        async with self.running(client=await self.cluster.connect(via=relay)):
            yield

    async def add_claims(self, *names, storage_class="csi", metadata=None, **spec):
        """Claims that hold "new NAME", each with a snapshot of the same name that holds "old NAME"."""
        for name in names:
            claim = claim_manifest(name, storageClassName=self.storage.unique(storage_class), **spec)
            await self.client.create(claim | {"metadata": {"name": name, **(metadata or {})}})
        for name in names:
            await self.write(name, f"old {name}")
            await self.storage.add_snapshot(name, claim=name)
        for name in names:
            await self.storage.ready(name)
        return [await self.write(name, f"new {name}") for name in names]

    async def add_web(self, *claims, name="web"):
        return await self.client.create(workload("Deployment", name, *claims))

    async def add_pod(self, name, claim="data", phase=None, **metadata):
        pod = await self.client.create(manifest("v1", "Pod", name, metadata=metadata, spec=pod_spec(claim)))
        return await self.client.patch(pod, {"status": {"phase": phase}}, subresource="status") if phase else pod

    async def change(self, obj, patch, subresource=""):
        return await patch_latest(self.client, obj, patch, subresource)

    async def pods(self):
        return await self.client.list(POD, self.name)

    async def replicas(self, name="web", kind=DEPLOYMENT):
        return (await self.client.get(kind, name))["spec"]["replicas"]

    async def scale(self, replicas, name="web"):
        await self.change(await self.client.get(DEPLOYMENT, name), {"spec": {"replicas": replicas}})

    async def bound(self, name="data"):
        return await self.cluster.wait_for(
            Claim, name, lambda it: it.phase == "Bound" and not it.metadata.deletion_timestamp
        )

    async def write(self, name, text):
        claim = await self.bound(name)
        self.driver.volumes[claim.spec.volume_name] = text.encode()
        return claim

    async def read(self, name="data"):
        return self.driver.volumes[(await self.bound(name)).spec.volume_name].decode()

    async def start(self, name="back", namespace="", metadata=None, **spec):
        spec = spec or {"sourceName": "data"}
        await self.client.create(manifest(STORK, "VolumeSnapshotRestore", name, namespace, metadata, spec=spec))

    async def until(self, condition, name="back", namespace=None):
        return await self.cluster.wait_for(VolumeSnapshotRestore, name, condition, namespace=namespace, timeout=40)

    async def says(self, text, name="back"):
        return await self.until(lambda it: text in it.status.reason, name)

    async def ends(self, result="Successful", text="", name="back", namespace=None):
        def has_ended(it):
            return it.status.status in ("Successful", "Failed") and ROLLBACK not in it.metadata.finalizers

        rollback = await self.until(has_ended, name, namespace)
        assert (rollback.status.status, text in rollback.status.reason) == (result, True), rollback.status.reason
        return rollback

    async def roll_back(self, name="back", namespace="", **spec):
        await self.start(name, namespace, **spec)
        return await self.ends(name=name, namespace=namespace or None)

    async def refuses(self, text, name="back", **spec):
        await self.start(name, **spec)
        rollback = await self.ends("Failed", text, name)
        assert text in (await self.storage.event(rollback, "Failed"))["message"]
        return rollback

    async def safety_snapshots(self):
        found = await self.client.list(VolumeSnapshot, self.name, labels=SNAPSHOT_SET)
        return [each for each in found if not each.metadata.deletion_timestamp]

    async def is_untouched(self, *claims):
        """The claims are the very same, with their data, and nothing is left of any rollback."""
        for claim in claims:
            assert (await self.bound(claim.metadata.name)).metadata.uid == claim.metadata.uid
        await self.is_tidy(*(f"new {claim.metadata.name}" for claim in claims))

    async def is_tidy(self, *texts):
        """Wait until the driver holds volumes with just these texts. No workload may be left stopped."""
        for each in await self.client.list(DEPLOYMENT, self.name):
            assert each["spec"]["replicas"] and SWAP_OWNER not in each["metadata"].get("labels", {})
            assert STOPPED not in each["metadata"].get("annotations", {})

        async def check():
            volumes = await self.client.list(Volume, labels=SWAP_OWNER)
            left = [each for each in volumes if (each.claim_key or Key("", "")).namespace == self.name]
            left += await self.client.list(Claim, self.name, labels=SWAP_OWNER)
            return not left and sorted(self.driver.volumes.values()) == sorted(text.encode() for text in texts)

        await self.cluster.eventually(check)
