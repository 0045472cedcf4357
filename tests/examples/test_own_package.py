"""The greeter example as a user's own package, whose name is also that of a folder of ours."""

import asyncio
import shutil
import signal

from kubernetes.client import V1ConfigMap

from snapctl import untyped
from tests.examples.deployed import EXAMPLES
from tests.examples.typing_check import assert_strictly_typed
from tests.support.processes import run_async, started

GUEST = untyped("examples.snapctl.io/v1", "Guest", plural="guests")
TARGET = "controllers.greeter:controller"


async def test_it_is_typed_and_runs_unchanged_in_a_package_named_controllers(cluster, tmp_path):
    package = tmp_path / "controllers"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copy(EXAMPLES / "greeter.py", package)
    printed, _ = await asyncio.gather(
        run_async("crds", TARGET, cwd=tmp_path), asyncio.to_thread(assert_strictly_typed, "controllers", cwd=tmp_path)
    )
    assert printed.returncode == 0, printed.stderr
    await cluster.install(printed.stdout)

    async def greeted(words):
        await cluster.wait_for(GUEST, "ada", lambda it: it["status"] == {"greetedWith": words})
        assert (await cluster.client.get(V1ConfigMap, "ada")).data == {"greeting": words}

    async with started("run", TARGET, "-n", cluster.namespace, cwd=tmp_path, KUBECONFIG=cluster.kubeconfig) as greeter:
        head = {"apiVersion": GUEST.api_version, "kind": GUEST.name, "metadata": {"name": "ada"}}
        guest = await cluster.client.create({**head, "spec": {"salutation": "Good morning"}})
        await greeted("Good morning, ada!")
        await cluster.client.patch(guest, {"spec": {"salutation": "Good evening"}})
        await greeted("Good evening, ada!")

        await cluster.client.delete(guest)
        await cluster.wait_gone(V1ConfigMap, "ada")
        greeter.process.send_signal(signal.SIGTERM)
        assert await greeter.ended() == 0
