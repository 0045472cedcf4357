"""`snapctl backup` with real movers and SeaweedFS, and the restic commands that it prints."""

import asyncio
import os
import subprocess

import pytest

from tests.snapctl_controllers.backup.conftest import s3  # noqa: F401
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.commands.conftest import Result
from tests.snapctl_controllers.mover.conftest import depot, job_controller  # noqa: F401
from tests.support.processes import BIN, environment
from tests.support.programs import program_path

KEY = "it's a  $ecret"


@pytest.fixture
def cli(cluster):
    """The command line in a process of its own, since this one prints the movers' logs."""

    def call(*arguments):
        env = environment(KUBECONFIG=cluster.kubeconfig)
        done = subprocess.run([BIN / "snapctl", *arguments], env=env, capture_output=True, text=True, timeout=240)
        return Result(done.returncode, done.stdout, done.stderr)

    return lambda *arguments: asyncio.to_thread(call, *arguments)


@pytest.mark.slow
@pytest.mark.parametrize("encrypted", [False, True])
async def test_the_printed_commands_fetch_a_file(cli, cluster, site, depot, s3, tmp_path, encrypted):  # noqa: F811
    path = f"{site.admin}/a prefix"
    if encrypted:  # with every setting in a Secret
        values = s3.config(disableSSL="true", path=path, encryptionKey=f"{KEY}\n")
        await site.client.create(manifest("v1", "Secret", "keys", site.admin, stringData=values))
        await site.add_location(site.admin, type="s3", secretConfig="keys")
    else:
        await site.add_location(site.admin, type="s3", path=path, s3Config=s3.config())
    await site.add_claim()
    async with site.running():
        created = await cli("backup", "create", "offsite", f"--namespaces={site.shop}", "--timeout=3m", "-ojson")
        assert (created.code, created.data["dataInBucket"]) == (0, "Yes") and "Stage VolumeData" in created.err
        if not encrypted:
            verified = await cli("backup", "verify", "offsite", "--timeout=3m")
            assert verified.code == 0 and "the data of 1 volumes" in verified.out
            flags = ["--from-bucket", f"--to-namespace={site.shop}={site.copy}", "--timeout=3m"]
            assert (await cli("backup", "restore", "offsite", *flags)).code == 0
            assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"
        await depot.is_tidy()

    shown = await cli("backup", "show", "offsite", f"--kubeconfig={cluster.kubeconfig}")
    assert [key for key in (s3.access_key, s3.secret_key, "$ecret") if key in shown.out + shown.err] == []
    script = "\n".join(line for line in shown.out.splitlines() if line.startswith("    "))
    (programs := tmp_path / "bin").mkdir()
    for name in ("kubectl", "restic"):
        (programs / name).symlink_to(program_path(name))
    env = {"PATH": f"{programs}:{os.defpath}", "HOME": str(tmp_path), "FILE": "file", "RESTIC_PASSWORD": "another"}
    done = await asyncio.to_thread(subprocess.run, ["sh", "-ec", script], env=env, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, b"precious"), done.stderr
