"""Each alert fires in a real Prometheus when its trouble befalls a real controller."""

import re

import pytest
import yaml

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import VERIFY
from tests.chart import work
from tests.chart.prometheus import scraping
from tests.chart.release import CHART, DEPLOYMENT, running
from tests.support.storage import Storage

ALERTS = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
PATIENCE = 90
ON = {"enabled": True}


async def stuck_snapshot(storage, relay, controller):
    await work.failing_snapshot(storage)
    return r"A VolumeSnapshot is still failing after \d"


async def overdue_schedule(storage, relay, controller):
    await work.overdue_schedule(storage)
    return f"VolumeSnapshotSchedule {storage.cluster.namespace}/late has"


async def dropped_claim(storage, relay, controller):
    await work.schedule_that_lost_a_claim(storage)
    return f"VolumeSnapshotSchedule {storage.cluster.namespace}/moved,"


async def failed_copy(storage, relay, controller):
    await work.backup_whose_copy_fails(storage)
    return "A Backup of volume data has failed"


async def damaged_backup(storage, relay, controller):
    next(controller.backups.rglob("resources.json")).write_text("[]")
    backup = await storage.client.get(ApplicationBackup, "copy")
    await storage.client.patch(backup, {"metadata": {"annotations": {VERIFY: "100%"}}})
    return f"backup {storage.cluster.namespace}/copy has ended as Damaged"


async def failing_prune(storage, relay, controller):
    await storage.client.delete(await storage.client.get(ApplicationBackup, "copy"))
    return f"BackupLocation {storage.cluster.namespace}/store"


async def slow_server(storage, relay, controller):
    relay.delay(11, when=lambda request: (request.verb, request.resource) == ("create", "volumesnapshotclasses"))
    await storage.add_storage_class("slow", provisioner="local.snapctl.io")
    return r"of the class-sync controller take 1\d"


async def burst_of_snapshots(storage, relay, controller):
    relay.delay(20, when=lambda request: request.is_write and request.name.startswith("burst-"))
    for number in range(130):
        await storage.add_snapshot(f"burst-{number}", claim="absent")
    return r"^1\d\d keys are waiting for the snapshot controller"


async def broken_watch(storage, relay, controller):
    relay.fail(500, when=lambda request: request.resource == "csidrivers")
    return rf"{controller.address} has heard nothing of csidrivers for \d"


async def stopped_leader(storage, relay, controller):
    controller.process.terminate()
    return "No replica of snapctl holds the Lease"


# In the order in which they happen. Each returns a pattern for the alert's summary.
TROUBLES = {
    "SnapshotStuck": stuck_snapshot,
    "ScheduleOverdue": overdue_schedule,
    "ClaimsDropped": dropped_claim,
    "TransferFailed": failed_copy,
    "BackupNotVerified": damaged_backup,
    "PruneFailing": failing_prune,
    "SlowPasses": slow_server,
    "QueueBackingUp": burst_of_snapshots,
    "StaleWatch": broken_watch,
    "NoLeader": stopped_leader,
}


def test_each_alert_has_a_trouble_that_fires_it():
    assert TROUBLES.keys() == ALERTS.keys()


@pytest.mark.slow
async def test_each_alert_is_silent_until_its_trouble(own_cluster, helm, tmp_path):
    cluster, storage, relay = own_cluster, Storage(own_cluster), await own_cluster.relay()
    # The default thresholds, but for the hour that a snapshot may take.
    alerts = {name: {"for": "0s"} for name in ALERTS}
    alerts["SnapshotStuck"]["threshold"] = 1
    (backups := tmp_path / "backups").mkdir()
    # Movers cannot mount that volume, so each of them fails.
    values = {"controllers": {"backup": True}, "backup": {"root": str(backups), "volume": {"emptyDir": {}}}}
    manifests = helm.render(monitoring={"serviceMonitor": ON, "prometheusRule": ON, "alerts": alerts}, **values)
    monitor, rule = manifests["ServiceMonitor"]["snapctl"], manifests["PrometheusRule"]["snapctl"]
    await helm.run("install", "snapctl", CHART, values=values)

    async with (
        running(cluster, await cluster.client.get(DEPLOYMENT, "snapctl"), via=relay) as controller,
        scraping(controller.address, monitor, rule, tmp_path) as prometheus,
    ):

        async def all_is_well():
            return (
                await prometheus.query("snapctl_schedule_last_success_timestamp_seconds")
                and not await prometheus.firing()
            )

        async def fires(name, pattern):
            async def as_described():
                summaries = (await prometheus.firing()).get(f"Snapctl{name}", ())
                return any(re.search(pattern, each) for each in summaries)

            try:
                await cluster.eventually(as_described, timeout=PATIENCE)
            except AssertionError:
                pytest.fail(f"Snapctl{name} did not fire with {pattern!r}; these did: {await prometheus.firing()}")

        controller.backups = backups
        await work.healthy_schedule(storage)
        await cluster.eventually(all_is_well, timeout=PATIENCE)
        for name, trouble in TROUBLES.items():
            assert f"Snapctl{name}" not in await prometheus.firing()
            await fires(name, await trouble(storage, relay, controller))
            relay.heal()
