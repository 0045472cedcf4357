import pytest

from snapctl.testing import Cluster, ControlPlane
from tests.chart.release import Helm


@pytest.fixture(scope="module")
def own_control_plane():
    """The chart owns its CRDs, which the shared control plane has already."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
async def own_cluster(own_control_plane):
    async with Cluster(own_control_plane) as cluster:
        yield cluster


@pytest.fixture
def helm(own_cluster, tmp_path):
    return Helm(tmp_path, own_cluster.kubeconfig, own_cluster.namespace)
