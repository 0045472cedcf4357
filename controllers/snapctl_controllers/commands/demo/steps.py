"""The steps that `snapctl demo` runs and prints."""

import asyncio
import hashlib
import itertools
import os
import tempfile
from pathlib import Path
from typing import Any

import aiohttp
import click
import structlog
from prometheus_client.parser import text_string_to_metric_families

from snapctl import SnapctlError, configure_logging, installed_plugins
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.snapshots import GROUP
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.drivers.local.driver import LocalDriver

_CLASS = "protected"
_SCHEDULE = "data-hourly"
_ANNOTATION = "snapshotschedule.stork.libopenstorage.org/hourly: every-hour"
_MANIFESTS = f"""
apiVersion: stork.libopenstorage.org/v1alpha1
kind: SchedulePolicy
metadata:
  name: every-hour
policy:
  interval: {{intervalMinutes: 60, retain: 24}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {_CLASS}
  annotations:
    {_ANNOTATION}
provisioner: {LocalDriver.name}
"""
_steps = itertools.count(1)


def run_demo() -> None:
    """Start a control plane, run the demo on it, and remove everything afterwards."""
    configure_logging()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    _step("Start etcd, kube-apiserver and kube-controller-manager")
    with ControlPlane() as plane, tempfile.TemporaryDirectory(prefix="snapctl-demo-") as root:
        _say(f"listening on {plane.url}")
        try:
            asyncio.run(_demonstrate(plane, root))
        except AssertionError as timeout:
            raise SnapctlError(f"the demo got stuck: {timeout}") from None
    click.secho("\nThe restored files equal the originals. Everything is stopped and removed.", fg="green", bold=True)


async def _demonstrate(plane: ControlPlane, root: str) -> None:
    """Run the controllers, snapshot a claim, damage its files, restore them, and compare checksums."""
    plugins = {name: each for name, each in installed_plugins().items() if each.default or name == "local-driver"}
    flags = {"local-root": root, "node-name": "demo-node"}
    controllers = [controller for plugin in plugins.values() for controller in plugin.controllers(flags)]
    async with Cluster(plane, "demo") as cluster:
        _step("Install the CRDs and run the controllers")
        await cluster.install(*controllers)
        async with cluster.running(*controllers, namespaces=[], http_endpoint="127.0.0.1:0") as manager:
            _say(", ".join(plugins))

            _step("Annotate a StorageClass, so that each of its claims is snapshotted every hour")
            await cluster.install(_MANIFESTS)
            _say(_ANNOTATION)
            await cluster.wait_for(VolumeSnapshotClass, _CLASS)
            _say(f"class-sync made VolumeSnapshotClass {_CLASS}")

            _step("Provision a claim and write files to it")
            volume = await _provision(cluster, "data")
            await cluster.wait_for(VolumeSnapshotSchedule, _SCHEDULE, _has_succeeded)
            _say(f"pvc-watcher made schedule {_SCHEDULE}, which took its first snapshot at once")
            _write_files(volume)
            original = _checksums(volume)
            _show(original, original)

            _step("Move the controllers' clock an hour on, to the next snapshot")
            snapshot = await _next_snapshot(cluster)

            _step("Damage the files")
            _damage(volume)
            _show(original, _checksums(volume))

            _step("Restore a new claim from the snapshot, and compare checksums")
            source = {"apiGroup": GROUP, "kind": "VolumeSnapshot", "name": snapshot}
            restored = _checksums(await _provision(cluster, "restored", dataSource=source))
            _show(original, restored)

            _step(f"Scrape {manager.url}/metrics")
            await _show_queues(f"{manager.url}/metrics")
    if restored != original:
        raise SnapctlError("the restored files differ from the originals")


async def _provision(cluster: Cluster, name: str, **spec: Any) -> Path:
    """Create a claim, wait until it is bound, and return its volume's directory."""
    spec |= {
        "storageClassName": _CLASS,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    await cluster.install(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}
    )
    claim = await cluster.wait_for(Claim, name, lambda claim: claim.phase == "Bound", timeout=60)
    _say(f"claim {name} is bound to {claim.spec.volume_name}")
    return Path(LocalDriver.volume_handle(await cluster.client.get(Volume, claim.spec.volume_name)) or "")


def _has_succeeded(schedule: VolumeSnapshotSchedule) -> bool:
    return bool(schedule.status and schedule.status.last_success_time)


async def _next_snapshot(cluster: Cluster) -> str:
    """Move the clock an hour on, and return the name of the snapshot that the schedule then takes."""

    def ready(schedule: VolumeSnapshotSchedule) -> list[str]:
        items = schedule.status.items.get("Interval", ()) if schedule.status else ()
        return [item.name for item in items if item.status == "Ready"]

    cluster.clock.advance(3600)
    schedule = await cluster.wait_for(VolumeSnapshotSchedule, _SCHEDULE, lambda each: len(ready(each)) == 2)
    _say(f"snapshot {ready(schedule)[-1]} is ready")
    return ready(schedule)[-1]


def _write_files(volume: Path) -> None:
    (volume / "db").mkdir()
    (volume / "db/table.bin").write_bytes(os.urandom(4 * 2**20))
    (volume / "db/journal.log").write_text("".join(f"transaction {number}\n" for number in range(10_000)))
    (volume / "notes.txt").write_text("the only copy\n")


def _damage(volume: Path) -> None:
    with (volume / "db/table.bin").open("r+b") as table:
        table.write(bytes(4096))
    (volume / "db/journal.log").write_text("")
    (volume / "notes.txt").unlink()


def _checksums(volume: Path) -> dict[str, str]:
    files = sorted(path for path in volume.rglob("*") if path.is_file())
    return {str(path.relative_to(volume)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def _show(expected: dict[str, str], found: dict[str, str]) -> None:
    """Print whether each expected file is intact, changed or missing."""
    for name, checksum in expected.items():
        intact = found.get(name) == checksum
        verdict = "ok" if intact else "changed" if name in found else "missing"
        _say(f"{name:16} {found.get(name, '-')[:16]:16}  {click.style(verdict, fg='green' if intact else 'red')}")


async def _show_queues(url: str) -> None:
    """Scrape the metrics at `url`, and print one line for each work queue."""
    async with aiohttp.request("GET", url, raise_for_status=True) as answer:
        families = text_string_to_metric_families(await answer.text())
    totals: dict[str, dict[str, float]] = {}
    for sample in (sample for family in families for sample in family.samples if sample.name.startswith("workqueue_")):
        queue = totals.setdefault(sample.labels["name"], {})
        queue[sample.name] = queue.get(sample.name, 0) + sample.value
    _say(f"{'queue':28} {'adds':>5} {'retries':>8} {'depth':>6} {'mean wait':>11} {'mean work':>11}")
    for name, queue in totals.items():
        adds, retries, depth = (queue[f"workqueue_{each}"] for each in ("adds_total", "retries_total", "depth"))
        wait, work = (
            1000
            * queue[f"workqueue_{each}_duration_seconds_sum"]
            / (queue[f"workqueue_{each}_duration_seconds_count"] or 1)
            for each in ("queue", "work")
        )
        _say(f"{name:28} {adds:5.0f} {retries:8.0f} {depth:6.0f} {wait:8.1f} ms {work:8.1f} ms")


def _step(title: str) -> None:
    click.secho(f"{next(_steps)}. {title}", bold=True)


def _say(text: str) -> None:
    click.echo(f"   {text}")
