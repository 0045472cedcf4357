"""The first example of the design document, where a copy is at hand, as a user's own package."""

import asyncio
import os
import signal
from pathlib import Path

import pytest
from kubernetes.client import V1ConfigMap

from snapctl import untyped
from tests.docs.markdown import code_blocks
from tests.examples.typing_check import assert_strictly_typed
from tests.support.processes import run_async, started

DESIGN = Path(os.environ.get("SNAPCTL_DESIGN") or Path(__file__).parents[3] / "shared" / "design.md")
GREETING = untyped("example.com/v1", "Greeting", plural="greetings")
TARGET = "controllers.greeter:controller"

# In CI a missing copy fails the test instead.
pytestmark = pytest.mark.skipif(
    not DESIGN.exists() and not os.environ.get("CI"), reason="set SNAPCTL_DESIGN to the design document"
)


async def test_it_is_typed_and_runs_unchanged_in_a_package_named_controllers(cluster, tmp_path):
    package = tmp_path / "controllers"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "greeter.py").write_text(code_blocks(DESIGN, "python")[0].text)
    printed, _ = await asyncio.gather(
        run_async("crds", TARGET, cwd=tmp_path), asyncio.to_thread(assert_strictly_typed, "controllers", cwd=tmp_path)
    )
    assert printed.returncode == 0, printed.stderr
    await cluster.install(printed.stdout)

    async def published(text, generation):
        await cluster.wait_for(GREETING, "first", lambda it: it["status"] == {"observedGeneration": generation})
        assert (await cluster.client.get(V1ConfigMap, "first")).data == {"text": text}

    async with started("run", TARGET, "-n", cluster.namespace, cwd=tmp_path, KUBECONFIG=cluster.kubeconfig) as greeter:
        head = {"apiVersion": GREETING.api_version, "kind": GREETING.name, "metadata": {"name": "first"}}
        greeting = await cluster.client.create({**head, "spec": {"text": "morning"}})
        await published("morning", 1)
        await cluster.client.patch(greeting, {"spec": {"text": "evening"}})
        await published("evening", 2)

        await cluster.client.delete(greeting)
        await greeter.said("goodbye.*evening")
        await cluster.wait_gone(GREETING, "first")
        await cluster.wait_gone(V1ConfigMap, "first")
        greeter.process.send_signal(signal.SIGTERM)
        assert await greeter.ended() == 0
