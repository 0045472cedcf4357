"""What a user does with a group snapshot. The local driver takes no groups, so a scripted sidecar does."""

from contextlib import asynccontextmanager

from snapctl_controllers.api import VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import bound_name
from tests.chaos import checks
from tests.chaos.world import Violation
from tests.support.groups import Groups
from tests.support.storage import Storage

CONTROLLERS = ("snapshot", "content", "group")


class GroupedClaims:
    def __init__(self, world, names):
        self._world, self._names, self._groups = world, names, Groups(Storage(world.cluster))

    @asynccontextmanager
    async def open(self):
        groups = self._groups
        await groups.install()
        await groups.add_class()
        await groups.add_claims(self._names)
        async with groups.running_sidecar():
            yield self

    async def take(self, name):
        await self.check(await self.make(name))

    async def make(self, name):
        world = self._world
        await self._groups.add_group(name)
        return await world.cluster.wait_for(VolumeGroupSnapshot, name, lambda it: it.ready, timeout=world.patience)

    async def check(self, group):
        """A ready group was cut once, each claim has one ready member with its own data, and no claim is held."""
        world, groups, name, uid = self._world, self._groups, group.metadata.name, group.metadata.uid
        handles = {}
        for claim, member in (await groups.members(group)).items():
            content = await world.client.find(VolumeSnapshotContent, bound_name(member)) if member.ready else None
            handles[claim] = content and content.status and content.status.snapshot_handle
        if handles != {claim: f"{claim}@{uid}" for claim in self._names}:
            raise Violation(f"group {name} is ready, but its members are {handles}")
        if len(await groups.left()) != 2 + 2 * len(self._names):
            raise Violation(f"group {name} has more than its content and its members: {await groups.left()}")
        await checks.in_the_end(world, self._claim_problems)
        if (cuts := groups.sidecar.cuts.count(uid)) != 1:
            raise Violation(f"group {name} was cut {cuts} times")

    async def delete(self, name):
        await self._world.delete(VolumeGroupSnapshot, name)

    async def nothing_is_left(self):
        async def problems():
            left = [*await self._groups.left(), *self._groups.sidecar.stored]
            return [f"{each} is leaked" for each in left] + await self._claim_problems()

        await checks.in_the_end(self._world, problems)
        if len(cuts := self._groups.sidecar.cuts) != len(set(cuts)):
            raise Violation(f"a group was cut twice: {cuts}")

    async def _claim_problems(self):
        return [
            f"{mark} is stuck on Claim {claim.metadata.name}"
            for claim in await self._world.list(Claim)
            for mark in (*claim.metadata.finalizers, *claim.metadata.annotations)
            if mark != "kubernetes.io/pvc-protection" and not mark.startswith("pv.kubernetes.io/")
        ]
