import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from snapctl import SnapctlError
from snapctl.testing import ControlPlane, control_plane

PARENT = """
import asyncio, sys
from snapctl.testing import Cluster, ControlPlane

async def use(plane):
    async with Cluster(plane):
        print(plane.kubeconfig.parent, flush=True)
        sys.stdin.read()

with ControlPlane() as plane:
    asyncio.run(use(plane))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds processes in /proc")


def processes_naming(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(folder) in (process / "cmdline").read_bytes():
                found.append(process)
    return found


def test_it_ignores_the_users_kubeconfig_and_leaves_nothing_when_its_parent_is_killed(tmp_path):
    os.mkfifo(tmp_path / "kubeconfig")  # whoever opened it would hang
    environment = {**os.environ, "KUBECONFIG": str(tmp_path / "kubeconfig"), "ETCD_NAME": "not-this-one"}
    with subprocess.Popen(
        [sys.executable, "-c", PARENT], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:
        try:
            folder = Path(parent.stdout.readline().strip())
            assert (folder / "kubeconfig").exists()
            assert len(processes_naming(folder)) == 4  # three servers, and their watchdog
        finally:
            parent.kill()
    deadline = time.monotonic() + 30
    while (processes_naming(folder) or folder.exists()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (processes_naming(folder), folder.exists()) == ([], False)


def test_a_server_that_does_not_start_is_quoted_and_nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(SnapctlError, match=r"kube-apiserver did not start: .*--no-such-flag"):
        ControlPlane(api_server_flags=["--no-such-flag"]).__enter__()
    assert (processes_naming(tmp_path), list(tmp_path.iterdir())) == ([], [])


def test_it_starts_on_other_ports_if_one_is_taken(monkeypatch):
    free_ports = control_plane._free_ports
    with socket.create_server(("127.0.0.1", 0)) as taken:
        choices = iter([[taken.getsockname()[1], *free_ports(2)]])
        monkeypatch.setattr(control_plane, "_free_ports", lambda count: next(choices, None) or free_ports(count))
        with ControlPlane() as plane:
            assert not plane.url.endswith(f":{taken.getsockname()[1]}")
