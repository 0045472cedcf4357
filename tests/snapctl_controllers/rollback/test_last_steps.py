"""An old volume goes only if its data is in a safety snapshot, and once one has gone there is no way back."""

import pytest

from snapctl_controllers.api.storage import Claim, Volume
from tests.snapctl_controllers.rollback.support import BOTH


def entering_swapped(request):
    return request.resource == "volumesnapshotrestores" and b"Swapped" in request.body


def letting_go(request):
    return request.resource == "persistentvolumes" and b'"snapctl.io/swap":null' in request.body


async def is_kept(app, claim):
    volume = await app.client.get(Volume, claim.spec.volume_name)
    return volume.spec.persistent_volume_reclaim_policy == "Retain"


@pytest.mark.parametrize("when", [entering_swapped, letting_go])
async def test_an_old_volume_whose_safety_snapshot_was_deleted_is_kept(idle_app, when):
    app = idle_app
    _, logs = await app.add_claims("data", "logs")
    await app.add_web("data", "logs")
    async with app.stopping_at(when):
        await app.start(**BOTH)
    (safety,) = [it for it in await app.safety_snapshots() if it.spec.source.persistent_volume_claim_name == "logs"]
    await app.client.delete(safety)
    async with app.running():
        rollback = await app.ends()
        assert await is_kept(app, logs)
        assert logs.spec.volume_name in (await app.storage.event(rollback, "VolumeKept"))["message"]
    assert [bool(each.safety_snapshot) for each in rollback.status.volumes] == [True, False]
    await app.is_tidy("old data", "old logs", "new logs")


async def test_a_claim_that_is_deleted_after_the_first_old_volume_went_does_not_come_back_on_its_own(idle_app, cluster):
    app = idle_app
    first, last = sorted(await app.add_claims("data", "logs"), key=lambda it: it.spec.volume_name)
    await app.add_web("data", "logs")
    async with app.stopping_at(lambda it: letting_go(it) and it.name == last.spec.volume_name):
        await app.start(**BOTH)
    name = last.metadata.name
    await app.client.delete(await app.bound(name))
    await cluster.wait_gone(Claim, name)
    async with app.running():
        await app.ends()
    assert await app.client.find(Claim, name) is None
    assert await is_kept(app, last)
    await app.is_tidy(f"old {first.metadata.name}", f"new {name}")
