"""A backup of 2 GiB into SeaweedFS, beside plain restic on the same files."""

import asyncio
import io
import os
import subprocess
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from benchmarks.report import Figures, medians, table, target
from benchmarks.usage import memory_mib
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api.backups import ApplicationBackup
from tests.snapctl_controllers.backup.support import Site
from tests.snapctl_controllers.mover.support import Depot
from tests.support.kube_controllers import running_kube_controllers
from tests.support.processes import started
from tests.support.programs import program_path
from tests.support.s3 import S3

_FILES, _FILE_BYTES = 512, 4 * 2**20
_TIMEOUT = 1800


def _plain_restic(s3: Any, folder: Path) -> float:
    """The seconds to create a repository and back the folder up."""
    keys = {"AWS_ACCESS_KEY_ID": s3.access_key, "AWS_SECRET_ACCESS_KEY": s3.secret_key}
    command = [program_path("restic"), "--insecure-no-password", f"--repo=s3:http://{s3.endpoint}/bench/plain"]
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as cache:
        for arguments in (["init"], ["backup", folder]):
            subprocess.run([*command, f"--cache-dir={cache}", *arguments], env=keys, check=True, capture_output=True)
    return time.monotonic() - began


def _stored_bytes(s3: Any) -> int:
    return sum(each["size"] for page in s3.store("bench").list("_volumes") for each in page)


async def _back_up(depot: Any, name: str) -> float:
    """The seconds from the start of the mover's process until the backup is Successful."""
    await depot.start_backup(name)
    await depot.cluster.eventually(lambda: depot.movers.running, timeout=_TIMEOUT)
    began = depot.movers.last_start
    done = await depot.cluster.wait_for(
        ApplicationBackup, name, lambda it: it.status.stage == "Final", timeout=_TIMEOUT
    )
    assert done.status.status == "Successful", done.status.reason
    return float(time.monotonic() - began)


async def _round(plane: ControlPlane, s3: Any, folder: Path, *, plain_first: bool) -> Figures:
    async with Cluster(plane) as cluster:
        site = Site(cluster, folder)
        await site.install()
        await site.add_classes()
        await site.add_location(site.admin, type="s3", path="bench", s3Config=s3.config())
        async with site.storage, Depot.of(site) as depot:
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in site.flags.items()]
            flags += ["--controllers=backup", f"--admin-namespace={site.admin}", f"--kubeconfig={cluster.kubeconfig}"]
            async with started("run", *flags) as controller:
                await site.add_claim()
                await _back_up(depot, "small")  # so that the controller has loaded all its code
                s3.store("bench").delete([each["path"] for page in s3.store("bench").list("_volumes") for each in page])
                before, volume = memory_mib(controller.process.pid, peak=True), (await site.file()).parent
                for number in range(_FILES):
                    (volume / str(number)).write_bytes(os.urandom(_FILE_BYTES))
                plain = await asyncio.to_thread(_plain_restic, s3, volume) if plain_first else 0
                ours, first = await _back_up(depot, "first"), _stored_bytes(s3)
                plain = plain or await asyncio.to_thread(_plain_restic, s3, volume)
                await _back_up(depot, "second")
                return {
                    "snapctl, s": ours,
                    "restic, s": plain,
                    "ratio": ours / plain,
                    "second upload, % of the first": 100 * (_stored_bytes(s3) - first) / first,
                    "controller's peak before, MiB": before,
                    "and its growth, MiB": memory_mib(controller.process.pid, peak=True) - before,
                }


async def run(rounds: int) -> None:
    results = []
    for number in range(rounds):
        s3 = S3()
        assert s3.start()
        try:
            with (
                ControlPlane() as plane,
                running_kube_controllers(plane, "job"),
                tempfile.TemporaryDirectory() as folder,
                redirect_stdout(io.StringIO()),  # the logs of the controller and its movers
            ):
                results.append(await _round(plane, s3, Path(folder), plain_first=bool(number % 2)))
        finally:
            s3.stop()
    figures = medians(results)
    table("A backup of 2 GiB", {**{f"round {n}": each for n, each in enumerate(results, 1)}, "median": figures})
    target("time, to plain restic's", figures["ratio"], at_most=1.2)
    target("a second backup's upload, % of the first", figures["second upload, % of the first"], at_most=2)
    target("growth of the controller's memory, MiB", figures["and its growth, MiB"], at_most=5)
