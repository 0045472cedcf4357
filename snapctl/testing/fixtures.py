"""The pytest fixtures."""

from collections.abc import AsyncIterator, Iterator

import pytest
import pytest_asyncio

from snapctl.testing.cluster import Cluster
from snapctl.testing.control_plane import ControlPlane


@pytest.fixture(scope="session")
def control_plane() -> Iterator[ControlPlane]:
    """One real control plane for the whole run."""
    with ControlPlane() as plane:
        yield plane


@pytest_asyncio.fixture
async def cluster(control_plane: ControlPlane) -> AsyncIterator[Cluster]:
    """A namespace of the test's own."""
    async with Cluster(control_plane) as fresh:
        yield fresh
