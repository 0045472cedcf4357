"""The cache of each of four replicas, beside that of one, on a replay of 1,000,000 claims. It needs 4 GiB.

The replay serves no Leases, so each process runs the informer that a replica with a quarter of the shards has.
"""

import asyncio
import json
import sys
from pathlib import Path

import uvloop
from aiohttp import web

from benchmarks.replay import page, recorded_claim, replaying
from benchmarks.report import Figures, table, target
from benchmarks.usage import memory_mib
from informers import Informer
from snapctl import connect
from snapctl.runtime.shard_informer import ShardInformer
from snapctl_controllers.api.storage import Claim

_OBJECTS, _NAMESPACES = 1_000_000, 1000
_SHARDS, _REPLICAS = 16, 4


async def _cache(kubeconfig: str, replica: str) -> None:
    """Runs in a process of its own."""
    async with connect(kubeconfig) as client:
        informer, before = Informer(client.source(Claim)), memory_mib()
        if replica != "all":
            shards = frozenset(range(int(replica), _SHARDS, _REPLICAS))
            informer = ShardInformer(informer.source, None, _SHARDS, shards, is_divided=True)
        running = asyncio.create_task(informer.run())
        await informer.wait_until(lambda: informer.has_synced)
        print(json.dumps({"objects": len(informer.lister), "peak growth, MiB": memory_mib(peak=True) - before}))
        running.cancel()
        await asyncio.wait([running])


async def _measure(kubeconfig: Path, replica: object) -> Figures:
    command = (sys.executable, "-m", "benchmarks.shard_memory", str(kubeconfig), str(replica))
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    figures: Figures = json.loads((await process.communicate())[0].splitlines()[-1])
    return figures


async def run() -> None:
    recorded = await recorded_claim()

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        if "watch" in request.query:
            await asyncio.Future()
        start = int(request.query.get("continue", 0))
        end = min(start + int(request.query["limit"]), _OBJECTS)
        items = (recorded.copy(n, 1, f"team-{n * _NAMESPACES // _OBJECTS:03}") for n in range(start, end))
        return page(items, 1, end if end < _OBJECTS else None)

    async with replaying(answer) as kubeconfig:
        whole = await _measure(kubeconfig, "all")
        parts = {f"replica {number}": await _measure(kubeconfig, number) for number in range(_REPLICAS)}
    assert sum(each["objects"] for each in parts.values()) == whole["objects"] == _OBJECTS
    table(f"{_OBJECTS} claims in {_NAMESPACES} namespaces, and {_SHARDS} shards", {"without shards": whole, **parts})
    largest = max(each["peak growth, MiB"] for each in parts.values())
    target("the largest replica against one without shards", largest / whole["peak growth, MiB"], at_most=0.35)


if __name__ == "__main__":
    uvloop.run(_cache(*sys.argv[1:]))
