import asyncio
import os
import pty
import shlex
import shutil
import signal
import subprocess
from contextlib import asynccontextmanager, suppress
from functools import partial

import pytest
import yaml

from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.session import STATEFUL_SETS
from tests.snapctl_controllers.commands.applications import stateful_set, store, taken
from tests.support.processes import BIN, environment
from tests.support.storage import Storage, built_in

CLAIMS = ["data-db-0", "data-db-1"]


class Database:
    """A StatefulSet without pods, whose claims are on the local driver."""

    def __init__(self, nodes):
        self.nodes, self.cluster = nodes, nodes.cluster

    def running(self):
        return self.cluster.running(*built_in("rollback"), namespaces=[self.cluster.namespace], resync=0)

    async def write(self, text):
        for name in CLAIMS:
            (await self.nodes.path(name) / "file").write_text(f"{text}{name[-1]}")

    async def read(self):
        return " ".join([(await self.nodes.path(name) / "file").read_text() for name in CLAIMS])

    async def change(self, patch, subresource=""):
        client = self.cluster.client
        await client.patch(await client.get(STATEFUL_SETS, "db"), patch, subresource=subresource)

    async def scale(self, replicas):
        await self.change({"spec": {"replicas": replicas}})

    async def rollbacks(self):
        return await self.cluster.client.list(VolumeSnapshotRestore, self.cluster.namespace)


@pytest.fixture
async def db(cli, cluster, nodes):
    """It holds "new0 new1", and the set `first` holds "old0 old1"."""
    await cluster.install(*built_in("rollback"))
    await cluster.client.create(stateful_set())
    db = Database(nodes)
    async with nodes.running():
        for name in CLAIMS:
            await nodes.add_claim(name)
        await db.write("old")
        assert (await cli("snapshot", "sts/db", "--name=first")).code == 0
        await db.write("new")
        yield db


async def test_a_stateful_set_goes_back_and_the_printed_command_undoes_that(cli, cluster, db, tmp_path):
    plan = await cli("rollback", "sts/db", "--dry-run", "-ojson")
    assert list(plan.data) == ["namespace", "target", "point", "claims", "workloads", "notes", "refusals", "warnings"]
    assert (plan.code, plan.data["point"]) == (0, "set/first")
    assert plan.data["workloads"] == [{"kind": "StatefulSet", "name": "db", "replicas": 2}]
    assert await db.rollbacks() == []

    kubeconfig = shutil.copy(cluster.kubeconfig, tmp_path / "it's  $HOME")
    async with db.running():
        result = await cli("rollback", "sts/db", "--yes", "--kubeconfig", kubeconfig)
        assert result.code == 0 and "Stop: StatefulSet db (2 replicas)" in result.err, result
        assert await db.read() == "old0 old1"
        program, *undo = shlex.split(result.out.splitlines()[-1])
        assert (program, undo[-4:]) == ("snapctl", ["-n", cluster.namespace, f"--kubeconfig={kubeconfig}", "--yes"])

        (rollback,) = await db.rollbacks()
        why = await cli("why", f"rollback/{rollback.metadata.name}", "-ojson")
        assert (why.code, shlex.split(why.data["undo"])[1:]) == (0, undo[:-2])
        newest = (await cli("history", "sts/db", "-ojson")).data["points"][0]
        assert (newest["origin"], newest["madeBy"], newest["complete"]) == ("Safety", rollback.metadata.name, True)
        status = (await cli("status", "-ojson")).data
        assert [each["lastSnapshot"]["name"] for each in status["claims"]] == [f"first-{it}" for it in CLAIMS]
        assert status["leftovers"] == []
        await cluster.client.delete(rollback)
        again = (await cli("rollback", "sts/db", "--dry-run", "-ojson")).data
        assert again["point"] == "set/first" and any("safety snapshot" in each for each in again["notes"])

        assert (await cli(*undo)).code == 0
        assert await db.read() == "new0 new1"
        context = f"--context={yaml.safe_load(cluster.kubeconfig.read_text())['current-context']}"
        one = await cli("rollback", "data-db-1", "--to=first", "--yes", "-ojson", context)
        assert one.data["undo"].endswith(f" {context} --yes")
        assert list(one.data) == ["namespace", "name", "target", "status", "reason", "claims", "undo"]
        assert "also holds data-db-0" in one.err and await db.read() == "new0 old1"
        assert f"pvc/data-db-1 --to vs/{one.data['claims'][0]['safetySnapshot']} " in one.data["undo"]


@pytest.mark.slow
async def test_the_undo_covers_the_same_claims_however_the_stateful_set_was_scaled_since(cli, cluster, db):
    async with db.running():
        done = (await cli("rollback", "sts/db", "--yes", "-ojson")).data
        await db.scale(1)
        assert (await cli("why", done["name"], "-ojson")).data["undo"] + " --yes" == done["undo"]
        undone = (await cli(*shlex.split(done["undo"])[1:], "-ojson")).data
        assert await db.read() == "new0 new1"

        await db.scale(3)
        await db.nodes.add_claim("data-db-2")
        await db.nodes.volume("data-db-2")
        redone = await cli(*shlex.split(undone["undo"])[1:])
        assert "data-db-2 was not part of" in redone.err and await db.read() == "old0 old1"

        await db.scale(0)
        one = (await cli("rollback", "data-db-0", "--to=first", "--yes", "-ojson")).data
        assert (await cli("why", one["name"], "-ojson")).data["undo"] + " --yes" == one["undo"]

    await db.scale(2)
    safety = await cluster.client.get(VolumeSnapshot, done["claims"][1]["safetySnapshot"])
    await db.nodes.storage.change(safety, {"metadata": {"finalizers": ["example.com/hold"]}})
    await cluster.client.delete(safety)
    why = await cli("why", done["name"], "-ojson")
    assert why.data["undo"] is None and "cannot be undone" in why.err
    await db.nodes.storage.change(safety, {"metadata": {"finalizers": None}})
    await cluster.wait_gone(VolumeSnapshot, safety.metadata.name)
    assert (await cli(*shlex.split(done["undo"])[1:])).failed(1, "holds no snapshot of data-db-1")


async def test_it_asks_for_the_very_snapshots_that_it_shows(cli, cluster, storage):
    """Two groups have had the name g, and the older one has left its members."""
    await cluster.install(VolumeSnapshotRestore, stateful_set())
    await storage.add_storage_class("fast")
    for name in CLAIMS:
        await storage.add_claim(name, storage_class=storage.unique("fast"))
    for uid, hours in (("older", 5), ("newer", 1)):
        owner = {"apiVersion": "groupsnapshot.storage.k8s.io/v0", "kind": "VolumeGroupSnapshot", "name": "g"}
        members = (taken(f"{uid}-{it}", it, hours, group="g", ownerReferences=[owner | {"uid": uid}]) for it in CLAIMS)
        await store(cluster, *members)
    result = await cli("rollback", "sts/db", "--to=3h", "--yes", "--no-wait")
    assert result.code == 0 and "older-data-db-0" in result.err, result
    (rollback,) = await cluster.client.list(VolumeSnapshotRestore, cluster.namespace)
    assert rollback.spec.pvcs == {name: f"older-{name}" for name in CLAIMS}


async def test_the_plan_tells_of_a_claim_that_was_created_again(cli, cluster, db):
    async def notes():
        return " ".join((await cli("rollback", "data-db-0", "--dry-run", "-ojson")).data["notes"])

    assert "earlier claim" not in await notes()
    await cluster.client.delete(await cluster.client.get(Claim, "data-db-0"))
    await cluster.wait_gone(Claim, "data-db-0")
    gone = await cli("rollback", "sts/db", "--yes")
    assert gone.code == 1 and "restore --latest data-db-0" in gone.err
    await asyncio.sleep(1)  # the server's times are whole seconds
    await db.nodes.add_claim("data-db-0")
    assert "earlier claim" in await notes()


async def test_refusals_and_failures_change_nothing(cli, cluster, db, account):
    late = await cli("rollback", "sts/db", "--yes", "--timeout=300ms")
    assert late.code == 4 and "deleted and nothing was changed" in late.err and "controllers.rollback" in late.err
    assert await db.rollbacks() == []

    name = (await cli("rollback", "sts/db", "--yes", "--no-wait", "-ojson")).data["name"]
    assert "no controller has started" in (await cli("why", name)).out
    busy = await cli("rollback", "data-db-0", "--yes")
    assert busy.code == 1 and f"rollback {name} has not ended" in busy.err
    pod = stateful_set(mounts={"files": "data-db-0"})["spec"]["template"]["spec"]
    await cluster.client.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": pod})
    user = await account(["persistentvolumeclaims", "volumesnapshots", "volumesnapshotrestores"], ["storageclasses"])
    async with db.running():
        await cluster.wait_for(VolumeSnapshotRestore, name, lambda it: it.status.status == "Failed")
        why = await cli("why", f"rollback/{name}")
        assert why.code == 3 and "bare uses claim data-db-0" in why.out
        plan = await cli("rollback", "sts/db", "--dry-run")
        assert plan.code == 3 and "Refused: pod" in plan.out
        assert (await cli("rollback", "sts/db", "--yes")).code == 1
        assert len(await db.rollbacks()) == 1

        blind = await cli("rollback", "data-db-0", "--yes", user)
        assert (blind.code, blind.out) == (1, "") and "the plan cannot name it" in blind.err
        assert "has failed: pod" in blind.err.splitlines()[-1]
    assert await db.read() == "new0 new1"


@pytest.mark.slow
async def test_a_rollback_that_has_started_outlasts_the_timeout(cli, db):
    await db.change({"status": {"replicas": 0, "observedGeneration": 1}}, "status")  # so the rollback waits for it
    async with db.running():
        late = await cli("rollback", "sts/db", "--yes", "--timeout=5s")
        assert (late.code, late.out) == (4, "") and "the rollback goes on" in late.err
        (rollback,) = await db.rollbacks()
        why = await cli("why", rollback.metadata.name, "-ojson")
        assert (why.code, why.data["undo"]) == (3, None) and "waiting for" in why.data["findings"][0]["cause"]


async def test_it_acts_only_on_what_was_confirmed(cli, cluster, db, monkeypatch):
    loop = asyncio.get_running_loop()

    async def replace_a_snapshot():
        await cluster.client.delete(await cluster.client.get(VolumeSnapshot, "first-data-db-1"))
        await cluster.wait_gone(VolumeSnapshot, "first-data-db-1")
        await db.nodes.storage.add_snapshot("first-data-db-1", claim="data-db-1")

    def yes_after(change):
        return lambda *_, **__: asyncio.run_coroutine_threadsafe(change(), loop).result() or True

    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    for answer, said in (
        (lambda *_, **__: False, "not confirmed"),
        (yes_after(partial(db.scale, 3)), "has other claims"),
        (yes_after(replace_a_snapshot), "no longer the one"),
    ):
        await db.scale(2)
        monkeypatch.setattr("click.confirm", answer)
        result = await cli("rollback", "sts/db")
        assert result.code == 1 and said in result.err and "first-data-db-1" in result.err
    assert await db.rollbacks() == []


@asynccontextmanager
async def on_a_terminal(cluster, *arguments):
    """Yields a function that waits for a text, one that types, and one that presses Ctrl-C."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return text.encode() in screen

    async def interrupt():
        process.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(process.wait, 60) == 130

    process = subprocess.Popen(
        [BIN / "snapctl", *arguments],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        env=environment(KUBECONFIG=cluster.kubeconfig, TERM="xterm", COLUMNS=200),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )
    try:
        yield (lambda text: cluster.eventually(lambda: shows(text), timeout=90)), partial(os.write, ours), interrupt
        assert not shows("Traceback")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.slow
async def test_ctrl_c_says_what_goes_on(cluster, db):
    async with on_a_terminal(cluster, "rollback", "sts/db") as (sees, _, interrupt):
        await sees("Replace the data of sts/db?")
        await interrupt()
        await sees("nothing was changed")
    async with on_a_terminal(cluster, "rollback", "sts/db") as (sees, types, interrupt):
        await sees("[y/N]")
        types(b"y\n")
        await sees("to be started")
        await interrupt()
        await sees("was deleted, and nothing was changed")
    assert await db.rollbacks() == []
    await db.change({"status": {"replicas": 0, "observedGeneration": 1}}, "status")  # so the rollback waits for it
    async with db.running(), on_a_terminal(cluster, "rollback", "sts/db", "--yes") as (sees, _, interrupt):
        await sees(f"StatefulSet {cluster.namespace}/db to stop")
        await interrupt()
        await sees("the rollback goes on")
        (rollback,) = await db.rollbacks()
        await db.change({"status": {"observedGeneration": 2}}, "status")
        await cluster.wait_for(type(rollback), rollback.metadata.name, lambda it: it.status.status == "Successful")
    assert await db.read() == "old0 old1"


@pytest.mark.slow
async def test_on_a_cluster_without_the_new_crds(offline):
    with ControlPlane() as plane:
        async with Cluster(plane) as cluster:

            def cli(*arguments):
                return asyncio.to_thread(offline, *arguments, "--kubeconfig", cluster.kubeconfig)

            await cluster.client.create(stateful_set())
            assert (await cli("history", "sts/db")).failed(1, "volumesnapshots", "install its CRD")
            storage = Storage(cluster)
            await storage.install()
            await storage.add_class(default=True)
            for name in CLAIMS:
                await storage.add_claim(name)
            await store(cluster, taken("old", "data-db-0", 1))
            result = await cli("snapshot", "sts/db", "--no-wait")
            assert result.code == 0 and "no CRDs for group snapshots" in result.err
            result = await cli("history", "sts/db")
            assert (result.code, result.err, len(result.out.splitlines())) == (0, "", 3)
            result = await cli("rollback", "data-db-0", "--yes")
            assert result.code == 1 and "controllers.rollback=true" in result.err.splitlines()[-1]
            assert (await cli("why", "typo")).failed(1, "typo")
