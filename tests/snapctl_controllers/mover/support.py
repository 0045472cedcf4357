"""A site whose backups copy their volumes' data, with the local driver and a scripted CSI driver."""

import json
import os
import subprocess
from contextlib import asynccontextmanager

from snapctl import untyped
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import TRANSFER, VERIFY
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.common.verified import last_verification
from snapctl_controllers.mover.queue import retry_delay
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.volumes.support import Shop
from tests.support.movers import POD, SECRET, running_movers
from tests.support.programs import program_path

JOB = untyped("batch/v1", "Job")
PATIENCE = 120


class Depot:
    def __init__(self, site):
        self.site, self.cluster, self.client = site, site.cluster, site.client
        self.namespace, self.shop = f"{site.admin}-movers", Shop(site)
        self.store = site.folder / "backups"

    @staticmethod
    @asynccontextmanager
    async def of(site):
        """The backup controllers are not running yet, so that a test can set `site.flags`."""
        depot = Depot(site)
        await site.client.create(manifest("v1", "Namespace", depot.namespace))
        await depot.shop.add_snapshot_class()
        site.namespaces.append(depot.namespace)
        await site.storage.aclose()  # to watch that namespace too
        await site.storage.enter_async_context(site.running_only(["snapshot", "content", "local-driver"]))
        pod = {"backupVolume": {"hostPath": {"path": str(depot.store)}}}
        site.flags |= {"mover_image": "snapctl", "mover_namespace": depot.namespace, "mover_pod": json.dumps(pod)}
        async with (
            site.cluster.running(*depot.shop.driver.controllers, namespaces=site.namespaces, resync=0),
            running_movers(site.cluster, depot.namespace, site.folder / "movers") as depot.movers,
        ):
            depot.movers.drivers.append(depot.shop.driver)
            yield depot
        for transfer in await site.client.list(VolumeTransfer):  # the next test's controller would meet them
            print(transfer.metadata.name, transfer.status)
            await site.client.delete(await site.client.patch(transfer, {"metadata": {"finalizers": None}}))

    async def start_backup(self, name="backup", namespace=None, **spec):
        await self.site.start_backup(namespace or self.site.admin, name, backupType="Generic", **spec)

    async def back_up(self, name="backup", outcome="Successful", namespace=None, **spec):
        await self.start_backup(name, namespace, **spec)
        return await self.ends(ApplicationBackup, name, outcome, namespace)

    async def ends(self, kind, name, outcome="Successful", namespace=None):
        """Wait for its final status, and skip the pauses between its movers' attempts."""
        namespace = namespace or self.site.admin

        async def is_final():
            await self.hurry()
            status = (await self.client.get(kind, name, namespace)).status
            return status and status.stage == "Final"

        await self.cluster.eventually(is_final, timeout=PATIENCE)
        return await self.site.final(kind, name, namespace, outcome)

    async def hurry(self):
        for each in await self.client.list(VolumeTransfer):
            if each.state.phase == "Retrying" and not each.state.active and each.spec.operation != "Forget":
                due = each.state.last_progress_time + retry_delay(each.state.attempt)
                self.cluster.clock.advance(max((due - self.cluster.clock.now()).total_seconds(), 0))

    async def transfer(self, operation, condition=lambda _: True):
        """Wait for a transfer whose status meets the condition."""

        async def found():
            transfers = await self.client.list(VolumeTransfer)
            return next((it for it in transfers if it.spec.operation == operation and condition(it.state)), None)

        return await self.cluster.eventually(found, timeout=PATIENCE)

    async def verify(self, backup, percent="100%"):
        await self.client.patch(backup, {"metadata": {"annotations": {VERIFY: percent}}})

        async def result():
            await self.hurry()
            now = await self.client.get(ApplicationBackup, backup.metadata.name, backup.metadata.namespace)
            return VERIFY not in now.metadata.annotations and last_verification(now)

        return await self.cluster.eventually(result, timeout=PATIENCE)

    async def delete(self, backup):
        await self.client.delete(backup)
        key = backup.metadata
        await self.cluster.wait_gone(ApplicationBackup, key.name, namespace=key.namespace, timeout=PATIENCE)

    async def leftovers(self):
        found = await self.client.list(VolumeTransfer) + await self.client.list(VolumeSnapshotContent, labels=TRANSFER)
        for kind in (JOB, POD, SECRET, Claim, VolumeSnapshot):
            found += await self.client.list(kind, self.namespace)
        return found

    async def is_tidy(self):
        async def check():
            return not await self.leftovers()

        await self.cluster.eventually(check, timeout=PATIENCE)

    def repository(self, claim="data"):
        return self.store / "store" / "_volumes" / self.site.shop / claim

    def restic_command(self, *arguments, claim="data"):
        options = ["--insecure-no-password", "--no-cache", f"--repo={self.repository(claim)}"]
        return [program_path("restic"), *options, *arguments]

    def restic(self, *arguments, claim="data"):
        command = self.restic_command(*arguments, claim=claim)
        return subprocess.run(command, capture_output=True, check=True, env={"PATH": os.defpath}).stdout

    def files(self, folder, claim="data"):
        return sorted(path for path in (self.repository(claim) / folder).rglob("*") if path.is_file())

    def damage(self, claim="data"):
        """Change one byte in the largest pack."""
        pack = max(self.files("data", claim), key=lambda path: path.stat().st_size)
        data = bytearray(pack.read_bytes())
        data[100] ^= 1
        pack.chmod(0o600)
        pack.write_bytes(data)
