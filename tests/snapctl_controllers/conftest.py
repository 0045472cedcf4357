import pytest

from tests.support.storage import Storage


@pytest.fixture
async def storage(cluster):
    storage = Storage(cluster)
    await storage.install()
    yield storage
    await storage.clean_up()
