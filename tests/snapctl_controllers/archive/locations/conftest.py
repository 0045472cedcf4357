import base64
import os

import pytest
from aiohttp import web

from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.archive.locations import endpoints, open_location
from tests.support.s3 import s3  # noqa: F401
from tests.support.schedules import STORK


class Recorder:
    """A loopback server that notes each request, and gives the answers that a test lines up."""

    def __init__(self):
        self.requests, self.statuses, self.body = [], [], "TEXT-FROM-THE-SERVER"

    async def answer(self, request):
        await request.read()
        self.requests.append(request)
        return web.Response(
            status=self.statuses.pop(0) if self.statuses else 200, text=self.body, headers={"ETag": "1"}
        )

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self.answer), shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()


@pytest.fixture
async def decoy():
    async with Recorder() as server:
        yield server


@pytest.fixture(autouse=True)
async def cloud(monkeypatch, decoy):
    """It stands in for Google and Azure. Whatever else tried to leave the machine would go to the decoy."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "AWS_METADATA_ENDPOINT", "AZURE_MSI_ENDPOINT"):
        monkeypatch.setenv(name, decoy.url)
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, decoy.url.removeprefix("http://"))
    async with Recorder() as server:
        monkeypatch.setattr(endpoints, "GOOGLE_URL", server.url)
        monkeypatch.setattr(endpoints, "AZURE_URLS", dict.fromkeys(endpoints.AZURE_URLS, server.url))
        yield server


@pytest.fixture
async def opened(cluster, tmp_path):
    """Applies a BackupLocation, and perhaps its Secret, and opens it."""
    await cluster.install(BackupLocation)
    (tmp_path / "root").mkdir()

    async def opened(location, *, secret=None, trusted=False, root=tmp_path / "root", **more):
        metadata = {"name": f"place-{os.urandom(4).hex()}"}
        if secret is not None:
            raw = {key: value if isinstance(value, bytes) else value.encode() for key, value in secret.items()}
            data = {key: base64.b64encode(value).decode() for key, value in raw.items()}
            await cluster.client.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
            location = {**location, "secretConfig": metadata["name"]}
        manifest = {"apiVersion": STORK, "kind": "BackupLocation", "metadata": metadata, "location": location, **more}
        await cluster.client.create(manifest)
        opened.last = await cluster.client.get(BackupLocation, metadata["name"])
        return await open_location(opened.last, cluster.client, backup_root=root, trusted=trusted)

    yield opened
    for location in await cluster.client.list(BackupLocation, cluster.namespace):  # a later controller would check it
        await cluster.client.delete(location)
