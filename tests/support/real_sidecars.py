"""Running upstream's unmodified programs, from the folder that SNAPCTL_CSI_BINARIES names."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from snapctl_controllers.api.storage import Claim, Volume
from tests.support.storage import claim_manifest

BINARIES = os.environ.get("SNAPCTL_CSI_BINARIES")
required = pytest.mark.skipif(
    not BINARIES, reason="set SNAPCTL_CSI_BINARIES to a folder with csi-snapshotter, csi-provisioner and hostpathplugin"
)
controller_required = pytest.mark.skipif(
    not Path(BINARIES or "", "snapshot-controller").exists(), reason="it needs snapshot-controller too"
)


@contextmanager
def _running(program, *flags):
    with subprocess.Popen([Path(BINARIES) / program, *flags]) as process:
        try:
            yield
        finally:
            process.kill()


class Hostpath:
    """The hostpath driver and its sidecars, for one test. `state` is the driver's folder."""

    def __init__(self, storage, *, groups):
        self._storage, self._cluster = storage, storage.cluster
        self._kubeconfig = f"--kubeconfig={storage.cluster.kubeconfig}"
        self._gate = f"--feature-gates=CSIVolumeGroupSnapshot={str(groups).lower()}"

    async def __aenter__(self):
        await self._storage.add_storage_class("csi")
        await self._storage.add_class(default=True)
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.state, socket = folder / "state", folder / "csi.sock"
            driver = [f"--endpoint=unix://{socket}", f"--drivername={self._storage.driver}", f"--statedir={self.state}"]
            stack.enter_context(_running("hostpathplugin", *driver, "--nodeid=node", "--enable-topology=false"))
            stack.enter_context(_running("csi-provisioner", f"--csi-address={socket}", self._kubeconfig))
            stack.enter_context(_running("csi-snapshotter", f"--csi-address={socket}", self._kubeconfig, self._gate))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        self._stack.close()

    def upstream_controller(self):
        limits = "--kube-api-qps=1000", "--kube-api-burst=1000"  # it also works on what earlier tests left behind
        return _running("snapshot-controller", self._kubeconfig, self._gate, *limits)

    def snapshots(self):
        return list(self.state.glob("*.snap"))

    async def provision(self, name, labels=None, **spec):
        """Create a claim, and return its folder."""
        claim = claim_manifest(name, storageClassName=self._storage.unique("csi"), **spec)
        claim["metadata"]["labels"] = labels or {}
        await self._cluster.client.create(claim)
        await self._cluster.wait_for(Claim, name, lambda it: it.phase == "Bound", timeout=90)
        return await self.folder_of(name)

    async def folder_of(self, name):
        claim = await self._cluster.client.get(Claim, name)
        return self.state / (await self._cluster.client.get(Volume, claim.spec.volume_name)).spec.csi.volume_handle
