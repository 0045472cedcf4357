"""Replicas with shards: the passes of two against one, and how long a clean stop leaves shards unserved."""

import asyncio
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.report import Figures, ranges, target
from benchmarks.sharded_operators import LABELS, PASSES_A_LINE
from benchmarks.small_operator import Content
from benchmarks.stage import OURS, WRITERS
from benchmarks.usage import cpu_seconds_at_rest
from snapctl import ObjectMeta, untyped
from snapctl.runtime.shard_informer import shard_of
from snapctl.testing import Cluster, ControlPlane
from workqueue import parallelize

_SHARDS = 16
_NAMESPACES = [f"team-{number:02}" for number in range(100)]
_FEW, _MANY = 200, 10_000
_SECONDS = 8
_LEASE = untyped("coordination.k8s.io/v1", "Lease")


@dataclass
class _Replica:
    process: subprocess.Popen[bytes]
    output: Path

    def lines_since(self, moment: float) -> list[list[str]]:
        lines = (line.split() for line in self.output.read_text().split("\n")[:-1])
        return [line for line in lines if float(line[0]) > moment]


@contextmanager
def _replica(cluster: Cluster, operator: str, *flags: str) -> Iterator[_Replica]:
    command = [*OURS, f"benchmarks.sharded_operators:{operator}", "--leader-election", *flags]
    environment = {**os.environ, "KUBECONFIG": str(cluster.kubeconfig), "POD_NAMESPACE": cluster.namespace}
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.DEVNULL) as process,
    ):
        try:
            yield _Replica(process, Path(output.name))
        finally:
            process.terminate()


async def _wait_until_halved(cluster: Cluster) -> None:
    async def is_halved() -> bool:
        leases = await cluster.client.list(_LEASE, cluster.namespace)
        holders = [each["spec"].get("holderIdentity") for each in leases if "-shard-" in each["metadata"]["name"]]
        return len(holders) == _SHARDS and all(each and holders.count(each) == _SHARDS // 2 for each in holders)

    await cluster.eventually(is_halved, timeout=120)


async def _passes_a_second(cluster: Cluster, count: int) -> float:
    with ExitStack() as stack:
        flags = [f"--shards={_SHARDS}"] if count > 1 else []
        replicas = [stack.enter_context(_replica(cluster, "computing", *flags)) for _ in range(count)]
        if count > 1:
            await _wait_until_halved(cluster)
        await cluster.eventually(lambda: all(each.lines_since(0) for each in replicas), timeout=120)
        started = time.monotonic()
        await asyncio.sleep(_SECONDS)
        return sum(len(each.lines_since(started)) for each in replicas) * PASSES_A_LINE / (time.monotonic() - started)


async def _unserved_seconds(cluster: Cluster) -> float:
    """From the signal that stops one of two replicas until the other has begun passes in each of its shards."""
    flag = f"--shards={_SHARDS}"
    with _replica(cluster, "showing", flag) as leaving, _replica(cluster, "showing", flag) as staying:
        await _wait_until_halved(cluster)
        for each in (leaving, staying):
            await cpu_seconds_at_rest(each.process.pid)
        stopped = time.monotonic()
        leaving.process.terminate()

        def first_passes() -> dict[int, float]:
            return {shard_of(name, _SHARDS): float(at) for at, name in reversed(staying.lines_since(stopped))}

        await cluster.eventually(lambda: len(first_passes()) == _SHARDS // 2, timeout=120)
        return max(first_passes().values()) - stopped


async def run(rounds: int) -> None:
    async def add(number: int) -> None:
        metadata = ObjectMeta(name=f"page-{number}", namespace=_NAMESPACES[number % len(_NAMESPACES)], labels=LABELS)
        await cluster.client.create(Content(metadata=metadata, data={"text": "x" * 200}))

    results: list[Figures] = []
    with ControlPlane() as plane:
        async with Cluster(plane, "bench") as cluster:
            plane._kill("kube-controller-manager")  # its work would share the cores, and is nobody's figure
            for name in _NAMESPACES:
                await cluster.client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            await parallelize(add, range(_FEW), workers=WRITERS)
            for _ in range(rounds):
                one, two = await _passes_a_second(cluster, 1), await _passes_a_second(cluster, 2)
                results.append({"passes a second, one replica": one, "two replicas": two, "ratio": two / one})
            await parallelize(add, range(_FEW, _MANY), workers=WRITERS)
            unserved = [await _unserved_seconds(cluster) for _ in range(rounds)]
    ranges(f"A reconciler that is bound by CPU, and {_SHARDS} shards", results)
    target("passes of two replicas against one", [each["ratio"] for each in results], at_least=1.7)
    target(f"seconds unserved after a clean stop, with {_MANY} objects", unserved, at_most=2)
