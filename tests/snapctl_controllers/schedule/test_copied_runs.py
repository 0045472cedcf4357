"""Schedules whose backups copy their volumes' data. The test plays the part of the backup controller."""

import json
from datetime import timedelta

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import PORTWORX_BACKUP_TYPE, VERIFIED, VOLUME_MODE
from tests.snapctl_controllers.schedule.test_dropped_claims import backups, volume  # noqa: F401
from tests.support.schedules import condition

BLOCK = {"Options": {VOLUME_MODE: "Block"}}


async def test_a_run_that_is_being_copied_does_not_time_out_and_no_other_starts(backups, schedules, cluster):  # noqa: F811
    await schedules.storage.change(
        await backups.get(), {"metadata": {"annotations": {PORTWORX_BACKUP_TYPE: "Generic"}}}
    )
    async with schedules.running():
        run = await backups.pending()
        assert run.spec.backup_type == "Generic"
        await schedules.storage.report(run, stage="VolumeData", status="InProgress")
        await backups.until(lambda each: each.status.items["Interval"][-1].status == "InProgress")
        cluster.clock.advance(timedelta(hours=5))
        schedule = await backups.until(lambda each: condition(each).status == "False")
        assert (condition(schedule).reason, await backups.names()) == ("Overdue", [run.metadata.name])


async def test_the_last_snapshot_of_a_claim_that_was_never_copied_outlives_the_claim(backups, schedules):  # noqa: F811
    async with schedules.running():
        last = await backups.run(
            volume("data"), volume("raw", status="PartialSuccess", **BLOCK), status="PartialSuccess"
        )
        newest = await backups.run(volume("data"))
        assert await backups.names() == [last, newest]
        assert "shop/raw" in condition(await backups.get(), "ClaimsDropped").message


async def test_a_run_with_only_a_snapshot_or_a_damaged_copy_pushes_out_no_whole_copy(backups, schedules, cluster):  # noqa: F811
    async with schedules.running():
        whole = await backups.run(volume("data"), volume("raw", status="Failed"), status="PartialSuccess")
        for _ in range(2):
            newest = await backups.run(volume("data", status="PartialSuccess"), volume("raw"), status="PartialSuccess")
        assert await backups.names() == [whole, newest]

        found = {"version": 1, "time": "2026-01-01T00:00:00Z", "percent": 100, "result": "Damaged", "message": ""}
        patch = {"metadata": {"annotations": {VERIFIED: json.dumps(found | {"damaged": ["shop/data"]})}}}
        await schedules.storage.change(await backups.pending(), patch)
        damaged = await backups.run(volume("data"), volume("raw"))
        assert await backups.names() == [whole, damaged]
        await backups.run(volume("data"), volume("raw"))
        await cluster.wait_gone(ApplicationBackup, whole)


async def test_a_block_volume_is_tried_again_if_its_snapshot_failed_and_not_for_its_copy(backups, schedules):  # noqa: F811
    async with schedules.running():
        first = await backups.run(volume("data"), volume("raw", status="Failed", **BLOCK), status="PartialSuccess")
        second = await backups.run(volume("raw", status="PartialSuccess", **BLOCK), status="PartialSuccess")
        assert second == f"{first}-2"
        assert (await backups.pending()).metadata.name != f"{first}-3"
