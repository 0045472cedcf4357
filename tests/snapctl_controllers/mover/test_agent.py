"""The program in a mover's pod, with a script in place of restic."""

import os
import signal

import pytest

from snapctl_controllers.mover.agent import operations
from snapctl_controllers.mover.agent.protocol import Order
from snapctl_controllers.mover.agent.restic import Restic, StoppedError

# As restic does, it reports the lock on both streams. The stranger is done after 40 tries.
LOCKED = """#!/bin/sh
[ "$2" = unlock ] && exit 0
echo >> tries; [ "$(wc -l < tries)" -gt 40 ] && exit 0
echo "repo already locked, waiting up to 0s for the lock"; echo "locked by PID 7 on laptop" >&2; exit 11
"""


def test_waiting_for_a_lock_is_no_progress_whatever_restic_prints(tmp_path, monkeypatch):
    (tmp_path / "restic").write_text(LOCKED)
    (tmp_path / "restic").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(operations, "_LOCK_POLL_SECONDS", (0.1, 0.1))
    order = Order("Forget", "", b"", {}, {}, {}, "backup=b", "", 100, False, False, stall_seconds=1)
    with pytest.raises(StoppedError, match="made no progress for 1 s"):
        operations.forget(order, Restic(order))
