"""etcd goes back to an older revision under a running controller."""

import asyncio
import shutil
import signal

import pytest
from structlog.testing import capture_logs

from snapctl import Controller
from snapctl.testing import Cluster, ControlPlane
from tests.snapctl.support import Note, create_all, note

pytestmark = pytest.mark.slow


def data_folder(plane):
    return next(flag for flag in plane._processes["etcd"].args[1:] if flag.startswith("--data-dir=")).partition("=")[2]


def back_up(plane, backup):
    etcd = plane._processes["etcd"]
    etcd.send_signal(signal.SIGSTOP)
    try:
        shutil.copytree(data_folder(plane), backup)
    finally:
        etcd.send_signal(signal.SIGCONT)


def restore(plane, backup):
    folder, flags = data_folder(plane), plane._processes["etcd"].args[1:]
    plane._kill("kube-apiserver")
    plane._kill("etcd")
    shutil.rmtree(folder)
    shutil.move(backup, folder)
    plane._spawn("etcd", *flags)
    plane.restart_api_server()


async def test_it_notices_that_the_server_is_behind_and_lists_again(tmp_path):
    seen = []

    async def reconcile(obj, ctx):
        seen.append((obj.data.get("text"), len(ctx.cache[Note].list())))
        if obj.data.get("text") == "after the backup":  # a write that the restore undoes
            await ctx.client.create(note("child"))

    controller = Controller(Note, reconcile, fields="metadata.name=kept", reads=[Note])
    with ControlPlane() as plane, capture_logs() as logs:
        async with Cluster(plane) as cluster, cluster.running(controller) as manager:
            kept = await cluster.client.create(note("kept", {"text": "before"}))
            await asyncio.to_thread(back_up, plane, tmp_path / "backup")
            await create_all(cluster.client, (note(f"lost-{n}") for n in range(200)))
            await cluster.client.patch(kept, {"data": {"text": "after the backup"}})
            await cluster.wait_for(Note, "child")

            await asyncio.to_thread(restore, plane, tmp_path / "backup")
            await cluster.eventually(lambda: seen[-1][0] == "before" and manager.health().ready, timeout=40)
            # Each informer notices by itself, and a kind in reads= wakes nothing when it does.
            await cluster.eventually(lambda: all(len(each.lister.list()) == 1 for each in manager._pool.informers))
            await cluster.client.patch(kept, {"data": {"text": "after the restore"}})
            await cluster.eventually(lambda: seen[-1] == ("after the restore", 1))
    assert any("was etcd restored?" in entry["event"] for entry in logs)
