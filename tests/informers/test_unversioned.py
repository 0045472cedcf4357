"""Objects with no resourceVersion, as metrics.k8s.io serves them. The test control plane has none, so it is a mock."""

import asyncio
import json

import pytest
from aiohttp import web

from informers import Key, SharedInformerFactory, reflector
from snapctl import Resource, connect, untyped
from tests.informers.support import Heard


class PodMetrics(Resource, api_version="metrics.k8s.io/v1beta1", plural="pods", view=True):
    window: str


@pytest.mark.parametrize("watch", ["refused", "silent"])
@pytest.mark.parametrize("kind", [PodMetrics, untyped("metrics.k8s.io/v1beta1", "PodMetrics", plural="pods")])
async def test_the_cache_follows_them_by_listing(kind, watch, tmp_path, monkeypatch, logs):
    monkeypatch.setattr(reflector, "POLL_PERIOD", 0.02)
    monkeypatch.setattr(reflector, "SHORTEST_WATCH", 0)
    windows = {"a": "1s", "same": "1s"}

    async def answer(request):
        if "watch" not in request.query:
            items = [{"metadata": {"name": n, "namespace": "default"}, "window": w} for n, w in windows.items()]
            return web.json_response({"metadata": {}, "items": items})
        if watch == "refused":
            return web.json_response({"kind": "Status", "reason": "MethodNotAllowed"}, status=405)
        await asyncio.sleep(0.02)
        return web.Response()

    server = web.ServerRunner(web.Server(answer))
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0).start()
    config = {
        "current-context": "mock",
        "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
        "clusters": [{"name": "mock", "cluster": {"server": f"http://127.0.0.1:{server.addresses[0][1]}"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    try:
        async with connect(tmp_path / "config") as client:
            factory = SharedInformerFactory(client)
            heard = Heard(informer := factory.informer(kind))
            async with factory:
                await heard.next("add a", "add same")
                windows["a"] = "2s"
                await heard.next("update a")
                assert "2s" in str(informer.lister.get(Key("default", "a")))
                del windows["a"]
                await heard.next("delete a")
                assert (informer.error, logs) == (None, [])
    finally:
        await server.cleanup()
