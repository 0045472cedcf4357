"""The chart under a real helm, and its pods as processes."""

import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager

import yaml

from snapctl import untyped
from tests.docs.markdown import ROOT
from tests.support.processes import environment, started
from tests.support.programs import program_path

CHART = ROOT / "charts" / "snapctl"
DEPLOYMENT = untyped("apps/v1", "Deployment")
DAEMON_SET = untyped("apps/v1", "DaemonSet")


def released_chart(version="0.1.0"):
    """The folder of the chart as that release had it. Do not write there."""
    return ROOT / "tests" / "release" / version / "helm-chart"


class Helm:
    """It keeps its files in `home`, and knows no cluster but the kubeconfig's."""

    def __init__(self, home, kubeconfig=os.devnull, namespace="ops"):
        self._home = home
        program = program_path("helm")
        self._command = [program, f"--kubeconfig={kubeconfig}", f"--namespace={namespace}"]

    def attempt(self, *arguments, values=None):
        if values is not None:
            file = self._home / "values.json"
            file.write_text(json.dumps({"image": {"repository": "example.com/snapctl"}, **values}))
            arguments = (*arguments, f"--values={file}")
        homes = {f"HELM_{each}_HOME": self._home for each in ("CACHE", "CONFIG", "DATA")}
        variables = {name: value for name, value in environment().items() if not name.startswith("HELM_")}
        variables |= {**homes, "KUBECACHEDIR": self._home}
        return subprocess.run([*self._command, *arguments], capture_output=True, text=True, env=variables, timeout=360)

    def succeed(self, *arguments, values=None):
        result = self.attempt(*arguments, values=values)
        assert result.returncode == 0, result.stderr
        return result.stdout

    async def run(self, *arguments, values=None):
        return await asyncio.to_thread(self.succeed, *arguments, values=values)

    def render(self, **values):
        """The manifests, by kind and then by name."""
        manifests = {}
        text = self.succeed("template", "snapctl", CHART, values=values)
        for each in filter(None, yaml.safe_load_all(text)):
            manifests.setdefault(each["kind"], {})[each["metadata"]["name"]] = each
        return manifests


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


async def admit_pod(cluster, workload):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": pod_of(workload)}
    path = f"/api/v1/namespaces/{cluster.namespace}/pods"
    await cluster.client.request("POST", path, params={"dryRun": "All"}, body=pod)


@asynccontextmanager
async def running(cluster, workload, via=None):
    """Its container as a process, with its own arguments and account, perhaps via a relay. It listens at `address`."""
    pod = pod_of(workload)
    (container,) = pod["containers"]
    (program,) = container["command"]
    account = f"{workload['metadata']['namespace']}/{pod['serviceAccountName']}"
    fields = {"spec.nodeName": "worker"}
    variables = {
        each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        for each in container.get("env", ())
    }
    kubeconfig = await cluster.write_kubeconfig(account=account, via=via)
    # The later flag wins: a test listens on loopback alone.
    arguments = [*container["args"], "--http-endpoint=127.0.0.1:0", f"--kubeconfig={kubeconfig}"]
    async with started(*arguments, program=program, **variables) as process:
        process.address = (await process.said(r"http://(127\.0\.0\.1:\d+)"))[1]
        await process.said(r'"started"')
        yield process
