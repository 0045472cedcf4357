"""PostgreSQL comes back from the bucket alone, by the runbook, after its cluster and all its disks are destroyed."""

import asyncio
import json
import os
import subprocess

import pytest

from images import ARCHIVE
from snapctl import untyped
from snapctl.testing import Cluster
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import TRANSFER
from snapctl_controllers.api.storage import Claim
from tests.docs.markdown import ROOT, code_blocks
from tests.e2e import chart
from tests.e2e.node import ADDRESS, running_node, set_up_addresses
from tests.e2e.postgres import CLAIM, Postgres
from tests.e2e.programs import archive_of
from tests.snapctl_controllers.backup.support import DRIVER, manifest
from tests.support.processes import BIN, environment, run_async
from tests.support.programs import program_path
from tests.support.s3 import S3
from tests.support.schedules import STORK

ADMIN, MOVERS, SHOP, BUCKET, KEY = "kube-system", "snapctl-movers", "shop", "offsite", "a long phrase"
POD = untyped("v1", "Pod")


def add_class(node, name):
    fields = {"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
    node.apply(manifest("storage.k8s.io/v1", "StorageClass", name, **fields))


def stored(s3, folder):
    prefix = f"_volumes/{SHOP}/{CLAIM}/{folder}"
    return [each["path"] for page in s3.store(BUCKET).list(prefix) for each in page]


async def is_tidy(node):
    return not node.kubectl("get", "volumetransfers,jobs,pods,secrets,pvc", f"--namespace={MOVERS}").stdout


async def snapctl(cluster, *arguments):
    result = await run_async(*arguments, f"--namespace={ADMIN}", KUBECONFIG=cluster.kubeconfig, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr


async def back_up(cluster, node, s3):
    """Its first mover is killed while it uploads. Returns the database's mark."""
    node.load(archive_of("postgres"))
    chart.install(node, controllers={"backup": True})
    add_class(node, chart.STORAGE_CLASS)
    database = Postgres(cluster)
    await database.deploy()
    mark = await database.add_mark()
    async with s3.gate() as gate:
        location = {"type": "s3", "path": BUCKET, "encryptionV2Key": KEY, "s3Config": s3.config(endpoint=gate.endpoint)}
        node.apply(manifest(STORK, "BackupLocation", "offsite", location=location), *database.rules, namespace=ADMIN)
        gate.cut_after(2**20)
        flags = [f"--namespaces={SHOP}", "--pre-rule=freeze", "--post-rule=thaw"]
        creating = asyncio.create_task(snapctl(cluster, "backup", "create", "db", *flags))
        await cluster.eventually(lambda: gate.is_cut or creating.done(), timeout=240)
        await database.takes_writes()  # it was released before the copy began

        async def running_mover():
            return await cluster.client.list(POD, MOVERS, labels=TRANSFER, fields="status.phase=Running")

        (pod,) = await cluster.eventually(running_mover)
        assert stored(s3, "locks")
        node.ctr("tasks", "kill", "--signal=KILL", pod["status"]["containerStatuses"][0]["containerID"].split("/")[-1])
        gate.heal()
        await creating
        assert stored(s3, "locks") == []
        await cluster.eventually(lambda: is_tidy(node), timeout=120)
    assert chart.complaints(node) == []
    return mark


async def follow_runbook(cluster, node, s3):
    (node.folder / "charts").symlink_to(ROOT / "charts")
    (node.folder / "values.yaml").write_text(json.dumps(chart.VALUES))
    path = [BIN, program_path("kubectl").parent, program_path("helm").parent, *os.defpath.split(os.pathsep)]
    variables = {
        "PATH": os.pathsep.join(map(str, path)),
        "HOME": node.folder,
        "KUBECONFIG": node.kubeconfig,
        "BUCKET": BUCKET,
        "ENDPOINT": f"http://{s3.endpoint}",
        "ENCRYPTION_KEY": KEY,
        "ACCESS_KEY": s3.access_key,
        "SECRET_KEY": s3.secret_key,
        "OLD_CLASS": chart.STORAGE_CLASS,
        "NEW_CLASS": "another",
    }

    async def imported():
        return [each for each in await cluster.client.list(ApplicationBackup) if each.status and each.status.volumes]

    for block in code_blocks(ROOT / "docs" / "lost-cluster.md", "sh"):
        if "backup list" in block.text:
            (backup,) = await cluster.eventually(imported, timeout=120)
            variables["BACKUP"] = backup.metadata.name
        options = {"cwd": node.folder, "env": environment(**variables), "capture_output": True, "text": True}
        result = await asyncio.to_thread(subprocess.run, ["sh", "-ec", block.text], timeout=600, **options)
        assert result.returncode == 0, f"{block.text}\n{result.stdout}{result.stderr}\n{node.report()}"
        assert "backup list" not in block.text or variables["BACKUP"] in result.stdout
    return backup


@pytest.fixture
def s3(network):
    """It outlives both clusters."""
    with network.machine("set-up") as machine:
        set_up_addresses(machine)
    server = S3(ADDRESS)
    assert server.start()
    yield server
    server.stop()


async def test_the_database_comes_back_in_a_new_cluster_and_another_class(network, s3, tmp_path_factory):
    with running_node(network, tmp_path_factory.mktemp("lost")) as node:
        async with Cluster(node, SHOP) as cluster:
            try:
                mark = await back_up(cluster, node, s3)
            finally:
                print(node.report())

    with running_node(network, tmp_path_factory.mktemp("new")) as node:
        for image in (ARCHIVE, archive_of("postgres")):
            node.load(image)
        add_class(node, "another")
        async with Cluster(node, "default") as cluster:
            backup = await follow_runbook(cluster, node, s3)
            database = Postgres(cluster, SHOP)
            await database.takes_writes()
            assert (await database.marks(), await database.was_frozen()) == ([mark], True)
            assert await database.is_consistent()
            assert (await cluster.client.get(Claim, CLAIM, SHOP)).class_name == "another"

            await snapctl(cluster, "backup", "verify", backup.metadata.name)
            await cluster.client.delete(await cluster.client.patch(backup, {"spec": {"reclaimPolicy": "Delete"}}))
            await cluster.eventually(lambda: not stored(s3, "data"), timeout=180)
            await cluster.eventually(lambda: is_tidy(node), timeout=120)
            assert chart.complaints(node) == []
