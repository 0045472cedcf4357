"""A third party's driver: slow to become ready, reachable from any node, and in need of a Secret."""

from dataclasses import replace

import pytest

from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.drivers import Driver, DriverError, DriverPlugin, Snapshot


@pytest.fixture
async def array(storage, cluster):
    class Array(Driver):
        name = storage.driver
        needs_secrets = True
        snapshots, calls = {}, []
        failure = None

        @staticmethod
        def volume_handle(volume):
            return None

        async def create_snapshot(self, name, volume_handle, parameters, secrets):
            self.calls.append((volume_handle, parameters, secrets))
            if self.failure:
                raise self.failure
            self.snapshots[name] = Snapshot(handle=name, created_ns=10**18, ready=False)
            return self.snapshots[name]

        async def find_snapshot(self, name, secrets):
            return self.snapshots.get(name)

        async def describe_snapshot(self, handle, secrets):
            return self.snapshots[handle]

        async def delete_snapshot(self, handle, secrets):
            del self.snapshots[handle]

        async def create_volume(self, name, size, parameters, snapshot_handle):
            raise DriverError("this array makes no volumes")

        async def delete_volume(self, name):
            raise DriverError("this array makes no volumes")

    secret = "csi.storage.k8s.io/snapshotter-secret-"
    await cluster.install(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"pin": "42"}}
    )
    await storage.add_class(
        parameters={"tier": "cold", f"{secret}name": "key", f"{secret}namespace": cluster.namespace}
    )
    await storage.add_claim()
    async with storage.running(), cluster.running(*DriverPlugin(Array).controllers()):
        yield Array


async def test_a_snapshot_is_cut_once_and_polled_until_ready(array, storage, cluster):
    snapshot = await storage.add_snapshot()
    assert not (await cluster.wait_for(VolumeSnapshot, "snap", lambda s: s.status.creation_time)).ready
    await storage.claim_protected(True)
    name = f"snapshot-{snapshot.metadata.uid}"
    array.snapshots[name] = replace(array.snapshots[name], ready=True, size=2048)
    assert (await storage.ready()).status.restore_size == "2Ki"
    assert array.calls == [("data", {"tier": "cold"}, {"pin": b"42"})]
    await cluster.client.delete(snapshot)
    await cluster.wait_gone(VolumeSnapshot, "snap")
    assert array.snapshots == {}


async def test_an_unforeseen_failure_keeps_the_mark_and_its_text_out_of_the_status(array, storage, cluster):
    array.failure = TimeoutError("pin=42")
    await storage.add_snapshot()
    failed = await storage.failing("the driver raised TimeoutError")
    assert "42" not in failed.status.error.message
    assert keys.BEING_CREATED in (await storage.content_of()).metadata.annotations
    array.failure = None
    await cluster.wait_for(VolumeSnapshot, "snap", lambda s: s.status.creation_time and not s.status.error)
    await storage.content_of("snap", lambda content: keys.BEING_CREATED not in content.metadata.annotations)
