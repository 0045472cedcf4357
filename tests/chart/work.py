"""Schedules and snapshots in the states that the metrics and alerts tell apart."""

from datetime import timedelta

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import BACKUP_UID
from tests.snapctl_controllers.backup.support import manifest
from tests.support.schedules import HOURLY, STORK, Schedules, past_run


async def healthy_schedule(storage):
    """It comes first: the others use its class, claim and policy."""
    schedules = Schedules(storage)
    await storage.add_class(default=True)
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    await schedules.add("well")
    await storage.make_ready(await storage.content_of((await schedules.pending("well")).metadata.name))
    await schedules.until(lambda each: each.status.last_success_time, "well")


async def schedule_that_lost_a_claim(storage):
    schedules = Schedules(storage)
    await storage.add_claim("earlier")
    await schedules.add("moved", suspend=True)
    moved = await schedules.get("moved")
    for hours, claim in ((2, "earlier"), (1, "data")):
        run = past_run(moved, moved.metadata.creation_timestamp - timedelta(hours=hours), claim)
        await storage.make_ready(await storage.content_of((await storage.client.create(run)).metadata.name))
    await storage.change(moved, {"metadata": {"labels": {"wake": "up"}}})


async def overdue_schedule(storage):
    await Schedules(storage).add("late", template={"persistentVolumeClaimName": "absent"}, timeout="1s")


async def failing_snapshot(storage):
    await storage.add_snapshot("stuck", claim="absent")
    await storage.failing("absent", "stuck")


async def backup_whose_copy_fails(storage):
    client, namespace = storage.client, storage.cluster.namespace
    await client.create(manifest(STORK, "BackupLocation", "store", location={"type": "filesystem", "path": "store"}))
    claim = {"kind": "PersistentVolumeClaim", "namespace": namespace, "name": "data"}
    spec = {"backupLocation": "store", "backupType": "Generic", "namespaces": [namespace], "includeResources": [claim]}
    await client.create(manifest(STORK, "ApplicationBackup", "copy", spec=spec))
    (snapshot,) = await storage.cluster.eventually(lambda: client.list(VolumeSnapshot, namespace, labels=BACKUP_UID))
    await storage.make_ready(await storage.content_of(snapshot.metadata.name))
