import pytest

from tests.snapctl_controllers.backup.support import Site
from tests.support.s3 import closed_port, s3  # noqa: F401
from tests.support.storage import Storage


@pytest.fixture
async def site(cluster, tmp_path):
    site = Site(cluster, tmp_path)
    await site.install()
    await site.add_classes()
    for namespace in (site.admin, site.shop):
        await site.add_location(namespace)
    async with site.storage:
        await site.storage.enter_async_context(site.running_only(["snapshot", "content", "local-driver"]))
        yield site
    await Storage(cluster).clean_up()
