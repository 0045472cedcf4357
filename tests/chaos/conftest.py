import sys

import pytest

from snapctl.testing import Cluster, ControlPlane
from tests.chaos.replicas import running_launcher
from tests.chaos.world import World


@pytest.fixture(scope="module")
def launcher():
    if sys.platform != "linux":
        pytest.skip("the processes are observed through /proc")
    with running_launcher() as running:
        yield running


@pytest.fixture(scope="module")
def own_plane(launcher):
    """These tests restart the server and leave wreckage behind, so they share none with the others."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
async def world(own_plane, launcher, tmp_path):
    async with Cluster(own_plane) as cluster, World(cluster, launcher, tmp_path).open() as opened:
        yield opened
