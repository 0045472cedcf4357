"""A stand-in for a kubelet's exec and log endpoints, behind the real API server. Each pod is a temporary folder."""

import asyncio
import json
import os
import secrets
import signal
import ssl
from contextlib import asynccontextmanager, suppress

from aiohttp import web

HOST = "127.0.0.1"


class Kubelet:
    def __init__(self, cluster, folder):
        self._cluster, self._folder = cluster, folder
        self.node = f"node-{secrets.token_hex(6)}"
        self._pods, self._processes, self._sockets = set(), [], set()
        self.logs = {}
        """The log file of each pod, by its name."""

    async def add_pod(self, name, labels=None, *, namespace=None, containers=("main",), phase="Running", **metadata):
        """Commands run in its folder, which is returned, with $POD, $CONTAINER and $LOG set."""
        namespace = namespace or self._cluster.namespace
        folder = self._folder / namespace / name
        folder.mkdir(parents=True, exist_ok=True)
        self._pods.add((namespace, name))
        spec = {
            "nodeName": self.node,
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": each, "image": "none"} for each in containers],
        }
        metadata |= {"name": name, "namespace": namespace, "labels": labels or {}}
        pod = await self._cluster.client.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        await self._cluster.client.patch(pod, {"status": {"phase": phase}}, subresource="status")
        return folder

    @property
    def log(self):
        """The lines that commands have appended to $LOG."""
        path = self._folder / "log"
        return path.read_text().splitlines() if path.exists() else []

    def disconnect(self):
        """As when the client dies: commands run on, and their stdin ends."""
        for transport in self._sockets:
            transport.abort()

    async def _log(self, request):
        lines = self.logs[request.match_info["pod"]].read_text().splitlines(keepends=True)
        return web.Response(text="".join(lines[-int(request.query["tailLines"]) :]))

    async def _exec(self, request):
        namespace, pod, container = (request.match_info[part] for part in ("namespace", "pod", "container"))
        if (namespace, pod) not in self._pods:
            raise web.HTTPNotFound
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        transport, pipe = request.transport, asyncio.subprocess.PIPE
        self._sockets.add(transport)
        process = await asyncio.create_subprocess_exec(
            *request.query.getall("command"),
            stdin=pipe if request.query.get("input") == "1" else asyncio.subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            cwd=self._folder / namespace / pod,
            env={"PATH": os.defpath, "POD": pod, "CONTAINER": container, "LOG": str(self._folder / "log")},
            process_group=0,
        )
        self._processes.append(process)

        async def send(channel, data):
            with suppress(ConnectionError):
                await socket.send_bytes(bytes([channel]) + data)

        async def forward(channel, stream):
            while data := await stream.read(2**15):
                await send(channel, data)

        async def feed():
            async for message in socket:
                if process.stdin and message.type is web.WSMsgType.BINARY and message.data[0] == 0:
                    process.stdin.write(message.data[1:])
            if process.stdin:
                process.stdin.close()

        feeding = asyncio.create_task(feed())
        await send(1, b"")  # a kubelet's sign that the streams are open
        await asyncio.gather(forward(1, process.stdout), forward(2, process.stderr))
        await send(3, json.dumps(_status(await process.wait())).encode())
        self._processes.remove(process)
        await socket.close()
        await feeding
        self._sockets.remove(transport)
        return socket

    def _kill(self):
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _status(code):
    if code == 0:
        return {"metadata": {}, "status": "Success"}
    return {
        "status": "Failure",
        "message": f"command terminated with non-zero exit code: error executing command, exit code {code}",
        "reason": "NonZeroExitCode",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }


@asynccontextmanager
async def running_kubelet(cluster, folder):
    kubelet, plane = Kubelet(cluster, folder), cluster.control_plane
    application = web.Application()
    application.router.add_get("/exec/{namespace}/{pod}/{container}", kubelet._exec)
    application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", kubelet._log)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.ca_file, plane.ca_key_file)  # any will do: this API server checks no kubelet's
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, 0, ssl_context=tls).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": HOST}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": runner.addresses[0][1]}},
        }
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": kubelet.node}, "status": status}
        node = await cluster.client.create(node)
        try:
            yield kubelet
        finally:
            await cluster.client.delete(node)
    finally:
        kubelet._kill()
        await runner.cleanup()
