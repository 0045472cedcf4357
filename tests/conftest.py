import gc
import logging
import signal

import pytest
import structlog

from snapctl.telemetry import pass_log
from tests.support.programs import program_path

pytest_plugins = ["snapctl.testing"]

# A shell's `&` makes a job and all its children ignore Ctrl-C, which some tests send to a child.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Spare the garbage collector the modules and tests, which stay to the end."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)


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
