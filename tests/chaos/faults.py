"""The faults. Each lasts until it has been felt, so none is injected in vain."""

import asyncio
import itertools
import random
import signal
import time
from collections import Counter
from contextlib import suppress

from snapctl import untyped
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass
from snapctl_controllers.api.schedules import NamespacedSchedulePolicy
from tests.chaos import checks
from tests.chaos.world import insisting

CRD = untyped(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", plural="customresourcedefinitions", namespaced=False
)


def _is_work(request):
    return request.verb != "watch" and request.resource not in ("leases", "events")


def _is_change(request):
    return _is_work(request) and request.is_write


class Faults:
    """Those of the network run in one lane and the others in a second, so that they overlap."""

    watched = ("volumesnapshots", "volumesnapshotcontents", "persistentvolumeclaims")

    def __init__(self, world, seed, lease_duration):
        self._world, self._seed, self._lease_duration = world, seed, lease_duration
        self.felt = Counter()
        self.network = [
            self.delay,
            self.cut,
            self.silence,
            self.answer_429,
            self.answer_500,
            self.drop_replies,
            self.expire,
        ]
        self.servers = [self.restart_api_server, self.remove_crd]
        self.processes = [self.kill_leader, self.kill_driver, self.pause_leader, self.pause_driver]

    async def round(self, faults, name, more=lambda: True):
        chance = random.Random(f"{self._seed}/{name}")
        for fault in chance.sample(faults, len(faults)):
            if more():
                print(f"{time.strftime('%H:%M:%S')} {fault.__name__}")
                if await fault(random.Random(chance.random())) is not False:
                    self.felt[fault.__name__] += 1
                await asyncio.sleep(chance.uniform(0.3, 1.5))

    @property
    def _relays(self):
        return [replica.relay for replica in self._world.replicas]

    @property
    def _driver(self):
        return next(replica for replica in self._world.replicas if replica.name == "driver")

    async def _hit(self, inject, matches, times):
        """Until `times` requests were hit, or for a few seconds if little is being sent."""
        hits = []

        def when(request):
            if hit := len(hits) < times and matches(request):
                hits.append(request)
            return hit

        for relay in self._relays:
            inject(relay, when)
        with suppress(TimeoutError):
            async with asyncio.timeout(4):
                while len(hits) < times:
                    await asyncio.sleep(0.05)
        for relay in self._relays:
            relay.heal()
        return bool(hits)

    async def delay(self, chance):
        lagging = chance.choice(self.watched)
        seconds = chance.uniform(0.3, 1.5)
        return await self._hit(
            lambda relay, when: relay.delay(seconds, when=when), lambda it: _is_work(it) or it.resource == lagging, 20
        )

    async def cut(self, chance):
        for relay in self._relays:
            relay.cut()

    async def silence(self, chance):
        chance.choice(self._relays).silence()

    async def answer_429(self, chance):
        return await self._hit(lambda relay, when: relay.fail(429, when=when), _is_work, chance.randint(4, 10))

    async def answer_500(self, chance):
        return await self._hit(lambda relay, when: relay.fail(500, when=when), _is_work, chance.randint(4, 10))

    async def drop_replies(self, chance):
        return await self._hit(lambda relay, when: relay.drop_reply(when=when), _is_change, chance.randint(6, 14))

    async def expire(self, chance):
        """A watch loses the events of a second, and is told that they are history."""
        resource = chance.choice(self.watched)

        def is_watch(request):
            return (request.verb, request.resource) == ("watch", resource)

        def inject(relay, when):
            relay.heal()
            relay.fail(410, when=when, times=1)
            relay.cut()

        for relay in self._relays:
            relay.delay(60, when=is_watch)
        await asyncio.sleep(1)
        return await self._hit(inject, is_watch, len(self._relays))

    async def restart_api_server(self, chance):
        """It comes back without its watch history."""
        plane = self._world.cluster.control_plane
        await asyncio.to_thread(plane.restart_api_server)
        await asyncio.to_thread(plane.restart_controller_manager)  # or its own backoff would set the pace

    async def remove_crd(self, chance):
        """The loss of classes and policies orders no deletion, so none may follow."""
        world, names = (
            self._world,
            ("volumesnapshotclasses.snapshot.storage.k8s.io", "namespacedschedulepolicies.stork.libopenstorage.org"),
        )
        saved = [await insisting(world.client.get, CRD, name) for name in names]
        for definition in saved:
            await insisting(world.client.delete, definition)
        for name in names:
            await world.cluster.wait_gone(CRD, name, timeout=world.patience)
        await asyncio.sleep(chance.uniform(0.5, 1.5))
        await world.cluster.install(VolumeSnapshotClass, NamespacedSchedulePolicy)
        await world.add_classes_and_policy()

    async def kill_leader(self, chance):
        await (await self._world.leader()).kill()

    async def kill_driver(self, chance):
        await self._driver.kill()

    async def pause_leader(self, chance):
        async def order_a_snapshot():
            await self._world.add_snapshot(name, "no-such-claim")

        name = f"pause-{self.felt['pause_leader']}"
        await checks.paused_leader_starts_no_write(self._world, self._lease_duration, order_a_snapshot)
        await self._world.delete(VolumeSnapshot, name)

    async def pause_driver(self, chance):
        self._driver.signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(chance.uniform(1, 2))
        finally:
            self._driver.signal(signal.SIGCONT)


async def storm(faults, duration, calm):
    """The signals end early, so that the last processes live through enough for a leak to show."""
    began, stirred = time.monotonic(), asyncio.Event()

    def before(share):
        return time.monotonic() < began + duration * share

    async def processes_and_servers():
        await faults.round(faults.processes + faults.servers, "first")
        for number in itertools.takewhile(lambda _: before(0.6), itertools.count()):
            await faults.round(faults.processes + faults.servers, f"processes {number}", lambda: before(0.6))
        stirred.set()

    async def network():
        def more():
            return before(1) or not stirred.is_set() or any(not faults.felt[each.__name__] for each in faults.network)

        for number in itertools.takewhile(lambda _: more(), itertools.count()):
            await faults.round(faults.network, f"network {number}", more)

    async with asyncio.TaskGroup() as lanes:
        lanes.create_task(processes_and_servers())
        lanes.create_task(network())
    calm.set()
