import pytest

from tests.support.programs import program_path

pytest_plugins = ["snapctl.testing"]


@pytest.fixture(scope="session")
def kubectl():
    return program_path("kubectl")
