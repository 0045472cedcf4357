"""SNAPCTL_BACKUP_OBJECTS=10000 pytest -s runs this at full size, and prints the controller's peak memory."""

import os
import re
from pathlib import Path

import pytest

from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from tests.snapctl_controllers.backup.support import CONFIG, manifest
from tests.support.processes import started
from workqueue import parallelize

pytestmark = pytest.mark.slow

OBJECTS = int(os.environ.get("SNAPCTL_BACKUP_OBJECTS", "510"))  # more than a page


async def test_memory_does_not_grow_with_the_namespace(site, cluster):
    async def add(number):
        await site.client.create(manifest("v1", "ConfigMap", f"c{number}", site.shop, data={"x": "x" * 10_000}))

    async def final(kind, name):
        done = await cluster.wait_for(kind, name, lambda each: each.status.stage == "Final", timeout=60 + OBJECTS / 20)
        assert done.status.status == "Successful"
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{running.process.pid}/status").read_text())[1]) / 1024
        print(f"peak after {name}: {peak:.0f} MiB")
        return done.status, peak

    await parallelize(add, range(OBJECTS), workers=8)
    await site.add_location(site.admin, encryptionV2Key="key")
    flags = [f"--admin-namespace={site.admin}", f"--backup-root={site.folder / 'backups'}"]
    flags += [f"--kubeconfig={cluster.kubeconfig}", f"--namespace={site.admin}"]
    async with started("run", "--controllers=backup", *flags) as running:
        await site.start_backup(site.admin, "empty", namespaces=[site.other])
        _, idle = await final(ApplicationBackup, "empty")
        await site.start_backup(site.admin)
        backup, _ = await final(ApplicationBackup, "backup")
        await site.start_restore(site.admin, namespaceMapping={site.shop: site.copy})
        restore, peak = await final(ApplicationRestore, "restore")
    assert backup.resource_count == restore.restored_resource_count == OBJECTS
    assert await site.client.find(CONFIG, f"c{OBJECTS - 1}", site.copy)
    assert peak - idle < 60
