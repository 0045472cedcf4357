"""The local driver: copies against `cp -a`, the cost of an unchanged volume, and small requests beside long copies.

It makes up to 12 GB of files in the temporary folder, so `TMPDIR` picks the file system.
"""

import asyncio
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.report import Figures, medians, ranges, target
from benchmarks.stage import OURS
from snapctl import ObjectMeta, installed_plugins
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.drivers.local.store import LocalStore

_FILES, _FILES_PER_FOLDER, _FILE_BYTES = 20_000, 100, 4096
_LONG_COPIES = 8
_LARGE_FILE_MIB = 512
_TIMEOUT = 600
_SETTING = """
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: local.snapctl.io
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata: {name: local}
driver: local.snapctl.io
deletionPolicy: Delete
"""


def write_small_files(top: Path, count: int = _FILES) -> None:
    for number in range(count):
        folder = top / f"folder-{number // _FILES_PER_FOLDER}"
        folder.mkdir(exist_ok=True)
        (folder / f"file-{number}").write_bytes(os.urandom(_FILE_BYTES))


def write_large_file(top: Path) -> None:
    with (top / "large").open("wb") as file:
        file.writelines([os.urandom(1 << 20)] * _LARGE_FILE_MIB)


def sync(path: Path) -> None:
    subprocess.run(["sync", "--file-system", path], check=True)


def disk_use(path: Path) -> int:
    """The KiB that a tree takes, with each inode counted once."""
    return int(subprocess.run(["du", "-sk", path], check=True, capture_output=True).stdout.split()[0])


def measure_copies(root: Path) -> Figures:
    """Time each kind of copy right after a `cp -a` of its own, so that both meet the same load."""
    store, stop = LocalStore(root), threading.Event()

    def timed(work: Callable[[], object]) -> float:
        sync(root)
        started = time.monotonic()
        work()
        return time.monotonic() - started

    def plain_copy() -> None:
        subprocess.run(["cp", "-a", volume, tempfile.mkdtemp(dir=root)], check=True)
        sync(root)

    store.open()
    with closing(store):
        volume = store.create_volume("source", None, stop)
        write_small_files(volume)
        copies: dict[str, Callable[[], object]] = {
            "first snapshot": lambda: store.create_snapshot("first", str(volume), stop),
            "unchanged snapshot": lambda: store.create_snapshot("second", str(volume), stop),
            "restore": lambda: store.create_volume("restored", "second", stop),
        }
        figures, plain, used = {}, [], {}
        for name, copy in copies.items():
            plain.append(timed(plain_copy))
            figures[f"{name}, s"] = timed(copy)
            figures[f"{name} ÷ cp"] = figures[f"{name}, s"] / plain[-1]
            used[name] = disk_use(root / "snapctl/snapshots")
        added = 100 * (used["unchanged snapshot"] - used["first snapshot"]) / disk_use(volume)
        return {"cp -a and sync, s": median(plain), **figures, "unchanged snapshot, % of the volume": added}


class Node:
    """Requests to a driver that runs as a process of its own, each awaited until its user would see it done."""

    def __init__(self, cluster: Cluster, root: Path) -> None:
        self._cluster, self._client, self._root = cluster, cluster.client, root

    async def add_volume(self, name: str) -> Path:
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
        claim: dict[str, Any] = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}}
        await self._client.create(claim | {"spec": spec | {"resources": {"requests": {"storage": "10Gi"}}}})
        bound = await self._cluster.wait_for(Claim, name, lambda it: it.phase == "Bound", timeout=_TIMEOUT)
        return (
            self._root
            / "snapctl/volumes"
            / (await self._client.get(Volume, bound.spec.volume_name or "")).metadata.name
        )

    async def take_snapshot(self, name: str) -> None:
        spec = SnapshotSpec(
            source=SnapshotSource(persistent_volume_claim_name=name), volume_snapshot_class_name="local"
        )
        await self._client.create(VolumeSnapshot(metadata=ObjectMeta(name=name), spec=spec))
        await self._cluster.wait_for(VolumeSnapshot, name, lambda it: it.ready, timeout=_TIMEOUT)

    async def delete_snapshot(self, name: str) -> None:
        await self._client.delete(await self._client.get(VolumeSnapshot, name))
        await self._cluster.wait_gone(VolumeSnapshot, name, timeout=_TIMEOUT)

    async def small_requests(self) -> Figures:
        requests: dict[str, Callable[[], Awaitable[object]]] = {
            "snapshot of 10 files": lambda: self.take_snapshot("small"),
            "empty volume": lambda: self.add_volume(f"empty-{time.time_ns()}"),
            "deletion": lambda: self.delete_snapshot("small"),
        }
        figures = {}
        for name, request in requests.items():
            started = time.monotonic()
            await request()
            figures[name] = time.monotonic() - started
        return figures

    async def beside_copies(self, names: Sequence[str]) -> Figures:
        """Repeat the small requests until the first long copy ends. Returns their medians, and the slowest."""
        copies = [asyncio.create_task(self.take_snapshot(name)) for name in names]
        started, scratch = time.monotonic(), self._root / "snapctl/scratch/snapshots"
        while len(os.listdir(scratch)) < len(names) and not any(copy.done() for copy in copies):
            await asyncio.sleep(0.05)
        tries = [await self.small_requests()]
        while not any(copy.done() for copy in copies):
            await asyncio.sleep(0.5)
            tries.append(await self.small_requests())
        await asyncio.gather(*copies)
        seconds = time.monotonic() - started
        await asyncio.gather(*map(self.delete_snapshot, names))
        slowest = max(max(each.values()) for each in tries)
        return medians(tries) | {"slowest of any": slowest, "all the copies": seconds}


async def measure_requests(root: Path, rounds: int) -> dict[str, list[Figures]]:
    fillers: dict[str, Callable[[Path], None]] = {"small files": write_small_files, "large file": write_large_file}
    results: dict[str, list[Figures]] = {name: [] for name in ("alone", *fillers)}
    with ControlPlane() as plane:
        async with Cluster(plane, "bench") as cluster:
            plugins = [installed_plugins()[name] for name in ("snapshot", "content")]
            await cluster.install(*(each for plugin in plugins for each in plugin.controllers()), _SETTING)
            run = [*OURS, f"--kubeconfig={await cluster.write_kubeconfig()}", f"--local-root={root}"]
            with (
                subprocess.Popen([*run, "--controllers=local-driver"], stderr=subprocess.DEVNULL) as driver,
                subprocess.Popen([*run[:-1], "--controllers=snapshot,content"], stderr=subprocess.DEVNULL) as main,
            ):
                try:
                    node = Node(cluster, root)
                    write_small_files(await node.add_volume("small"), 10)
                    volumes = {kind: [f"{kind.replace(' ', '-')}-{n}" for n in range(_LONG_COPIES)] for kind in fillers}
                    for kind, fill in fillers.items():
                        for name in volumes[kind]:
                            await asyncio.to_thread(fill, await node.add_volume(name))
                    for _ in range(rounds):
                        for kind in fillers:
                            await asyncio.to_thread(sync, root)
                            results["alone"].append(await node.small_requests())
                            results[kind].append(await node.beside_copies(volumes[kind]))
                finally:
                    driver.kill()
                    main.kill()
    return results


async def run(rounds: int) -> None:
    # Nothing is deleted between the rounds, since ext4 is slow to reuse inodes that were freed a moment ago.
    with tempfile.TemporaryDirectory() as folder:
        copies = [measure_copies(Path(folder, f"round-{number}")) for number in range(rounds)]
        ranges(f"{_FILES} files of {_FILE_BYTES} bytes", copies)
        for name in ("first snapshot", "unchanged snapshot"):
            target(f"{name} against cp -a and sync", medians(copies)[f"{name} ÷ cp"], at_most=3)
        target("% added by an unchanged volume", medians(copies)["unchanged snapshot, % of the volume"], at_most=10)
        requests = await measure_requests(Path(folder, "node"), rounds)
    ranges("Seconds for small requests, alone", requests.pop("alone"))
    for kind, figures in requests.items():
        ranges(f"Seconds for small requests, beside {_LONG_COPIES} snapshots of volumes ({kind})", figures)
        target("slowest small request beside them, s", medians(figures)["slowest of any"], at_most=2)
