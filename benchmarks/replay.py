"""One claim that is recorded from the real server, and a server on loopback that replays it under many names."""

import json
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from aiohttp import web

from benchmarks.claims import NAMESPACE, claim
from snapctl.testing import Cluster, ControlPlane

_NUMBER = 987654


class RecordedClaim:
    def __init__(self, recorded: dict[str, Any]) -> None:
        uid = f"00000000-0000-0000-0000-000000{_NUMBER}"
        recorded["metadata"] |= {"resourceVersion": "VERSION", "namespace": "NAMESPACE", "uid": uid}
        self._template = json.dumps(recorded, separators=(",", ":")).encode()

    def copy(self, number: int, version: int, namespace: str = NAMESPACE) -> bytes:
        numbered = self._template.replace(b"%d" % _NUMBER, b"%06d" % number)
        return numbered.replace(b"VERSION", b"%d" % version).replace(b"NAMESPACE", namespace.encode())


async def recorded_claim() -> RecordedClaim:
    with ControlPlane() as plane:
        async with Cluster(plane, NAMESPACE) as cluster:
            return RecordedClaim(await cluster.client.create(claim(_NUMBER)))


def page(items: Iterable[bytes], version: int, next_item: int | None) -> web.Response:
    metadata = json.dumps({"resourceVersion": str(version), "continue": str(next_item or "")}).encode()
    body = b'{"kind":"PersistentVolumeClaimList","metadata":%s,"items":[%s]}' % (metadata, b",".join(items))
    return web.Response(body=body)


@asynccontextmanager
async def replaying(answer: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]) -> AsyncIterator[Path]:
    """Serve `answer`, and give a kubeconfig for it."""
    runner = web.ServerRunner(web.Server(answer, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    kubeconfig = {
        "current-context": "replay",
        "contexts": [{"name": "replay", "context": {"cluster": "replay"}}],
        "clusters": [{"name": "replay", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
    }
    try:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "kubeconfig")).write_text(json.dumps(kubeconfig))
            yield path
    finally:
        await runner.cleanup()
