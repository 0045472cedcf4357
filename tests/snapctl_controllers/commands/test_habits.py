import asyncio
import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from snapctl_controllers.api import VolumeSnapshot
from tests.snapctl_controllers.commands.applications import stateful_set, store, taken
from tests.support.processes import BIN, environment
from tests.support.storage import claim_manifest


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("status -o wide", "json"),
        ("status data -A", "-n"),
        ("status -n a/b", "no valid name"),
        ("snapshot", "PVC"),
        ("snapshot vs/data", "write pvc"),
        ("snapshot data --timeout 30", "30s"),
        ("snapshot data -l app=db", "one of"),
        ("snapshot --selector=", "empty"),
        ("snapshot -l app=a/b", "cannot have the value"),
        ("snapshot data --group-class=fast", "sts/NAME"),
        ("snapshot sts/db --group-class=a --snapshot-class=b", "not both"),
        (f"snapshot sts/db --name={'n' * 64}", "63"),
        ("snapshot sts/db --name=before-deploy-1a2b3c4d", "safety"),
        ("history", "PVC"),
        ("history deploy/web", "write pvc or sts"),
        ("rollback sts/db", "--yes"),
        ("rollback sts/db --yes --to=", "2h"),
        ("rollback sts/db --yes --to=30/03/2030", "2030-03-30"),
        ("restore pvc/data --to copy", "--latest"),
        ("restore vs/snap --to copy --latest", "write pvc"),
        ("restore snap", "--to"),
        ("restore snap --to Copy", "lower-case"),
        ("why pvc a b", "not one object"),
        ("why pvc/", "no valid name"),
        ("backup -n shop", "create, list, show, verify, restore"),
        ("backup create Nightly", "lower-case"),
        ("backup create --namespaces a,,b", "commas"),
        ("backup verify nightly --sample 0%", "1% to 100%"),
        ("backup restore nightly --to-namespace copy", "OLD=NEW"),
        ("backup restore nightly --to-namespace a=c --to-namespace b=c", "two namespaces"),
        ("backup restore nightly --storage-class a=b,a=c", "two new names"),
        ("backup restore nightly --replace", "--yes"),
        ("preview", "-f"),
        ("preview -f absent.yaml", "absent.yaml"),
    ],
)
def test_a_wrong_use_gets_one_line(offline, arguments, said):
    assert offline(*arguments.split()).failed(2, said)


async def test_completion(cli, cluster, storage, monkeypatch):
    await cluster.client.create(claim_manifest("data"))
    await storage.add_snapshot("daily")
    await storage.add_storage_class("fast")
    await cluster.client.create(stateful_set("db"))
    await store(cluster, taken("weekly", "data", 1))
    monkeypatch.setenv("_SNAPCTL_COMPLETE", "bash_complete")
    for line, expected in {
        "sta": ["status"],
        "status -o ": ["json", "yaml"],
        f"status -n {cluster.namespace[:-1]}": [cluster.namespace],
        "snapshot d": ["data"],
        "snapshot -n default data": [],
        "snapshot sts/": ["sts/db"],
        "history sts ": ["db"],
        "rollback d": ["data"],
        "rollback data --to ": ["weekly"],
        "rollback typo/ --to ": [],
        "restore d": ["daily"],
        "restore --latest d": ["data"],
        "why ": ["daily", "data", "weekly"],
        "why pvc ": ["data"],
        "why vs/d": ["vs/daily"],
        f"restore daily --storage-class {cluster.namespace}": [storage.unique("fast")],
        "why --context typo ": [],
    }.items():
        monkeypatch.setenv("COMP_WORDS", f"snapctl {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split(" "))))
        result = await cli()
        assert ([item.partition(",")[2] for item in result.out.split()], result.err) == (expected, ""), line


async def test_on_a_terminal_it_shows_progress_and_ends_cleanly_on_ctrl_c(cluster, storage):
    await storage.add_class(default=True)
    await storage.add_claim()
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return text in screen

    process = subprocess.Popen(
        [BIN / "snapctl", "snapshot", "data", "--name=snap"],
        stdout=theirs,
        stderr=theirs,
        env=environment(KUBECONFIG=cluster.kubeconfig, TERM="xterm", COLUMNS=120),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )
    try:
        await cluster.eventually(lambda: shows(b"Waiting for volumesnapshot/snap"), timeout=90)
        await storage.report(await cluster.client.get(VolumeSnapshot, "snap"), error={"message": "\x1b[2J[red]full"})
        await cluster.eventually(lambda: shows(rb"\x1b[2J[red]full"))
        process.send_signal(signal.SIGINT)
        await cluster.eventually(lambda: shows(b"left in place"))
        assert await asyncio.to_thread(process.wait, 60) == 130
        assert shows(b"\x1b[?25h"), "the cursor is shown again"
        assert b"\x1b[2J" not in screen and b"Traceback" not in screen
        assert await cluster.client.find(VolumeSnapshot, "snap")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
