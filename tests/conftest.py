import logging

import pytest
import structlog

from snapctl.telemetry import pass_log
from tests.support.programs import program_path

pytest_plugins = ["snapctl.testing"]


@pytest.fixture(scope="session")
def kubectl():
    return program_path("kubectl")


@pytest.fixture
def restore_logging(monkeypatch):
    """Undo a test's `configure_logging`."""
    root = logging.getLogger()
    handlers, level, config = root.handlers[:], root.level, structlog.get_config()
    monkeypatch.setattr(pass_log, "is_on", False)
    yield
    root.handlers[:] = handlers
    root.setLevel(level)
    structlog.configure(**config)
