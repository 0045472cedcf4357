"""Backups while their CRDs are old, or go away."""

from pathlib import Path

import pytest

from snapctl import Kind
from snapctl.testing import ControlPlane
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.common.kinds import CRD
from tests.snapctl_controllers.backup.warning_events import warned

pytestmark = pytest.mark.slow

RELEASED_CRDS = Path(__file__).parents[2] / "release" / "0.1.0" / "chart" / "crds"


@pytest.fixture(scope="module")
def control_plane():
    """Other tests need the CRDs of the shared one."""
    with ControlPlane() as plane:
        yield plane


async def test_on_the_released_crd_a_location_gets_a_warning_and_the_log_says_why_once(site, cluster, capsys):
    await cluster.install(RELEASED_CRDS / f"{Kind.of(BackupLocation).resource}.yaml")

    async def has_no_status():
        location = await site.client.get(BackupLocation, "store")
        return (await site.client.patch(location, {"status": {"conditions": []}})).status is None

    await cluster.eventually(has_no_status)
    broken = await site.add_location(site.admin, "broken", path="../up")
    async with site.running():
        assert "location.path" in await warned(cluster, broken, "InvalidSettings")
        await site.back_up(site.admin, reclaimPolicy="Retain")
    assert capsys.readouterr().out.count("apply the current BackupLocation CRD") == 1


async def test_deleting_the_crd_of_backups_deletes_no_data(site, cluster):
    await site.add_claim()
    async with site.running():
        backup = await site.back_up(site.shop, reclaimPolicy="Delete")
        for other in await site.client.list(ApplicationBackup):
            if other.metadata.namespace not in site.namespaces:  # no controller would release it
                await site.client.patch(other, {"metadata": {"finalizers": None}})
        await site.client.delete(await site.client.get(CRD, Kind.of(ApplicationBackup).resource))
        await cluster.wait_gone(CRD, Kind.of(ApplicationBackup).resource, timeout=90)
    assert b"Successful" in (site.stored(backup) / "metadata.json").read_bytes()
    assert (await site.content_of(backup)).metadata.deletion_timestamp is None
    assert len(site.snapshots_on_disk()) == 1
