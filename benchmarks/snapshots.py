"""500 snapshots on 500 claims, made and deleted, with a scripted sidecar."""

import asyncio
import time
from pathlib import Path
from typing import Any

from benchmarks.report import Figures, medians, ratios, table, target
from benchmarks.stage import DRIVER, OURS, WRITERS, Stage, open_stage, snapshot
from benchmarks.usage import cpu_seconds, memory_mib
from informers import SharedInformerFactory
from snapctl_controllers.api import VolumeSnapshot
from tests.support.sidecar import Sidecar
from workqueue import parallelize

_COUNT = 500
_TIMEOUT = 600


def _is_event(request: dict[str, Any]) -> bool:
    return bool(request.get("objectRef", {}).get("resource") == "events")


async def measure(stage: Stage, command: list[str]) -> Figures:
    def each(requests: list[dict[str, Any]]) -> float:
        return sum(not _is_event(request) for request in requests) / _COUNT

    sidecar, factory = Sidecar(DRIVER), SharedInformerFactory(stage.client)
    snapshots = factory.informer(VolumeSnapshot)
    snapshots.add_index("ready", lambda each: [each.ready])
    async with (
        asyncio.timeout(_TIMEOUT),
        factory,
        stage.cluster.running(sidecar.controller),
        stage.controller(command) as process,
    ):
        await asyncio.sleep(5)
        await stage.quiet()
        cpu, started = cpu_seconds(process.pid), time.monotonic()
        await parallelize(lambda n: stage.client.create(snapshot(f"snap-{n}", n)), range(_COUNT), workers=WRITERS)
        while len(snapshots.lister.keys_by("ready", True)) < _COUNT:
            await asyncio.sleep(0.05)
        ready = time.monotonic() - started
        creating = await stage.quiet()
        await parallelize(stage.client.delete, snapshots.lister.list(), workers=WRITERS)
        await snapshots.wait_until(lambda: not snapshots.lister)
        deleting = await stage.quiet()
        assert (len(sidecar.deleted), sidecar.stored) == (_COUNT, set())
        return {
            "all ready, s": ready,
            "requests to create": each(creating),
            "requests to delete": each(deleting),
            "events": sum(map(_is_event, creating + deleting)) / _COUNT,
            "CPU s": cpu_seconds(process.pid) - cpu,
            "peak MiB": memory_mib(process.pid, peak=True),
        }


async def run(rounds: int, upstream: Path | None) -> None:
    commands = {"snapctl": [*OURS, "--controllers=snapshot,content"]}
    if upstream is not None:
        lifted = ["--kube-api-qps=100000", "--kube-api-burst=100000", "--feature-gates=CSIVolumeGroupSnapshot=false"]
        commands["upstream"] = [str(upstream.absolute()), *lifted]
    results: dict[str, list[Figures]] = {name: [] for name in commands}
    async with open_stage() as stage:
        await stage.add_bound_claims(_COUNT)
        for _ in range(rounds):
            for name, command in commands.items():
                results[name].append(await measure(stage, command))
    rows = {name: medians(each) for name, each in results.items()}
    table(f"{_COUNT} snapshots on {_COUNT} claims", rows)
    ours = rows["snapctl"]
    target("requests to create", ours["requests to create"], at_most=6)
    target("requests to delete", ours["requests to delete"], at_most=4)
    if theirs := results.get("upstream"):
        target("speed against upstream", ratios(theirs, results["snapctl"], "all ready, s"), at_least=1.8)
        for figure, most in (("CPU s", 0.75), ("peak MiB", 1)):
            target(f"{figure} against upstream", ratios(results["snapctl"], theirs, figure), at_most=most)
