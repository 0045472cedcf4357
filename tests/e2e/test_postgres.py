"""A database that is taking writes comes back consistent, from a scheduled snapshot, a rollback and a backup."""

import asyncio
import os
import subprocess

import pytest

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import DRIVER_WARNING, RULE_FAILURE
from tests.e2e import chart
from tests.e2e.node import ADDRESS
from tests.e2e.postgres import CLAIM, Postgres
from tests.e2e.programs import archive_of
from tests.snapctl_controllers.backup.support import NAMESPACE, manifest
from tests.support.processes import BIN, environment, run_async
from tests.support.s3 import S3
from tests.support.schedules import STORK

ADMIN = "kube-system"
RULES = {"preExecRule": "freeze", "postExecRule": "thaw"}


@pytest.fixture(scope="module", autouse=True)
def release(node):
    node.load(archive_of("postgres"))
    driver = chart.VALUES["localDriver"] | {"storageClass": {"create": True, "name": chart.STORAGE_CLASS}}
    chart.install(node, enableRules=True, controllers={"backup": True, "rollback": True}, localDriver=driver)


@pytest.fixture(scope="module")
def s3(node):
    server = S3(ADDRESS)
    assert server.start()
    yield server
    server.stop()


@pytest.fixture
async def database(cluster, node):
    database = Postgres(cluster)
    await database.deploy()
    yield database
    assert chart.complaints(node) == []
    node.kubectl("delete", "namespace", cluster.namespace, "--wait=false")


async def succeeds(cluster, kind, name, **spec):
    await cluster.client.create(manifest(STORK, kind.__name__, name, ADMIN, spec=spec))
    done = await cluster.wait_for(kind, name, lambda it: it.status.stage == "Final", namespace=ADMIN, timeout=240)
    assert done.status.status == "Successful", done.status


async def test_from_a_scheduled_snapshot_with_rules(cluster, node, database):
    mark, transfers = await database.add_mark(), await database.transfers()
    spec = {"schedulePolicyName": "default-interval-policy", "template": {"spec": {"persistentVolumeClaimName": CLAIM}}}
    node.apply(manifest(STORK, "VolumeSnapshotSchedule", "db", cluster.namespace, spec=spec | RULES))
    (snapshot,) = await cluster.eventually(lambda: cluster.client.list(VolumeSnapshot, cluster.namespace), timeout=60)
    await cluster.wait_for(VolumeSnapshot, snapshot.metadata.name, lambda it: it.ready, timeout=120)
    await database.takes_writes()  # so the post rule has run
    assert not await database.was_frozen()
    await database.add_mark()
    annotations = (await cluster.client.get(VolumeSnapshot, snapshot.metadata.name)).metadata.annotations
    assert not {RULE_FAILURE, DRIVER_WARNING} & annotations.keys()

    result = await run_async("restore", snapshot.metadata.name, "--to=data-copy-0", KUBECONFIG=cluster.kubeconfig)
    assert result.returncode == 0, result.stderr
    copy = Postgres(cluster, name="copy")
    await copy.deploy()
    assert await copy.was_frozen()
    assert await copy.marks() == [mark]
    assert await copy.transfers() > transfers
    assert await copy.is_consistent()


async def test_one_command_brings_a_dropped_table_back_and_the_printed_one_undoes_that(cluster, node, database):
    mark = await database.add_mark()
    spec = {"schedulePolicyName": "default-interval-policy", "template": {"spec": {"persistentVolumeClaimName": CLAIM}}}
    node.apply(manifest(STORK, "VolumeSnapshotSchedule", "db", cluster.namespace, spec=spec | RULES))
    where = [f"--kubeconfig={cluster.kubeconfig}", "-n", cluster.namespace]

    async def is_protected():
        return (await run_async("status", CLAIM, "--check", *where)).returncode == 0

    await cluster.eventually(is_protected, timeout=180)
    await database.takes_writes()
    await database.sql("drop table marks; create table since_then as select 'new' as word")
    tables = "select tablename from pg_tables where tablename in ('marks', 'since_then')"
    assert await database.sql(tables) == "since_then"

    result = await run_async("rollback", "sts/db", "--yes", *where, timeout=300)
    assert result.returncode == 0, result.stderr
    assert "Stop: StatefulSet db (1 replica)" in result.stderr
    await database.takes_writes()
    assert await database.sql(tables) == "marks"
    assert await database.marks() == [mark]
    assert await database.is_consistent()
    assert await is_protected()

    undo, shell = result.stdout.splitlines()[-1], environment(PATH=f"{BIN}:{os.defpath}")
    result = await asyncio.to_thread(subprocess.run, ["sh", "-c", undo], env=shell, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr
    await database.takes_writes()
    assert await database.sql(tables) == "since_then"
    assert await database.sql("table since_then") == "new"
    assert await database.is_consistent()


async def test_from_a_backup_after_its_namespace_is_deleted(cluster, node, database, s3):
    mark, transfers = await database.add_mark(), await database.transfers()
    location = {"type": "s3", "path": "backups", "encryptionV2Key": "a long phrase", "s3Config": s3.config()}
    node.apply(manifest(STORK, "BackupLocation", "offsite", ADMIN, location=location))
    node.apply(*database.rules, namespace=ADMIN)
    await succeeds(cluster, ApplicationBackup, "db", backupLocation="offsite", namespaces=[cluster.namespace], **RULES)
    await database.takes_writes()
    await database.add_mark()

    await cluster.client.delete(await cluster.client.get(NAMESPACE, cluster.namespace))
    await cluster.wait_gone(NAMESPACE, cluster.namespace, timeout=180)
    await succeeds(cluster, ApplicationRestore, "db", backupName="db")
    await database.takes_writes()
    assert await database.was_frozen()
    assert await database.marks() == [mark]
    assert await database.transfers() > transfers
    assert await database.is_consistent()

    # And over the running database, whose pod a real StatefulSet controller and kubelet must let go of.
    await database.add_mark()
    await succeeds(cluster, ApplicationRestore, "over", backupName="db", replacePolicy="Delete")
    await database.takes_writes()
    assert await database.marks() == [mark]
    assert await database.is_consistent()
