"""Schedules keep every slot, and repeat none, while the leader is killed and the release is upgraded."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from images import NAME
from images.buildah import full_name
from snapctl import ObjectMeta, untyped
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import StorageClass
from tests.chart.release import released_chart
from tests.e2e import chart
from tests.snapctl_controllers.backup.support import DRIVER, manifest
from tests.support.schedules import STORK
from tests.support.storage import SIZE

POD, LEASE = untyped("v1", "Pod"), untyped("coordination.k8s.io/v1", "Lease")
MINUTE = timedelta(minutes=1)
SCHEDULES = 12  # one slot every 5 s, so that some fall into the 10 s or more until a dead leader's Lease expires


async def lease_of(cluster):
    return await cluster.wait_for(LEASE, "snapshot-controller-leader", namespace=chart.NAMESPACE, timeout=60)


async def leader(cluster):
    lease = await lease_of(cluster)
    pods = await cluster.client.list(POD, chart.NAMESPACE, labels=chart.CONTROLLERS)
    holder = lease["spec"].get("holderIdentity") or ""
    return next((pod for pod in pods if holder.startswith(pod["metadata"]["name"])), None)


async def add_schedules(cluster):
    await cluster.client.create(StorageClass(metadata=ObjectMeta(name=chart.STORAGE_CLASS), provisioner=DRIVER))
    policy = {"interval": {"intervalMinutes": 1, "retain": 100}}
    await cluster.client.create(manifest(STORK, "SchedulePolicy", "each-minute", policy=policy))
    for number in range(SCHEDULES):
        name, claim = f"data-{number}", SIZE | {"storageClassName": chart.STORAGE_CLASS}
        await cluster.client.create(manifest("v1", "PersistentVolumeClaim", name, cluster.namespace, spec=claim))
    for number in range(SCHEDULES):
        await asyncio.sleep(60 / SCHEDULES)
        template = {"spec": {"persistentVolumeClaimName": f"data-{number}"}}
        spec = {"schedulePolicyName": "each-minute", "template": template}
        await cluster.client.create(
            manifest(STORK, "VolumeSnapshotSchedule", f"s{number}", cluster.namespace, spec=spec)
        )


async def kill_leader(cluster, node):
    """Kill its pod so that it cannot release its Lease. Return from when until when nobody led."""
    pod = await cluster.eventually(lambda: leader(cluster))
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    # Stopped, it cannot answer SIGTERM. If we killed it, the kubelet might start it again before its pod is deleted.
    await asyncio.to_thread(node.ctr, "tasks", "kill", "--signal=STOP", container)
    stopped = datetime.now(UTC)
    delete = ["delete", "pod", pod["metadata"]["name"], f"--namespace={chart.NAMESPACE}", "--grace-period=1"]
    await asyncio.to_thread(node.kubectl, *delete)

    async def another_leads():
        return (found := await leader(cluster)) and found["metadata"]["uid"] != pod["metadata"]["uid"]

    await cluster.eventually(another_leads, timeout=60)
    return stopped, datetime.fromisoformat((await lease_of(cluster))["spec"]["acquireTime"])


async def test_no_slot_is_lost_or_repeated(cluster, node):
    node.kubectl("apply", "--filename", Path(__file__).with_name("assign_user.yaml"))
    chart.install(node, released_chart())
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(add_schedules(cluster))
        await asyncio.sleep(45)
        gap_start, gap_end = await kill_leader(cluster, node)

    node.ctr("images", "tag", full_name(NAME), full_name("snapctl:next"))
    values = {"image": chart.VALUES["image"] | {"tag": "next"}, "openshift": {"enabled": True}}
    await asyncio.to_thread(chart.helm, node, "upgrade", **values)

    async def new_leader():
        found = await leader(cluster)
        return found and found["spec"]["containers"][0]["image"] == "snapctl:next" and found["metadata"]["name"]

    pod = await cluster.eventually(new_leader, timeout=60)
    assert node.kubectl("exec", f"--namespace={chart.NAMESPACE}", pod, "--", "id", "--user").stdout == "54321\n"
    end = datetime.now(UTC) + timedelta(seconds=10)

    expected = set()
    for schedule in await cluster.client.list(VolumeSnapshotSchedule, cluster.namespace):
        start = schedule.metadata.creation_timestamp
        expected |= {(schedule.metadata.name, start + count * MINUTE) for count in range((end - start) // MINUTE + 1)}
    assert len(expected) > SCHEDULES
    assert [slot for _, slot in expected if gap_start < slot < gap_end], "no slot fell between two leaders"

    async def runs():
        found = await cluster.client.list(VolumeSnapshot, cluster.namespace)
        return [(slot, each) for each in found if (slot := slot_of(each))[1] <= end]

    async def missing():
        return expected - {slot for slot, run in await runs() if run.ready}

    with suppress(TimeoutError):
        async with asyncio.timeout(120):
            while await missing():
                await asyncio.sleep(1)
    assert await missing() == set()
    assert sorted(slot for slot, _ in await runs()) == sorted(expected)
    # A run that was deleted and made again would have left a second snapshot on the disk.
    stored = [path.name for path in (node.machine.root / "var/lib/snapctl/snapctl/snapshots").iterdir()]
    uids = [each.metadata.uid for each in await cluster.client.list(VolumeSnapshot, cluster.namespace)]
    assert len(stored) >= len(expected) and all(name.endswith(tuple(uids)) for name in stored)
    assert chart.complaints(node) == []


def slot_of(run):
    """The schedule and the slot in a run's name."""
    schedule, slot = re.match(r"(\w+)-interval-\w{4}-(\d+-\d+-\d+-\d+)", run.metadata.name).groups()
    return schedule, datetime.strptime(slot, "%Y-%m-%d-%H%M%S").replace(tzinfo=UTC)
