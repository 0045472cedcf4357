import json
import os
import signal
import socket
from pathlib import Path

import aiohttp

from snapctl import connect, untyped
from snapctl_controllers.api import VolumeSnapshot
from tests.support.groups import Groups
from tests.support.processes import in_session_of, run, run_async, started
from tests.support.storage import Storage

ABSENT_KIND = """
from snapctl import Controller, Resource
class Absent(Resource, api_version="absent.example.com/v1", plural="absents"): pass
async def reconcile(absent, ctx): pass
controller = Controller(Absent, reconcile)
"""


def last_words(result):
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr.splitlines()[-1]


async def test_an_unreachable_server_gets_one_line(control_plane):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        kubeconfig = control_plane.write_kubeconfig(url=f"https://127.0.0.1:{closed.getsockname()[1]}")
        result = await run_async("run", KUBECONFIG=kubeconfig)
    assert "connection refused; check that it is running" in last_words(result)
    assert len(result.stderr.splitlines()) == 1


async def test_a_missing_crd_or_permission_is_named_with_its_fix(cluster, tmp_path):
    (tmp_path / "absent.py").write_text(ABSENT_KIND)
    arguments = ("run", "absent:controller", "--retry-crd-interval-max=1s")
    result = await run_async(*arguments, cwd=tmp_path, KUBECONFIG=cluster.kubeconfig)
    assert 'cannot list absents: the server does not serve it; install its CRD (see "snapctl crds")' in last_words(
        result
    )

    await cluster.install({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "nobody"}})
    result = await run_async(*arguments, cwd=tmp_path, KUBECONFIG=await cluster.write_kubeconfig(account="nobody"))
    assert f"forbidden for system:serviceaccount:{cluster.namespace}:nobody; grant list and watch" in last_words(result)


async def test_upstreams_command_line_runs_under_its_account_and_releases_the_lease(cluster):
    storage = Storage(cluster)
    await storage.install()
    await Groups(storage).install()
    await storage.add_class()
    await storage.add_claim()
    flags = (
        "--v=5",
        "--leader-election=true",
        "-http-endpoint=127.0.0.1:0",
        "--logging-format=json",
        "-n",
        cluster.namespace,
    )
    variables = {"KUBECONFIG": await cluster.write_kubeconfig(account=storage.account), "POD_NAMESPACE": "kube-system"}
    async with started(*flags, program="snapshot-controller", **variables) as controller, storage.running_sidecar():
        url = (await controller.said(r'"url": "(.*?)"'))[1]
        await storage.add_snapshot()
        await storage.ready()
        for path in ("/healthz", "/readyz", "/healthz/leader-election"):
            async with aiohttp.request("GET", url + path) as answer:
                assert await answer.text() == "ok"
        controller.process.terminate()
        assert await controller.ended() == 0
        assert {json.loads(line)["level"] for line in controller.output.splitlines()} == {"info"}
    lease = await cluster.client.get(
        untyped("coordination.k8s.io/v1", "Lease"), "snapshot-controller-leader", "kube-system"
    )
    assert lease["spec"]["holderIdentity"] == ""
    await storage.clean_up()


async def test_dev_prints_a_kubeconfig_that_works_until_ctrl_c():
    async with started("dev") as dev:
        kubeconfig = Path((await dev.said(r"export KUBECONFIG=(\S+)\n"))[1])
        async with connect(kubeconfig) as client:
            assert await client.list(VolumeSnapshot) == []
        os.killpg(dev.process.pid, signal.SIGINT)
        assert await dev.ended() == 0
        assert not kubeconfig.parent.exists() and in_session_of(dev.process) == []


def test_a_new_project_passes_its_own_test(tmp_path):
    assert run("new", "web-site", cwd=tmp_path).returncode == 0
    assert "not an empty folder" in run("new", "web-site", cwd=tmp_path).stderr
    result = run(program="pytest", cwd=tmp_path / "web-site", timeout=200)
    assert "1 passed" in result.stdout, result.stdout
    assert 'CMD ["run", "web_site:controller"]' in (tmp_path / "web-site/Dockerfile").read_text()
    assert "!web_site.py" in (tmp_path / "web-site/.dockerignore").read_text()
    assert "kind: WebSite" in run("crds", "web_site:controller", cwd=tmp_path / "web-site").stdout
