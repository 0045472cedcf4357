import pytest

from tests.support.schedules import Schedules
from tests.support.storage import Storage


@pytest.fixture
async def storage(cluster):
    storage = Storage(cluster)
    await storage.install()
    yield storage
    await storage.clean_up()


@pytest.fixture
async def schedules(storage):
    schedules = Schedules(storage)
    await schedules.install()
    return schedules
