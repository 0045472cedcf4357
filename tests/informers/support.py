import asyncio
import secrets
from contextlib import suppress

import aiohttp
from kubernetes.client import V1ConfigMap

from informers import Key
from snapctl import AlreadyExistsError, MissingKindError, Model, Resource, crd, metadata_only, untyped
from snapctl.model.kind import metadata_of


class ConfigMap(Resource, api_version="v1"):
    data: dict[str, str] = {}


class Event(Resource, api_version="v1"):
    """The one kind without a watch cache, so that `compact` is enough to expire its history."""

    message: str = ""


class Spec(Model):
    size: int


class Widget(Resource, api_version="informers.example.com/v1", plural="widgets"):
    spec: Spec


FORMS = {
    "view": ConfigMap,
    "official": V1ConfigMap,
    "dict": untyped("v1", "ConfigMap"),
    "metadata": metadata_only(ConfigMap),
}


def config_map(name, labels=None, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels or {}}, "data": data}


def widget(name, size, api_version="informers.example.com/v1"):
    return {"apiVersion": api_version, "kind": "Widget", "metadata": {"name": name}, "spec": {"size": size}}


async def create_events(cluster, *names):
    about = {"involvedObject": {"namespace": cluster.namespace}, "message": "first"}
    return [
        await cluster.client.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, **about})
        for name in names
    ]


async def install_without_schema(cluster, kind):
    """The server then takes objects that the class does not."""
    definition = crd(kind)
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    with suppress(AlreadyExistsError):
        definition = await cluster.client.create(definition)

    async def served():
        with suppress(MissingKindError):
            await cluster.client.list(kind, cluster.namespace, fields="metadata.name=none")
            return await cluster.client.request("GET", f"/apis/{definition['spec']['group']}/v1")

    await cluster.eventually(served)
    return definition


async def compact(cluster):
    """Make etcd drop all history up to now."""
    for _ in range(2):
        latest = await cluster.client.create(config_map(f"mark-{secrets.token_hex(4)}"))
    url = f"http://127.0.0.1:{cluster.control_plane._etcd_port}/v3/kv/compaction"
    async with aiohttp.request("POST", url, json={"revision": latest["metadata"]["resourceVersion"]}) as response:
        assert response.status == 200


def seen(relay, verb):
    return [request for request in relay.requests if request.verb == verb]


def names(informer):
    return sorted(key.name for key in informer.lister.keys())  # noqa: SIM118


def key(cluster, name):
    return Key(cluster.namespace, name)


class Heard:
    """A handler that keeps its calls."""

    def __init__(self, informer, **options):
        self.calls, self.objects = [], []
        self._read = 0
        handlers = {f"on_{what}": self._handler(what) for what in ("add", "update", "delete")}
        self.subscription = informer.add_event_handler(**handlers, **options)

    def _handler(self, what):
        def handle(*objects):
            self.calls.append(f"{what} {metadata_of(objects[-1]).name}")
            self.objects.append(objects)

        return handle

    async def next(self, *expected):
        """Wait for these calls, and for no others before them."""
        start, self._read = self._read, self._read + len(expected)
        with suppress(TimeoutError):
            async with asyncio.timeout(20):
                while len(self.calls) < self._read:
                    await asyncio.sleep(0.005)
        assert self.calls[start : self._read] == list(expected), self.calls
        return self.objects[self._read - 1]
