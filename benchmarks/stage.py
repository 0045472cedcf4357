"""A control plane that logs a controller's requests, and a controller process on it."""

import asyncio
import json
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from snapctl import ObjectMeta, installed_plugins
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from workqueue import parallelize

DRIVER = "disk.csi.example.com"
OURS = (sys.executable, "-m", "snapctl", "run")
WRITERS = 16

_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": ["system:serviceaccount:bench:controller"]}],
}
_SETTING = f"""
apiVersion: v1
kind: ServiceAccount
metadata: {{name: controller}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: bench}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}
subjects: [{{kind: ServiceAccount, name: controller, namespace: bench}}]
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata: {{name: fast}}
driver: {DRIVER}
deletionPolicy: Delete
"""


class Stage:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self.client = cluster, cluster.client
        self._folder = folder
        self._read = 0

    def new_requests(self) -> list[dict[str, Any]]:
        """What the controller has sent since the last call, watches aside."""
        with (self._folder / "audit.log").open("rb") as log:
            log.seek(self._read)
            lines = log.read().rpartition(b"\n")[0]
        self._read += len(lines) + bool(lines)
        return [entry for entry in map(json.loads, lines.splitlines()) if entry["verb"] != "watch"]

    async def quiet(self) -> list[dict[str, Any]]:
        """`new_requests`, once none has come for a second."""
        requests = self.new_requests()
        while True:
            await asyncio.sleep(1)
            if not (more := self.new_requests()):
                return requests
            requests += more

    async def add_bound_claims(self, count: int) -> None:
        async def add(number: int) -> None:
            name, size = f"data-{number}", {"storage": "1Gi"}
            common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
            spec = {**common, "resources": {"requests": size}, "volumeName": name}
            claim = await self.client.create(_manifest("PersistentVolumeClaim", name, spec))
            holder = {"namespace": "bench", "name": name, "uid": claim["metadata"]["uid"]}
            spec = {**common, "capacity": size, "claimRef": holder, "csi": {"driver": DRIVER, "volumeHandle": name}}
            volume = await self.client.create(_manifest("PersistentVolume", name, spec))
            for obj in (claim, volume):
                await self.client.set_status(obj, {"phase": "Bound"})

        await parallelize(add, range(count), workers=WRITERS)

    @asynccontextmanager
    async def controller(self, command: Sequence[str]) -> AsyncIterator[subprocess.Popen[bytes]]:
        kubeconfig = await self.cluster.write_kubeconfig(account="controller")
        with (
            self.log.open("wb") as log,
            subprocess.Popen([*command, f"--kubeconfig={kubeconfig}"], stdout=log, stderr=log) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    @property
    def log(self) -> Path:
        return self._folder / "controller.log"


def snapshot(name: str, claim: int, **metadata: Any) -> VolumeSnapshot:
    source = SnapshotSource(persistent_volume_claim_name=f"data-{claim}")
    return VolumeSnapshot(
        metadata=ObjectMeta(name=name, **metadata), spec=SnapshotSpec(source=source, volume_snapshot_class_name="fast")
    )


def _manifest(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


@asynccontextmanager
async def open_stage() -> AsyncIterator[Stage]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "audit.json").write_text(json.dumps(_AUDIT))
        flags = [f"--audit-policy-file={folder}/audit.json", f"--audit-log-path={folder}/audit.log"]
        with ControlPlane(api_server_flags=[*flags, "--audit-log-maxsize=10000"]) as plane:
            async with Cluster(plane, "bench") as cluster:
                defaults = [plugin for plugin in installed_plugins().values() if plugin.default]
                await cluster.install(*(each for plugin in defaults for each in plugin.controllers()), _SETTING)
                plane._kill("kube-controller-manager")  # its work would share the cores, and is nobody's figure
                yield Stage(cluster, folder)
