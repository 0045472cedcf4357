"""A restart with 5,000 settled snapshots and 1,000 schedules."""

import asyncio
import time

from benchmarks.report import table, target
from benchmarks.stage import DRIVER, OURS, WRITERS, Stage, open_stage, snapshot
from benchmarks.usage import cpu_seconds, memory_mib
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import STORK_VERSION
from tests.support.sidecar import Sidecar
from workqueue import parallelize

_CLAIMS, _SNAPSHOTS = 1000, 5000
_TIMEOUT = 1200


async def _settle(stage: Stage) -> None:
    """The controllers themselves make what they then meet again: each schedule has had one run."""

    async def add_schedule(number: int) -> None:
        template = {"persistentVolumeClaimName": f"data-{number}", "volumeSnapshotClassName": "fast"}
        spec = {"schedulePolicyName": "daily", "template": {"spec": template}}
        head = {"apiVersion": STORK_VERSION, "kind": "VolumeSnapshotSchedule"}
        await stage.client.create({**head, "metadata": {"name": f"data-{number}"}, "spec": spec})

    await stage.add_bound_claims(_CLAIMS)
    policy = {"metadata": {"name": "daily"}, "policy": {"interval": {"intervalMinutes": 1440}}}
    await stage.client.create({"apiVersion": STORK_VERSION, "kind": "SchedulePolicy", **policy})
    async with stage.controller(OURS), stage.cluster.running(Sidecar(DRIVER).controller):
        await parallelize(add_schedule, range(_CLAIMS), workers=WRITERS)
        by_hand = (snapshot(f"snap-{number}", number % _CLAIMS) for number in range(_SNAPSHOTS - _CLAIMS))
        await parallelize(stage.client.create, by_hand, workers=WRITERS)
        await stage.quiet()
        while sum(each.ready for each in await stage.client.list(VolumeSnapshot)) < _SNAPSHOTS:
            await stage.quiet()
        await stage.quiet()


async def _has_started(stage: Stage) -> None:
    while b"started" not in stage.log.read_bytes():
        await asyncio.sleep(0.005)


async def run() -> None:
    async with asyncio.timeout(_TIMEOUT), open_stage() as stage:
        await _settle(stage)
        began = time.monotonic()
        async with stage.controller(OURS) as process:
            await _has_started(stage)
            figures = {"synced after, s": time.monotonic() - began}
            await asyncio.sleep(10)
            figures["writes"] = sum(request["verb"] not in ("get", "list") for request in await stage.quiet())
            figures |= {"CPU s": cpu_seconds(process.pid), "peak MiB": memory_mib(process.pid, peak=True)}
        async with stage.controller(OURS):
            await _has_started(stage)
            began = time.monotonic()
            await stage.client.create(snapshot("new", 0))
            await stage.cluster.wait_for(VolumeSnapshot, "new", lambda each: each.status)
            figures["a new snapshot's content, s"] = time.monotonic() - began
    table(f"Restart with {_SNAPSHOTS} snapshots and {_CLAIMS} schedules", {"snapctl": figures})
    target("writes", figures["writes"], at_most=0)
    target(
        "seconds to the content of a snapshot made as the caches sync",
        figures["a new snapshot's content, s"],
        at_most=2,
    )
