"""Each file of stories gets a cluster of its own. `make e2e` builds the images first."""

import pytest

from images import ARCHIVE
from snapctl.testing import Cluster
from tests.e2e.isolation import isolated_network
from tests.e2e.node import running_node


@pytest.fixture(scope="module")
def network():
    assert ARCHIVE.exists(), "run these tests with `make e2e`"
    with isolated_network() as network:
        yield network


@pytest.fixture(scope="module")
def node(network, tmp_path_factory):
    with running_node(network, tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture
async def cluster(node):
    async with Cluster(node) as cluster:
        yield cluster
    print(node.report())  # shown if the test has failed
