"""Giving the managers of a test a loopback address for their webhooks, and waiting until the API server calls them."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from snapctl.client.client import Client
from snapctl.errors import ApiError
from snapctl.model.kind import Kind
from snapctl.webhooks.configurations import CRD
from snapctl.webhooks.hosting import WebhookHost
from snapctl.webhooks.settings import WebhookServer

_HOST = "127.0.0.1"
_TIMEOUT = 30.0
_POLL = 0.01
# Nothing shows when the API server has taken up a CRD's new conversion.
_TIME_FOR_A_CRD = 0.25


class LocalWebhooks:
    """One port that the replicas of an application share, as they would share a Service."""

    def __init__(self, name: str, client: Client) -> None:
        self._client, self._replicas = client, 0
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._reserved.bind((_HOST, 0))
        url = f"https://{_HOST}:{self._reserved.getsockname()[1]}"
        self.settings = WebhookServer(name, namespace=client.namespace, url=url)

    def close(self) -> None:
        self._reserved.close()

    @asynccontextmanager
    async def replica(self, host: WebhookHost) -> AsyncIterator[None]:
        """Count a replica while it runs. After the last, its configurations go, or they would refuse later writes."""
        host.shares_port = True
        self._replicas += 1
        try:
            yield
        finally:
            self._replicas -= 1
            for each in host.registrations if not self._replicas else ():
                if each.kind != CRD and (live := await self._client.find(each.kind, each.name)):
                    await self._client.delete(live)
                    await self._catch_up(each.kind)

    def begin_to_stop(self, host: WebhookHost) -> None:
        """Spare the test the wait for idle connections, unless other replicas are to take over without an error."""
        if self._replicas == 1:
            host.drain = 0

    async def wait_until_called(self, host: WebhookHost) -> None:
        for kind in {each.kind for each in host.registrations}:
            await (asyncio.sleep(_TIME_FOR_A_CRD) if kind == CRD else self._catch_up(kind))

    async def _catch_up(self, kind: Kind[dict[str, Any]]) -> None:
        """Wait until the API server acts on all configurations of a kind, as it does once it acts on a newer one."""
        name, client = f"probe-{secrets.token_hex(4)}", self._client
        entry = {
            "name": "probe.testing.snapctl.io",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"{self.settings.url}/{name}"},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"], "operations": ["CREATE"]}
            ],
            "objectSelector": {"matchLabels": {name: ""}},
        }
        head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
        configuration = await client.create({**head, "webhooks": [entry]})
        probe = {
            "apiVersion": "v1",
            "kind": "PodTemplate",
            "metadata": {"name": name, "namespace": "default", "labels": {name: ""}},
            "template": {"spec": {"containers": [{"name": "none", "image": "none"}]}},
        }
        try:
            async with asyncio.timeout(_TIMEOUT):
                while True:
                    await client.create(probe, dry_run=True)
                    await asyncio.sleep(_POLL)
        except ApiError:
            return  # nothing answers at the probe's path
        finally:
            await client.delete(configuration)
