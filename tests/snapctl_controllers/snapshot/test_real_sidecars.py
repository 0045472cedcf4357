"""Through the unmodified csi-snapshotter, csi-provisioner and hostpath driver."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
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


@pytest.fixture
async def provision(storage, cluster, state):
    async def provision(name, **spec):
        await cluster.client.create(claim_manifest(name, storageClassName=storage.unique("csi"), **spec))
        claim = await cluster.wait_for(Claim, name, lambda claim: claim.phase == "Bound", timeout=90)
        return state / (await cluster.client.get(Volume, claim.spec.volume_name)).spec.csi.volume_handle

    await storage.add_storage_class("csi")
    await storage.add_class(default=True)
    return provision


async def test_data_is_snapshotted_restored_and_deleted(storage, cluster, state, provision):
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


@pytest.mark.skipif(not Path(BINARIES or "", "snapshot-controller").exists(), reason="it needs snapshot-controller too")
async def test_upstreams_controller_and_ours_take_over_each_others_snapshots(storage, cluster, state, provision):
    @contextmanager
    def upstream():
        flags = [f"--kubeconfig={cluster.kubeconfig}", "--feature-gates=CSIVolumeGroupSnapshot=false"]
        flags += ["--kube-api-qps=1000", "--kube-api-burst=1000"]  # it also works on what earlier tests left behind
        with subprocess.Popen([Path(BINARIES) / "snapshot-controller", *flags]) as process:
            try:
                yield
            finally:
                process.kill()

    await provision("data")
    with upstream():
        theirs = await storage.add_snapshot("theirs")
        await storage.content_of("theirs")
    async with storage.running():
        await storage.ready("theirs")
        ours = await storage.add_snapshot("ours")
        await cluster.client.delete(theirs)
        await cluster.wait_gone(VolumeSnapshot, "theirs", timeout=90)
        await storage.ready("ours")
    with upstream():
        await cluster.client.delete(ours)
        await cluster.wait_gone(VolumeSnapshot, "ours", timeout=90)
    assert list(state.glob("*.snap")) == []
