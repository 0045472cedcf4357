"""Sharded replicas in one process, with a log of their passes."""

import asyncio
import itertools
import time
from collections import defaultdict
from contextlib import asynccontextmanager

from snapctl import Controller, Key, LeaderElection, untyped
from snapctl.runtime.shard_informer import shard_of
from tests.snapctl.support import Note, metric, note

LEASE = untyped("coordination.k8s.io/v1", "Lease")
SHORT = {"lease_duration": 4, "renew_deadline": 3, "retry_period": 0.3}
# Longer than any wait in a test, so that no takeover can be owed to an expiry.
LONG = {"lease_duration": 300, "renew_deadline": 200, "retry_period": 1}


class Replicas:
    """After `add_notes`, `namespaces[i]` is in shard i, and has one note."""

    def __init__(self, cluster):
        self.cluster, self.client = cluster, cluster.client
        self.labels = {"test": cluster.namespace}
        self.namespaces = []
        self.log = []  # [replica, key, start, end]

    async def add_notes(self, shards=4):
        for shard in range(shards):
            names = (f"{self.cluster.namespace}-{number}" for number in itertools.count())
            name = next(each for each in names if shard_of(each, shards) == shard)
            await self.client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            await self.client.create(note("note", namespace=name, labels=self.labels))
            self.namespaces.append(name)

    async def touch(self, namespace):
        await self.client.patch(note("note", namespace=namespace), {"data": {"at": repr(time.monotonic())}})

    def controller(self, replica, work=None, **options):
        async def reconcile(obj, ctx):
            self.log.append(entry := [replica, Key.of(obj), time.monotonic(), float("inf")])
            try:
                if work:
                    await work(obj, ctx)
            finally:
                entry[3] = time.monotonic()

        return Controller(Note, reconcile, **{"labels": self.labels, "sharded": "namespace", **options})

    def running(self, *controllers, shards=4, times=LONG, name="lock", election=None, **options):
        election = LeaderElection(name, namespace=self.cluster.namespace, shards=shards, **times, **(election or {}))
        return self.cluster.running(*controllers, **{"namespaces": [], "election": election, **options})

    @asynccontextmanager
    async def busy(self, replica, **options):
        """A replica whose passes take a while and follow each other closely, so that any overlap shows."""

        async def work(obj, ctx):
            await asyncio.sleep(0.1)
            ctx.requeue_after(0.01)

        async with self.running(self.controller(replica, work), **options) as manager:
            yield manager

    async def serve(self, *wanted):
        """Wait until these (manager, count) pairs hold."""
        await self.cluster.eventually(lambda: all(len(held(each)) == count for each, count in wanted))

    async def each_key_has_a_pass_by(self, *replicas):
        since = time.monotonic()

        def served():
            return {key.namespace for who, key, start, _ in self.log if who in replicas and start > since}

        await self.cluster.eventually(lambda: served() == set(self.namespaces))

    def passes_by(self, replica):
        return [key for who, key, _, _ in self.log if who == replica]

    def overlaps(self):
        by_key = defaultdict(list)
        for entry in self.log:
            by_key[entry[1]].append(entry)
        return [pair for each in by_key.values() for pair in itertools.pairwise(each) if pair[1][2] < pair[0][3]]

    async def lease(self, name):
        return (await self.client.get(LEASE, f"lock-{name}"))["spec"]


def held(manager):
    samples = (sample for family in manager.registry.collect() for sample in family.samples)
    return {int(each.labels["shard"]) for each in samples if each.name == "snapctl_shard_held" and each.value}


def cached(manager, resource="configmaps"):
    return metric(manager, "informer_store_objects", resource=resource)
