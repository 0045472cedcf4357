"""Kinds and helpers that the tests of the client, the runtime and the fixtures share."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import asynccontextmanager

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from snapctl import Condition, Key, Model, ObjectMeta, Resource, untyped

GROUP = "runtime.test.snapctl.io"
FINALIZER = f"{GROUP}/hold"
LOOPBACK = "127.0.0.1:0"


class WidgetSpec(Model):
    size: int = 1
    text: str = ""


class WidgetStatus(Model):
    count: int = 0
    phase: str | None = None
    conditions: Sequence[Condition] = ()


class Widget(Resource, api_version=f"{GROUP}/v1", plural="widgets"):
    spec: WidgetSpec = WidgetSpec()
    status: WidgetStatus | None = None


class Depot(Resource, api_version=f"{GROUP}/v1", plural="depots", namespaced=False):
    spec: WidgetSpec = WidgetSpec()


class Note(Resource, api_version="v1", kind="ConfigMap"):
    data: Mapping[str, str] = {}


# It has no schema and no status subresource.
LOOSE = untyped(f"{GROUP}/v1", "Loose", plural="looses")
LOOSE_CRD = f"""
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: looses.{GROUP}}}
spec:
  group: {GROUP}
  names: {{kind: Loose, plural: looses}}
  scope: Namespaced
  versions:
  - {{name: v1, served: true, storage: true,
     schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}
"""
_installed_on = set()


@pytest.fixture
async def cluster(cluster):
    """The shipped fixture, with the kinds above installed once."""
    if cluster.control_plane not in _installed_on:
        await cluster.install(Widget, Depot, LOOSE_CRD)
        _installed_on.add(cluster.control_plane)
    return cluster


def widget(name, size=1, **metadata):
    return Widget(metadata=ObjectMeta(name=name, **metadata), spec=WidgetSpec(size=size))


def note(name="", data=None, **metadata):
    return Note(metadata=ObjectMeta(name=name, **metadata), data=data or {})


def loose(name, **fields):
    return {"apiVersion": LOOSE.api_version, "kind": LOOSE.name, "metadata": {"name": name}, **fields}


class Passes(list):
    """A reconciler that only notes the name of each object."""

    async def __call__(self, obj, ctx):
        self.append(Key.of(obj).name)


def watches(request):
    return request.verb == "watch"


def writes(request):
    return request.is_write


def written(relay, resource):
    return [each.verb for each in relay.requests if each.is_write and each.resource == resource]


async def create_all(client, objects):
    pending = iter(objects)

    async def create():
        for obj in pending:
            await client.create(obj)

    await asyncio.gather(*(create() for _ in range(16)))


async def grant(cluster, resource, *verbs):
    """Let the service account `robot` use these verbs, and no others, on a resource of the core group."""
    rbac = "rbac.authorization.k8s.io"
    head = {"apiVersion": f"{rbac}/v1", "metadata": {"name": "robot"}}
    await cluster.install(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}},
        {**head, "kind": "Role", "rules": [{"apiGroups": [""], "resources": [resource], "verbs": verbs}]},
        {
            **head,
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "robot"},
            "subjects": [{"kind": "ServiceAccount", "name": "robot"}],
        },
    )

    async def in_force():
        spec = {
            "user": f"system:serviceaccount:{cluster.namespace}:robot",
            "resourceAttributes": {"namespace": cluster.namespace, "resource": resource, "verb": verbs[-1]},
        }
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        return (await cluster.client.create(review))["status"]["allowed"]

    await cluster.eventually(in_force)


@asynccontextmanager
async def in_background(manager):
    """Unlike `async with manager`, it does not wait for the start, nor raise what the run raised."""
    run = asyncio.create_task(manager.run())
    try:
        yield run
    finally:
        manager.stop()
        await asyncio.gather(run, return_exceptions=True)


async def fetch(manager, path):
    async with aiohttp.ClientSession() as session, session.get(manager.url + path) as response:
        return response.status, await response.text()


async def probe_says(cluster, manager, path, status, text=""):
    async def says():
        code, body = await fetch(manager, path) if manager.url else (0, "")
        return code == status and text in body and body

    return await cluster.eventually(says)


async def scrape(manager):
    _, text = await fetch(manager, "/metrics")
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def metric(manager, name, /, **labels):
    samples = (sample for family in manager.registry.collect() for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def results(manager, result):
    return metric(manager, "controller_runtime_reconcile_total", result=result)
