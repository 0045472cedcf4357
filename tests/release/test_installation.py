"""People swap the image, and keep their CRDs, roles, probes and dashboards."""

import pytest

from snapctl import ForbiddenError
from snapctl.testing import Cluster, ControlPlane
from tests.release import installation, listings
from tests.release.sites import BACKUP, LEASE, SECRET, Site


@pytest.fixture
def own_control_plane():
    """The shared one has today's CRDs."""
    with ControlPlane() as plane:
        yield plane


async def test_todays_code_works_on_the_releases_crds_and_roles(release, own_control_plane, tmp_path):
    routes, metrics = (listings.read(release / f"{name}.json") for name in ("routes", "metrics"))
    async with Cluster(own_control_plane) as cluster:
        await installation.install(cluster, release / "chart")
        for account in ("main", "driver"):
            client = await cluster.connect(account=f"{installation.HOME}/{account}")
            with pytest.raises(ForbiddenError):
                await client.list(SECRET, cluster.namespace)

        async with installation.running(site := Site(cluster, tmp_path)) as addresses:
            work = await installation.work(site)
            assert work.original
            assert work.from_snapshot == work.from_scheduled_run == work.from_backup == work.original
            assert (await cluster.client.get(LEASE, installation.LEASE_NAME))["spec"]["holderIdentity"]
            assert listings.breaks(routes, await installation.routes(addresses["main"], routes)) == []
            assert listings.breaks(metrics, await installation.metrics(addresses)) == []

            spec = {"backupLocation": "store", "backupType": "Generic", "namespaces": [site.name]}
            await site.create(BACKUP, "copy", spec=spec)
            refused = await cluster.wait_for(BACKUP, "copy", lambda it: it["status"]["status"] == "Failed")
            assert "volumetransfers.snapctl.io; apply the current CRDs and RBAC" in refused["status"]["reason"]
