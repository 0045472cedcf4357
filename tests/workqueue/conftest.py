import pytest

from workqueue import ManualClock, WorkQueue


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def queue(clock):
    return WorkQueue("test", clock=clock)
