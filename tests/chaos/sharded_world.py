"""Three replicas of the sharded operator, the faults that suit them, and the invariants of shards."""

import asyncio
import itertools
import json
import signal
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

from snapctl import ObjectMeta
from snapctl.runtime.shard_informer import shard_of
from tests.chaos.checks import in_the_end, left_at
from tests.chaos.faults import Faults
from tests.chaos.replicas import Replica
from tests.chaos.sharded_operator import LABEL, Child
from tests.chaos.world import insisting
from tests.snapctl.support import FINALIZER, note

SHARDS = 6


class ShardedWorld:
    """`namespaces[i]` is in shard i, and has one note."""

    def __init__(self, cluster, launcher, folder, settings):
        self.cluster, self.client, self.folder, self.settings = cluster, cluster.client, folder, settings
        self.namespaces, self.replicas, self.patience, self.want = [], [], 120, 0
        self.pauses = defaultdict(list)
        self._launcher = launcher

    @asynccontextmanager
    async def open(self, breakage=None):
        for shard in range(SHARDS):
            names = (f"{self.cluster.namespace}-{number}" for number in itertools.count())
            self.namespaces.append(next(each for each in names if shard_of(each, SHARDS) == shard))
        for name, neighbour in zip(self.namespaces, [*self.namespaces[1:], self.namespaces[0]], strict=True):
            await self.client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            await self.client.create(Child(metadata=ObjectMeta(name="tick", namespace=name)))
            metadata = {"namespace": name, "labels": {LABEL: ""}, "finalizers": [FINALIZER]}
            await self.client.create(note("note", {"want": "0", "neighbour": neighbour}, **metadata))
        election = ["--leader-election", f"--leader-election-namespace={self.cluster.namespace}", f"--shards={SHARDS}"]
        flags, keepers = ["tests.chaos.sharded_operator:controller", *election, *self.settings.flags], []
        try:
            for name in ("replica-a", "replica-b", "replica-c"):
                relay = await self.cluster.relay()
                self.replicas.append(replica := Replica(name, self._launcher, relay, self.folder, flags, breakage))
                keepers.append(asyncio.create_task(replica.keep_running()))
            await self.is_served()
            yield self
        finally:
            for keeper in keepers:
                keeper.cancel()
            for replica in self.replicas:
                await replica.kill()
                print(f"The log of {replica.name} is {replica.log}")
            for name in self.namespaces:  # or the next test's replicas would serve them
                await self.client.patch(note("note", namespace=name), {"metadata": {"labels": None}})

    async def want_more(self):
        self.want += 1
        for name in self.namespaces:
            await insisting(self.client.patch, note("note", namespace=name), {"data": {"want": str(self.want)}})

    async def is_served(self):
        """Wait until each replica has just its share, and each note has the child that it wants."""

        async def problems():
            since = time.monotonic() - 1
            recent = [
                {it["namespace"] for it in self.said(each, "start") if it["at"] > since} for each in self.replicas
            ]
            even = [len(each) for each in recent] == [SHARDS // 3] * 3 and set().union(*recent) == set(self.namespaces)
            children = await self._children()
            missing = [f"{name} has no child" for name in self.namespaces if not children[name, str(self.want)]]
            return missing + ([] if even else [f"the replicas serve {recent}"])

        await in_the_end(self, problems)

    def said(self, replica, *what):
        lines = replica.log.read_text().split("\n")[:-1] if replica.log.exists() else []
        return [it for it in (json.loads(line[1:]) for line in lines if line.startswith("@")) if it["what"] in what]

    async def problems(self):
        found = [f"{key} has {count} children" for key, count in (await self._children()).items() if count > 1]
        for replica in self.replicas:
            wrong = self.said(replica, "looked absent", "looked deleted")
            found += [f"to {replica.name}, the note in {it['namespace']} {it['what']}" for it in wrong]
            written = {it.resource for it in replica.relay.requests if it.is_write} - {"leases", "secrets"}
            found += [f"{replica.name} wrote {resource}, which its passes do not" for resource in written]
        for shard, namespace in enumerate(self.namespaces):
            found += self._overlaps(namespace)
            for replica in self.replicas:
                found += self._work_without_lease(replica, shard)
        return found

    async def _children(self):
        children = await insisting(self.client.list, Child, labels=LABEL)
        return Counter((it.metadata.namespace, it.metadata.labels["want"]) for it in children)

    def _writes(self, replica, namespace):
        return [left_at(it) for it in replica.relay.requests if it.is_write and f"/{namespace}/" in it.path]

    def _work_without_lease(self, replica, shard):
        of_lease = (it for it in replica.relay.requests if it.is_write and f'-shard-{shard}"'.encode() in it.body)
        renewals, namespace = [0, *sorted(map(left_at, of_lease))], self.namespaces[shard]
        starts = [it["at"] for it in self.said(replica, "start") if it["namespace"] == namespace]
        return [
            f"{replica.name} worked in shard {shard} without its Lease, {age:.1f} s after it last wrote that"
            for at in (*starts, *self._writes(replica, namespace))
            if (age := at - renewals[bisect_right(renewals, at) - 1]) > self.settings.lease_duration
        ]

    def _overlaps(self, namespace):
        """A pass that was killed, or paused until it was cancelled, lasts until its last write."""
        passes = []
        for replica in self.replicas:
            steps = [
                (it["at"], it["what"]) for it in self.said(replica, "start", "end") if it["namespace"] == namespace
            ]
            for at, what in sorted([*steps, *((at, "write") for at in self._writes(replica, namespace))]):
                if what == "start":
                    passes.append([at, at, replica.name])
                elif what == "write" or not any(passes[-1][0] < woken < at for woken in self.pauses[replica.name]):
                    passes[-1][1] = at
        pairs = itertools.pairwise(sorted(passes))
        return [f"passes in {namespace} overlap: {first} and {then}" for first, then in pairs if then[0] < first[1]]


class ShardFaults(Faults):
    watched = ("configmaps", "secrets")

    def __init__(self, world, seed):
        super().__init__(world, seed, world.settings.lease_duration)
        self.servers = [self.restart_api_server]
        self.processes = [self.kill, self.stop, self.pause, self.cut_off]

    async def kill(self, chance):
        await chance.choice(self._world.replicas).kill()

    async def stop(self, chance):
        await self._stop(chance.choice(self._world.replicas))

    async def pause(self, chance):
        replica = chance.choice(self._world.replicas)
        replica.signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(self._lease_duration + 2)
        finally:
            self._world.pauses[replica.name].append(time.monotonic())
            replica.signal(signal.SIGCONT)

    async def cut_off(self, chance):
        relay, until = chance.choice(self._relays), time.monotonic() + self._lease_duration + 2
        while time.monotonic() < until:  # the other lane heals every relay now and then
            relay.cut(stay_down=True)
            await asyncio.sleep(0.1)
        relay.heal()

    async def kill_at(self, step):
        """A replica that stops and comes back makes the others take its shards and give them up again."""
        (order := self._world.folder / f"die-{step}").touch()
        for replica in itertools.cycle(self._world.replicas):
            await self._stop(replica)
            await self._world.want_more()
            await self._world.is_served()
            if not order.exists():
                return

    async def _stop(self, replica):
        replica.signal(signal.SIGTERM)
        await replica.exit()
