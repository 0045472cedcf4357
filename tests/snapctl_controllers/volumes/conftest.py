import pytest

from tests.snapctl_controllers.backup.conftest import site  # noqa: F401
from tests.snapctl_controllers.volumes.support import Shop


@pytest.fixture
async def shop(site):  # noqa: F811
    shop = Shop(site)
    await shop.add_snapshot_class()
    async with site.cluster.running(*shop.driver.controllers, namespaces=site.namespaces, resync=0), site.running():
        yield shop
