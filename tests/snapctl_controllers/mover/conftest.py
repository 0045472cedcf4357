import pytest

from tests.snapctl_controllers.backup.conftest import closed_port, s3, site  # noqa: F401
from tests.snapctl_controllers.mover.support import Depot
from tests.support.kube_controllers import running_kube_controllers


@pytest.fixture(scope="module")
def job_controller(control_plane):
    with running_kube_controllers(control_plane, "job"):
        yield


@pytest.fixture
async def depot(site, job_controller):  # noqa: F811
    async with Depot.of(site) as depot:
        yield depot
