"""The CPU that a small operator spends on a new object, beside kopf's."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Sequence

from benchmarks.report import Figures, medians, ratios, table, target
from benchmarks.small_operator import Content, Page, PageSpec
from benchmarks.stage import OURS, WRITERS
from benchmarks.usage import cpu_seconds_at_rest
from snapctl import ObjectMeta
from snapctl.testing import Cluster, ControlPlane
from workqueue import parallelize

_COUNT = 1000
_FIGURE = "CPU an object, ms"
COMMANDS = {
    "snapctl": [*OURS, "benchmarks.small_operator:controller", "--namespace=bench"],
    "kopf": [sys.executable, "-m", "benchmarks.small_operator"],
}


async def measure(cluster: Cluster, command: Sequence[str]) -> Figures:
    async def add(name: object) -> None:
        await cluster.client.create(Page(metadata=ObjectMeta(name=f"page-{name}"), spec=PageSpec(text="x" * 200)))

    environment = {**os.environ, "KUBECONFIG": str(cluster.kubeconfig)}
    process = await asyncio.create_subprocess_exec(*command, env=environment, stderr=subprocess.DEVNULL)
    try:
        await add("first")
        await cluster.wait_for(Page, "page-first", lambda page: page.status is not None, timeout=120)
        before = await cpu_seconds_at_rest(process.pid)
        await parallelize(add, range(_COUNT), workers=WRITERS)
        spent = await cpu_seconds_at_rest(process.pid) - before
    finally:
        process.kill()
        await process.wait()
    pages, children = await cluster.client.list(Page), await cluster.client.list(Content, "bench")
    assert sum(page.status is not None for page in pages) == len(children) == _COUNT + 1
    await parallelize(cluster.client.delete, [*pages, *children], workers=WRITERS)
    return {_FIGURE: spent / _COUNT * 1000}


async def run(rounds: int) -> None:
    results: dict[str, list[Figures]] = {name: [] for name in COMMANDS}
    with ControlPlane() as plane:
        async with Cluster(plane, "bench") as cluster:
            await cluster.install(Page)
            plane._kill("kube-controller-manager")  # its work would share the cores, and is nobody's figure
            await parallelize(cluster.client.delete, await cluster.client.list(Content, "bench"), workers=1)
            for _ in range(rounds):
                for name, command in COMMANDS.items():
                    results[name].append(await measure(cluster, command))
    table(f"{_COUNT} objects, each with a child and a status", {name: medians(each) for name, each in results.items()})
    target("CPU against kopf", ratios(results["snapctl"], results["kopf"], _FIGURE), at_most=0.18)
