import asyncio
import fcntl
import sys

import pytest

from snapctl import SnapctlError
from snapctl.testing import find_program, programs


@pytest.fixture
def attempts(monkeypatch, tmp_path):
    """The downloads so far. Each stalls, but for a second one of the package `late`."""
    made = []

    async def download(package, prefix, downloads):
        made.append(package)
        if made != ["late", "late"]:
            await asyncio.Event().wait()
        prefix.mkdir()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(programs, "_download", download)
    monkeypatch.setattr(programs, "_ATTEMPT_SECONDS", (0.05, 0.2))
    return made


def test_a_download_that_stalls_is_tried_again_and_a_fetched_program_waits_for_no_other(attempts, tmp_path):
    path = find_program("no-such-program", "late")
    with (tmp_path / "snapctl/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert find_program("no-such-program", "late") == path
    assert attempts == ["late", "late"]


def test_a_download_that_never_ends_is_an_error(attempts):
    with pytest.raises(SnapctlError, match=r"cannot fetch never from conda-forge: it did not arrive within 0\.25 s"):
        find_program("no-such-program", "never")


def test_without_rattler_the_error_says_so_and_does_not_blame_the_network(attempts, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(SnapctlError, match="cannot fetch no-such-program without py-rattler"):
        find_program("no-such-program", "never")
    assert attempts == []
