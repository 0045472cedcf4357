"""The local driver on nodes whose disks are temporary folders, with the snapshot controller running."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from snapctl_controllers.api import keys
from snapctl_controllers.api.storage import Claim, Volume
from tests.support.storage import built_in, claim_manifest

DRIVER = "local.snapctl.io"


class Nodes:
    def __init__(self, storage, folder):
        self.storage, self.cluster, self.folder = storage, storage.cluster, folder

    def name(self, node="a"):
        return self.storage.unique(node)

    def stored(self, kind, node="a"):
        return sorted(path.name for path in (self.folder / node / "snapctl" / kind).iterdir())

    @asynccontextmanager
    async def running(self, node="a", **options):
        controllers = built_in("local-driver", local_root=str(self.folder / node), node_name=self.name(node))
        async with self.cluster.running(*controllers, **options):
            yield

    async def add_storage_class(self, name="local", provisioner=DRIVER, **fields):
        await self.storage.add_storage_class(name, provisioner=provisioner, **fields)

    async def add_claim(self, name="data", storage_class="local", **spec):
        await self.cluster.client.create(
            claim_manifest(name, storageClassName=self.storage.unique(storage_class), **spec)
        )
        return await self.cluster.client.get(Claim, name)

    async def volume(self, name="data"):
        claim = await self.cluster.wait_for(Claim, name, lambda claim: claim.phase == "Bound")
        return await self.cluster.client.get(Volume, claim.spec.volume_name)

    async def path(self, name="data"):
        return Path((await self.volume(name)).spec.local["path"])

    async def add_host_path(self, path, node="a"):
        term = {"matchExpressions": [{"key": keys.HOSTNAME, "operator": "In", "values": [self.name(node)]}]}
        affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}} if node else {}
        await self.storage.add_claim(hostPath={"path": str(path)}, **affinity)

    async def snapshot_data(self, name="snap"):
        """The folder with a ready snapshot's files, on node a."""
        uid = (await self.storage.ready(name)).metadata.uid
        return self.folder / "a" / "snapctl" / "snapshots" / f"snapshot-{uid}" / "data"


@pytest.fixture
async def nodes(storage, tmp_path):
    nodes = Nodes(storage, tmp_path)
    await nodes.add_storage_class()
    await storage.add_class(driver=DRIVER, default=True)
    async with storage.running():
        yield nodes
