"""The CPU that a simple validator spends on a write, beside kopf's."""

import asyncio
import base64
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from benchmarks.report import Figures, medians, table, target
from benchmarks.stage import OURS, WRITERS
from benchmarks.usage import cpu_seconds
from snapctl import ApiError
from snapctl.testing import Cluster, ControlPlane
from snapctl.webhooks.configurations import VALIDATING
from workqueue import parallelize

_WRITES = 2000


async def _write(cluster: Cluster, key: str) -> None:
    """A dry run, so that kopf's watch of the kind has nothing to do."""
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    await cluster.client.create({**head, "data": {key: "x" * 2000}}, dry_run=True)


async def _measure(cluster: Cluster, command: Sequence[str]) -> Figures:
    async def refuses() -> bool:
        try:
            await _write(cluster, "forbidden")
        except ApiError as error:
            return "it has a forbidden key" in str(error)
        return False

    environment = {**os.environ, "KUBECONFIG": str(cluster.kubeconfig), "POD_NAMESPACE": cluster.namespace}
    process = await asyncio.create_subprocess_exec(*command, env=environment, stderr=subprocess.DEVNULL)
    try:
        await cluster.eventually(refuses, timeout=120)
        before = cpu_seconds(process.pid)
        await parallelize(lambda _: _write(cluster, "allowed"), range(_WRITES), workers=WRITERS)
        return {"CPU a write, ms": (cpu_seconds(process.pid) - before) / _WRITES * 1000}
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def run(rounds: int) -> None:
    results: dict[str, list[Figures]] = {"snapctl": [], "kopf": []}
    with ControlPlane() as plane:
        async with Cluster(plane, "bench") as cluster:
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            url, folder = f"https://127.0.0.1:{port}", plane.ca_file.parent
            ours = [*OURS, "benchmarks.validator:validator", f"--webhook-url={url}"]
            files = [str(folder / name) for name in ("server.crt", "server.key")]
            theirs = {"url": f"{url}/check", "caBundle": base64.b64encode(plane.ca_file.read_bytes()).decode()}
            for _ in range(rounds):
                results["snapctl"].append(await _measure(cluster, ours))
                configuration = await cluster.client.get(VALIDATING, "configmap.bench")
                step = {"op": "replace", "path": "/webhooks/0/clientConfig", "value": theirs}
                await cluster.client.patch(configuration, [step])
                command = [sys.executable, "-m", "benchmarks.validator", str(port), *files]
                results["kopf"].append(await _measure(cluster, command))
    rows = {name: medians(each) for name, each in results.items()}
    table(f"A validator, over {_WRITES} writes of a 2 KB ConfigMap", rows)
    target("CPU a write, ms", rows["snapctl"]["CPU a write, ms"], at_most=1)
