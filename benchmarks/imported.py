"""Decoding and reading a Pod as the class that `snapctl import` writes, beside V1Pod."""

import asyncio
import subprocess
import sys
import time
from typing import Any

import msgspec
from kubernetes.client import V1Pod

from benchmarks.report import Figures, medians, table, target
from snapctl import Kind
from snapctl.model.kind import decode
from snapctl.testing import Cluster, ControlPlane

_PODS = 10_000


def _container(name: str) -> dict[str, Any]:
    return {
        "name": name,
        "image": "example.com/web:1",
        "env": [{"name": f"SETTING_{number}", "value": "value"} for number in range(10)],
        "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
        "readinessProbe": {"httpGet": {"port": 80}},
    }


def _measure(kind: Kind[Any], raw: bytes) -> Figures:
    began = time.process_time()
    cache = [decode(kind, raw) for _ in range(_PODS)]
    cached = time.process_time()
    pods = [kind.unpack(stored) for stored in cache]  # as a cache's `list` does
    assert all(pod.spec.containers[1].name == "b" for pod in pods)
    return {"caching, s": cached - began, "listing, s": time.process_time() - cached}


async def run(rounds: int) -> None:
    with ControlPlane() as plane:
        async with Cluster(plane, "bench") as cluster:
            head = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}}
            pod = await cluster.client.create({**head, "spec": {"containers": [_container("a"), _container("b")]}})
        command = [sys.executable, "-m", "snapctl", "import", "pods", f"--kubeconfig={plane.kubeconfig}"]
        module: dict[str, Any] = {}
        exec(await asyncio.to_thread(subprocess.check_output, command, text=True), module)
    raw, kinds = msgspec.json.encode(pod), {"imported Pod": Kind.of(module["Pod"]), "V1Pod": Kind.of(V1Pod)}
    rows = {name: medians([_measure(kind, raw) for _ in range(rounds)]) for name, kind in kinds.items()}
    table(f"{_PODS} Pods of {len(raw) / 1000:.1f} KB", rows)
    ours, theirs = (sum(figures.values()) for figures in rows.values())
    target("times cheaper to cache and list once", theirs / ours, at_least=5)
