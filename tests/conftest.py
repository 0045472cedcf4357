import pytest

from snapctl.testing import find_program

pytest_plugins = ["snapctl.testing"]


@pytest.fixture(scope="session")
def kubectl():
    return find_program("kubectl")
