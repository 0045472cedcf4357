"""Verifying backups on request and at intervals, as far as that needs no mover."""

from datetime import UTC, datetime, timedelta

import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api.backups import ApplicationBackup, BackupSpec, BackupStatus
from snapctl_controllers.api.keys import BACKUP_SCHEDULE_NAME, SYNCED_FROM, VERIFY, VERIFY_EVERY, VERIFY_SAMPLE
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.api.records import Verification
from snapctl_controllers.backup.periodic_verification import newest_of_each
from snapctl_controllers.backup.verification import combined
from snapctl_controllers.common.progress import STAGE_TIMEOUT
from snapctl_controllers.common.verified import last_verification

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


async def test_a_location_has_its_backups_verified_each_period(site, cluster):
    async def verified(after=None):
        def is_new(backup):
            return (last := last_verification(backup)) and last.time != (after and after.time)

        return last_verification(await cluster.wait_for(ApplicationBackup, "backup", is_new))

    await site.add_config()
    location = await site.client.get(BackupLocation, "store")
    await site.client.patch(location, {"metadata": {"annotations": {VERIFY_EVERY: "7d", VERIFY_SAMPLE: "10%"}}})
    async with site.running():
        backup = await site.back_up(site.admin)
        first = await verified()
        assert (first.result, first.percent) == ("Verified", 10)
        await cluster.settled()
        (site.stored(backup) / "resources.json").write_text("[]")
        cluster.clock.advance(timedelta(days=6))
        await cluster.settled()
        assert await verified() == first
        cluster.clock.advance(timedelta(days=1))
        assert (await verified(after=first)).result == "Damaged"


async def test_a_verification_fails_if_its_location_stays_out_of_reach(site, cluster):
    await site.add_config()
    async with site.running():
        backup = await site.back_up(site.admin)
        (site.folder / "backups").rename(site.folder / "unmounted")
        await site.client.patch(backup, {"metadata": {"annotations": {VERIFY: "100%"}}})
        await cluster.eventually(lambda: cluster.events(backup, "Retrying"))
        cluster.clock.advance(STAGE_TIMEOUT)
        assert (
            last_verification(await cluster.wait_for(ApplicationBackup, "backup", last_verification)).result == "Failed"
        )


def test_the_newest_backup_of_each_schedule_is_verified_also_among_imported_ones():
    def backup(name, hours, annotations, status="Successful"):
        state = BackupStatus(stage="Final", status=status, trigger_timestamp=NOON + timedelta(hours=hours))
        return ApplicationBackup(
            metadata=ObjectMeta(name=name, annotations=annotations), spec=BackupSpec(), status=state
        )

    def imported(name, hours, path):
        return backup(name, hours, {SYNCED_FROM: f"{path}/{'0' * 36}"})

    nightly = {BACKUP_SCHEDULE_NAME: "nightly"}
    backups = [
        backup("new", 2, nightly),
        backup("old", 1, nightly),
        backup("failed", 3, nightly, "Failed"),
        backup("by-hand", 0, {}),
        imported("shop-old", 1, "shop/nightly-daily-1a2b-2026-01-01-130000"),
        imported("shop-new", 2, "shop/nightly-weekly-1a2b-2026-01-01-140000-2"),
        imported("blog", 0, "blog/nightly-daily-3c4d-2026-01-01-120000"),
        imported("shop-by-hand", 0, "shop/before-upgrade"),
    ]
    chosen = {each.metadata.name for each in newest_of_each(backups)}
    assert chosen == {"new", "by-hand", "shop-new", "blog", "shop-by-hand"}


@pytest.mark.parametrize(
    ("before", "result", "percent", "found", "expected"),
    [
        (["a", "b"], "Damaged", 10, ["a"], ("Damaged", ["a", "b"])),
        (["a"], "Damaged", 100, ["b"], ("Damaged", ["a", "b"])),
        ([], "Damaged", 10, ["a"], ("Damaged", [])),  # naming none puts all in doubt
        (["a"], "Damaged", 10, [], ("Damaged", [])),
        (["a"], "Damaged", 100, list(map(str, range(200))), ("Damaged", [])),
        (["a"], "Verified", 10, [], ("Damaged", ["a"])),
        (["a"], "Failed", 100, [], ("Damaged", ["a"])),
        (["a"], "Verified", 100, [], ("Verified", [])),
    ],
)
def test_only_a_whole_read_that_finds_nothing_takes_back_a_claims_damage(before, result, percent, found, expected):
    later = NOON + timedelta(days=1)
    kept = combined(
        Verification(1, NOON, 100, "Damaged", "", before), Verification(1, later, percent, result, "", found)
    )
    assert ((kept.result, list(kept.damaged)), kept.time) == (expected, later)
