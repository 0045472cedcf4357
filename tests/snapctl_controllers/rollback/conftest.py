import pytest

from tests.snapctl_controllers.rollback.support import App
from tests.support.kube_controllers import running_kube_controllers


@pytest.fixture(scope="module")
def workload_controllers(control_plane):
    with running_kube_controllers(control_plane, "deployment", "replicaset", "statefulset"):
        yield


@pytest.fixture
async def idle_app(storage):
    """Its storage runs, and the rollback controller does not."""
    app = App(storage)
    await app.install()
    async with app.running_storage():
        yield app


@pytest.fixture
async def app(idle_app):
    async with idle_app.running():
        yield idle_app
