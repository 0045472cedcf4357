import os
import signal
import site
import subprocess
import sys

import pytest

from tests.support.processes import environment, in_session_of, run, started
from tests.support.upstream import ROOT

SPOIL_THE_RESTORE = """
from snapctl.cli import main
from snapctl_controllers.drivers.local.store import LocalStore
create_volume = LocalStore.create_volume
def spoiled(self, name, snapshot, stop):
    path = create_volume(self, name, snapshot, stop)
    if snapshot:
        (path / "notes.txt").write_text("not the same")
    return path
LocalStore.create_volume = spoiled
main(["demo"])
"""


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", ROOT], check=True
    )
    # With -S the checkout is off the path, and only the dependencies come from this environment.
    path = os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])
    result = subprocess.run(
        [sys.executable, "-S", "-m", "snapctl", "demo"],
        cwd=tmp_path,
        env=environment(PYTHONPATH=path),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "missing" in result.stdout and "mean wait" in result.stdout
    assert "The restored files equal the originals" in result.stdout
    installed = {each.name for each in (tmp_path / "site").iterdir() if (each / "py.typed").exists()}
    assert installed == {"informers", "snapctl", "snapctl_controllers", "workqueue"}
    assert not (tmp_path / "site" / "controllers").exists()


@pytest.mark.slow
def test_the_demo_fails_if_the_bytes_differ():
    result = run("-c", SPOIL_THE_RESTORE, program="python")
    assert (result.returncode, result.stderr) == (1, "snapctl: the restored files differ from the originals\n")


async def test_ctrl_c_leaves_no_process_and_no_file(tmp_path):
    async with started("demo", TMPDIR=tmp_path) as demo:
        await demo.said("Provision a claim")
        assert len(in_session_of(demo.process)) > 3
        os.killpg(demo.process.pid, signal.SIGINT)
        assert await demo.ended() == 130
        assert "Traceback" not in demo.output
        assert (in_session_of(demo.process), list(tmp_path.iterdir())) == ([], [])
