"""A Warning about a state comes back after the server has expired it, however seldom the work is retried."""

from snapctl_controllers.drivers import DriverError
from snapctl_controllers.drivers.local.driver import LocalDriver


async def test_warnings_last_as_long_as_their_states(nodes, storage, cluster, outside, monkeypatch):
    async def refuse(self, name):
        raise DriverError("the disk is read-only")

    monkeypatch.setattr(LocalDriver, "delete_volume", refuse)
    await nodes.add_host_path(outside)
    async with nodes.running(retry_start=86400, retry_max=86400, resync=0):
        released = await nodes.add_claim("released")
        volume = await nodes.volume("released")
        await cluster.client.delete(released)
        await storage.add_snapshot(of_class=None)
        states = [
            (volume, "VolumeFailedDelete"),
            (await storage.content_of(), None),  # the first failure has another reason than later ones
            (await storage.add_snapshot("blocked", claim="missing"), "SnapshotContentCreationFailed"),
            (await nodes.add_claim("block", volumeMode="Block"), "ProvisioningFailed"),
        ]
        for _ in range(2):
            await storage.settle()
            for obj, reason in states:
                await storage.event(obj, reason)
                for event in await cluster.events(obj):
                    await cluster.client.delete(event)
            cluster.clock.advance(30 * 60)
