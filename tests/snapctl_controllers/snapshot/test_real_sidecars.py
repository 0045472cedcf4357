"""Through the unmodified csi-snapshotter, csi-provisioner and hostpath driver."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.storage import Claim, Volume
from tests.support.storage import claim_manifest, from_snapshot

BINARIES = os.environ.get("SNAPCTL_CSI_BINARIES")
pytestmark = pytest.mark.skipif(
    not BINARIES, reason="set SNAPCTL_CSI_BINARIES to a folder with csi-snapshotter, csi-provisioner and hostpathplugin"
)


@pytest.fixture
def state(storage, cluster):
    """The hostpath driver's folder, while it and the sidecars run."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sidecar = [f"--csi-address={folder}/csi.sock", f"--kubeconfig={cluster.kubeconfig}"]
        driver = [
            f"--endpoint=unix://{folder}/csi.sock",
            f"--drivername={storage.driver}",
            f"--statedir={folder}/state",
        ]
        for program, *flags in (
            ("hostpathplugin", *driver, "--nodeid=node", "--enable-topology=false"),
            ("csi-provisioner", *sidecar),
            ("csi-snapshotter", *sidecar, "--feature-gates=CSIVolumeGroupSnapshot=false"),
        ):
            process = stack.enter_context(subprocess.Popen([Path(BINARIES) / program, *flags]))
            stack.callback(process.kill)
        yield folder / "state"


async def test_data_is_snapshotted_restored_and_deleted(storage, cluster, state):
    async def provision(name, **spec):
        await cluster.client.create(claim_manifest(name, storageClassName=storage.unique("csi"), **spec))
        claim = await cluster.wait_for(Claim, name, lambda claim: claim.phase == "Bound", timeout=90)
        return state / (await cluster.client.get(Volume, claim.spec.volume_name)).spec.csi.volume_handle

    metadata = {"name": storage.unique("csi")}
    await cluster.install(
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": storage.driver}
    )
    await storage.add_class(default=True)
    data = os.urandom(100_000)
    async with storage.running():
        volume = await provision("data")
        (volume / "file").write_bytes(data)
        await storage.add_snapshot(of_class=None)
        snapshot = await storage.ready()
        (volume / "file").write_bytes(b"damaged")
        assert ((await provision("restored", **from_snapshot("snap"))) / "file").read_bytes() == data
        await storage.claim_protected(False)

        assert len(list(state.glob("*.snap"))) == 1
        await cluster.client.delete(snapshot)
        await cluster.wait_gone(VolumeSnapshot, "snap", timeout=90)
    assert (await cluster.client.list(VolumeSnapshotContent), list(state.glob("*.snap"))) == ([], [])
