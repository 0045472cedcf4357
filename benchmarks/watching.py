"""The first sync of 10,000 claims, and the cost of a watch event, for each contender in turn."""

import asyncio
import json
import os
import secrets
import sys

from benchmarks.claims import NAMESPACE, ROUND, claim
from benchmarks.report import Figures, medians, ratios, table, target
from benchmarks.watcher import CONTENDERS
from snapctl.testing import Cluster, ControlPlane
from workqueue import parallelize

_OBJECTS = 10_000
_EVENTS = 2000
_WRITERS = 16
_TIMEOUT = 180


async def measure(contender: str, cluster: Cluster) -> Figures:
    command = (sys.executable, "-m", "benchmarks.watcher", contender, str(_OBJECTS), str(_EVENTS))
    environment = {**os.environ, "KUBECONFIG": str(cluster.kubeconfig)}
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, env=environment)
    assert process.stdout is not None
    patch = {"metadata": {"annotations": {ROUND: secrets.token_hex(4)}}}
    try:
        async with asyncio.timeout(_TIMEOUT):
            figures: Figures = json.loads(await process.stdout.readline())
            await asyncio.sleep(1)
            await parallelize(lambda n: cluster.client.patch(claim(n), patch), range(_EVENTS), workers=_WRITERS)
            figures |= json.loads(await process.stdout.readline())
            await process.wait()
    finally:
        if process.returncode is None:
            process.kill()
    return figures


async def run(rounds: int) -> None:
    results: dict[str, list[Figures]] = {name: [] for name in CONTENDERS}
    with ControlPlane() as plane:
        async with Cluster(plane, NAMESPACE) as cluster:
            plane._kill("kube-controller-manager")  # it would go over every pending claim each few seconds
            await parallelize(lambda n: cluster.client.create(claim(n)), range(_OBJECTS), workers=_WRITERS)
            for _ in range(rounds):
                for name in CONTENDERS:
                    results[name].append(await measure(name, cluster))
    rows = {name: medians(each) for name, each in results.items()}
    table(f"{_OBJECTS} claims, then {_EVENTS} changes", rows)
    for figure, peer, most in (
        ("sync, CPU s", "lightkube", 0.35),
        ("growth, MiB", "lightkube", 0.4),
        ("event, µs", "lightkube", 0.5),
        ("event, µs", "kopf", 0.1),
    ):
        target(f"{figure} against {peer}", ratios(results["snapctl"], results[peer], figure), at_most=most)
