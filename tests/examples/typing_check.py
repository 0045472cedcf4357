"""Type-checking a user's code."""

import fcntl
from pathlib import Path

from tests.support.processes import run

# Shared with the lint step: checking the official models from nothing takes most of the time.
_CACHE = Path(__file__).parents[2] / ".mypy_cache"


def assert_strictly_typed(*paths, cwd):
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers take turns
        checked = run("--strict", "--config-file=", f"--cache-dir={_CACHE}", *paths, program="mypy", cwd=cwd)
    assert checked.returncode == 0, checked.stdout + checked.stderr
