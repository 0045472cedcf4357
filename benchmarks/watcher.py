"""One contender in a process of its own: it syncs the claims, then follows changes, and prints its costs.

Imports come before the baseline. Each contender keeps every object, and all async ones get uvloop.
"""

import asyncio
import json
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any

import uvloop

from benchmarks.claims import NAMESPACE
from benchmarks.usage import memory_mib


class Meter:
    def __init__(self, objects: int, events: int) -> None:
        self.objects, self._events, self._seen = objects, events, 0
        self.is_synced = False

    def begin(self) -> None:
        self._memory, self._cpu = memory_mib(), time.process_time()

    def synced(self, count: int) -> None:
        assert count == self.objects, count
        cpu = time.process_time() - self._cpu
        print(json.dumps({"sync, CPU s": cpu, "growth, MiB": memory_mib() - self._memory}), flush=True)
        self.is_synced = True

    def event(self, *_: object) -> None:
        self._seen += 1
        if self._seen == 1:  # the cost of setting the watch up is no event's
            self._cpu = time.process_time()
        elif self._seen == self._events:
            cost = (time.process_time() - self._cpu) / (self._events - 1) * 1e6
            print(json.dumps({"event, µs": cost}), flush=True)
            os._exit(0)


async def _snapctl(meter: Meter) -> None:
    from informers import SharedInformerFactory
    from snapctl import connect
    from snapctl_controllers.api.storage import Claim

    meter.begin()
    async with connect() as client:
        factory = SharedInformerFactory(client, namespace=NAMESPACE)
        claims = factory.informer(Claim)
        subscription = claims.add_event_handler(on_add=lambda _: None, on_update=meter.event)
        async with factory:
            while not subscription.has_synced:
                await asyncio.sleep(0)
            meter.synced(len(claims.lister))
            await asyncio.Future()


async def _lightkube(meter: Meter) -> None:
    from lightkube import AsyncClient
    from lightkube.resources.core_v1 import PersistentVolumeClaim

    meter.begin()
    client: Any = AsyncClient()
    listing = client.list(PersistentVolumeClaim, namespace=NAMESPACE, chunk_size=500)
    store = {claim.metadata.name: claim async for claim in listing}
    meter.synced(len(store))
    async for _, claim in client.watch(
        PersistentVolumeClaim, namespace=NAMESPACE, resource_version=listing.resourceVersion
    ):
        store[claim.metadata.name] = claim
        meter.event()


async def _kubernetes_asyncio(meter: Meter) -> None:
    from kubernetes_asyncio import client, config, watch

    meter.begin()
    await config.load_kube_config()
    list_claims: Any = client.CoreV1Api().list_namespaced_persistent_volume_claim
    store, token = {}, None
    while token != "":
        page = await list_claims(NAMESPACE, limit=500, **({"_continue": token} if token else {}))
        store.update({claim.metadata.name: claim for claim in page.items})
        token = page.metadata._continue or ""
    meter.synced(len(store))
    async for event in watch.Watch().stream(list_claims, NAMESPACE, resource_version=page.metadata.resource_version):
        store[event["object"].metadata.name] = event["object"]
        meter.event()


async def _kubernetes_informer(meter: Meter) -> None:
    from kubernetes import client, config, informer

    package: Any = informer
    api, synced, added = client.CoreV1Api, threading.Event(), 0

    def on_add(_: object) -> None:
        nonlocal added
        added += 1
        if added == meter.objects:
            synced.set()

    meter.begin()
    config.load_kube_config()
    claims = package.SharedInformer(api().list_namespaced_persistent_volume_claim, namespace=NAMESPACE)
    claims.add_event_handler(package.ADDED, on_add)
    claims.add_event_handler(package.MODIFIED, meter.event)
    claims.start()
    await asyncio.to_thread(synced.wait)
    meter.synced(len(claims.cache.list()))
    await asyncio.Future()


async def _kopf(meter: Meter) -> None:
    import kopf

    # A dict, since with a kopf index the first sync of 10,000 objects does not end within minutes.
    store = {}

    @kopf.on.event("persistentvolumeclaims")
    async def on_event(name: str | None, body: Any, **_: Any) -> None:
        store[name] = body
        if meter.is_synced:
            meter.event()
        elif len(store) == meter.objects:
            meter.synced(len(store))

    @kopf.on.login()
    def login(**arguments: Any) -> Any:
        return kopf.login_with_kubeconfig(**arguments)

    meter.begin()
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    await kopf.operator(namespaces=[NAMESPACE], standalone=True, settings=settings)


CONTENDERS: dict[str, Callable[[Meter], Awaitable[None]]] = {
    "snapctl": _snapctl,
    "lightkube": _lightkube,
    "kubernetes.informer": _kubernetes_informer,
    "kubernetes_asyncio": _kubernetes_asyncio,
    "kopf": _kopf,
}

if __name__ == "__main__":
    uvloop.run(CONTENDERS[sys.argv[1]](Meter(int(sys.argv[2]), int(sys.argv[3]))))  # type: ignore[arg-type]
