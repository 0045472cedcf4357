import pytest

from tests.snapctl.runtime.election.replicas import Replicas


@pytest.fixture
async def replicas(cluster):
    replicas = Replicas(cluster)
    await replicas.add_notes()
    return replicas
