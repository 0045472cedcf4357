"""A stand-in for the scheduler and kubelet of movers. Kubernetes' Job controller, the agent and restic are real."""

import asyncio
import base64
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from snapctl import Controller, NotFoundError, untyped
from snapctl_controllers.api.keys import TRANSFER
from snapctl_controllers.api.storage import Claim, Volume
from tests.support.kubelet import running_kubelet
from tests.support.programs import program_path

POD, SECRET = untyped("v1", "Pod"), untyped("v1", "Secret")


class Movers:
    """Runs each mover's command as a process, in a folder that is laid out like its container."""

    def __init__(self, kubelet, folder):
        self._kubelet, self._folder = kubelet, folder
        self.drivers = []
        """Scripted CSI drivers. A volume of theirs is mounted as a folder with one file, `file`."""
        self.is_paused = False
        """While it is, no pod starts."""
        self.restic = None
        """A shell script to run in place of restic. It finds the real one in $RESTIC."""
        self.pods, self.running, self.most_at_once = [], {}, 0
        self.controller = Controller(POD, self._reconcile, name="kubelet", labels=TRANSFER, workers=16, timeout=600)

    def operations(self):
        return [pod["metadata"]["name"].partition("-")[0] for pod in self.pods]

    def logs(self):
        return "".join(path.read_text() for path in self._kubelet.logs.values())

    def kill(self):
        """As the kernel would, with no chance to remove a lock."""
        for process in self.running.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    async def _reconcile(self, pod, ctx):
        if pod["metadata"].get("deletionTimestamp"):
            with suppress(NotFoundError):
                await ctx.client.request("DELETE", _path(pod), params={"gracePeriodSeconds": "0"})
        elif self.is_paused:
            ctx.requeue_after(0.1)
        elif not pod["spec"].get("nodeName"):
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": self._kubelet.node}}
            await ctx.client.request("POST", f"{_path(pod)}/binding", body=binding)
        elif pod["metadata"]["uid"] not in [each["metadata"]["uid"] for each in self.pods]:
            self.pods.append(pod)
            await self._run(pod, ctx.client)

    async def _run(self, pod, client):
        (container,), home = pod["spec"]["containers"], self._folder / pod["metadata"]["uid"]

        def inside(path):
            return home / Path(path).relative_to(container["workingDir"])

        volumes, unmounts = {each["name"]: each for each in pod["spec"]["volumes"]}, []
        for mount in container["volumeMounts"]:
            inside(mount["mountPath"]).parent.mkdir(parents=True, exist_ok=True)
            unmounts.append(await self._mount(volumes[mount["name"]], mount, inside(mount["mountPath"]), client))
        report = inside(container["terminationMessagePath"])
        report.touch()
        try:
            code = await self._execute(pod, container["command"], home, client)
        finally:
            for unmount in filter(None, unmounts):
                unmount()
        ended = {"exitCode": code if code >= 0 else 128 - code, "message": report.read_text(), "reason": "Error"}
        await _set_state(pod, "Failed" if code else "Succeeded", {"terminated": ended}, client)

    async def _execute(self, pod, command, home, client):
        restic, name = program_path("restic"), pod["metadata"]["name"]
        path = [restic.parent, *os.defpath.split(os.pathsep)]
        if self.restic:
            (home / "restic").write_text(f"#!/bin/sh\nRESTIC={restic}\n{self.restic}\n")
            (home / "restic").chmod(0o755)
            path.insert(0, home)
        self._kubelet.logs[name] = home / "log"
        with (home / "log").open("w") as log:
            variables = {"PATH": os.pathsep.join(map(str, path))}
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                [sys.executable, *command[1:]], cwd=home, env=variables, process_group=0, **streams
            )
        self.running[name], self.last_start = process, time.monotonic()
        self.most_at_once = max(self.most_at_once, len(self.running))
        try:
            await _set_state(pod, "Running", {"running": {"startedAt": datetime.now(UTC)}}, client)
            while process.poll() is None:
                await asyncio.sleep(0.2)
                live = await client.find(POD, name)
                if live is None or live["metadata"].get("deletionTimestamp"):
                    process.terminate()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            del self.running[name]
            print((home / "log").read_text())
        await _until_reaped(process.pid)
        return process.returncode

    async def _mount(self, volume, mount, target, client):
        """Put the volume at `target`. Returns what to call afterwards, if anything."""
        if "persistentVolumeClaim" in volume:
            claim = await client.get(Claim, volume["persistentVolumeClaim"]["claimName"])
            spec = (await client.get(Volume, claim.spec.volume_name)).spec
            if spec.csi:
                return self._mount_csi(spec.csi, target, mount.get("readOnly"))
            source = Path(spec.local["path"])
            source.rename(target)
            return lambda: target.rename(source)
        if "subPath" in mount:
            source = Path(volume["hostPath"]["path"], mount["subPath"])
            source.mkdir(parents=True, exist_ok=True)
            target.symlink_to(source)
        elif "hostPath" in volume:
            assert mount["readOnly"]
            subprocess.run(["cp", "-a", volume["hostPath"]["path"], target], check=True)
            return lambda: shutil.rmtree(target)
        else:
            target.mkdir()
            secret = await client.get(SECRET, volume["secret"]["secretName"]) if "secret" in volume else {"data": {}}
            for name, value in secret["data"].items():
                (target / name).write_bytes(base64.b64decode(value))
        return None

    def _mount_csi(self, source, target, is_read_only):
        (volumes,) = (each.volumes for each in self.drivers if each.name == source.driver)
        target.mkdir()
        if data := volumes[source.volume_handle]:
            (target / "file").write_bytes(data)

        def write_back():
            if not is_read_only and (target / "file").exists():
                volumes[source.volume_handle] = (target / "file").read_bytes()

        return write_back


async def _until_reaped(group):
    """Wait for init to reap a killed restic. In a real container none is left, and a zombie's lock counts as live."""
    with suppress(ProcessLookupError):
        for _ in range(100):
            os.killpg(group, 0)
            await asyncio.sleep(0.1)


def _path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


async def _set_state(pod, phase, state, client):
    status = {"name": "mover", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    with suppress(NotFoundError):
        body = {"status": {"phase": phase, "containerStatuses": [status]}}
        await client.request("PATCH", f"{_path(pod)}/status", body=body, content_type="application/merge-patch+json")


@asynccontextmanager
async def running_movers(cluster, namespace, folder):
    """It needs Kubernetes' job controller."""
    async with running_kubelet(cluster, folder) as kubelet:
        movers = Movers(kubelet, folder)
        async with cluster.running(movers.controller, namespaces=[namespace], resync=0, stop_timeout=1):
            try:
                yield movers
            finally:
                movers.kill()
