"""Writes the folder of a release by running the code that is installed: `python -m tests.release.record FOLDER`."""

import asyncio
import re
import runpy
import shutil
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from snapctl.testing import Cluster, ControlPlane
from tests.release import installation, listings, scenes, sites, surface
from tests.release.scenes import RECORDED_ROOT
from tests.release.sites import (
    BACKUP,
    BACKUP_SCHEDULE,
    CLAIM,
    CONFIG,
    CONTENT,
    LOCATION,
    NAMESPACE,
    RESTORE,
    RULE,
    SCHEDULE,
    SECRET,
    SHARE,
    SNAPSHOT,
    SNAPSHOT_CLASS,
    STORAGE,
    WANTS_SCHEDULE,
    Site,
    marks,
    outcomes,
    runs,
)
from tests.support.upstream import ROOT

ROUTES = ("/metrics", "/healthz", "/readyz", "/healthz/leader-election")
REPLICATOR = runpy.run_path(str(ROOT / "examples" / "replicator.py"))["controller"]


async def add_volume(site, **annotations):
    async with site.running(*STORAGE):
        await site.add_storage_class()
        sites.fill(await site.add_claim(metadata={"annotations": annotations}))


async def add_application(site, **location):
    await add_volume(site)
    await site.create(CONFIG, "settings", {"labels": {"app": "shop"}}, data={"colour": "grün"})
    await site.create(SECRET, "login", data={"binary": "AP8A"})
    await site.add_hourly_policy(retain=1)
    await site.add_location(**location)


async def snapshot(site):
    """A ready snapshot of a volume that has been emptied since."""
    await add_volume(site)
    async with site.running(*STORAGE):
        await site.add_snapshot()
        await site.ready()
        await site.cluster.wait_for(CLAIM, "data", lambda it: len(it["metadata"]["finalizers"]) == 1)
    shutil.rmtree(folder := await site.folder())
    folder.mkdir()


async def orphaned_content(site):
    """A driver is still reading a claim for a content whose snapshot was removed by force."""
    await add_volume(site)
    async with site.running("snapshot", "content"):
        content = f"snapcontent-{(await site.add_snapshot())['metadata']['uid']}"
        await site.cluster.wait_for(CONTENT, content, lambda it: it["metadata"]["finalizers"])
    await site.annotate(CONTENT, content, {"snapshot.storage.kubernetes.io/volumesnapshot-being-created": "yes"})
    await site.change(SNAPSHOT, "snap", {"metadata": {"finalizers": None}})
    await site.delete(SNAPSHOT, "snap")


async def edited_class(site):
    """A snapshot class that `class-sync` made, and in which a user has changed one of two parameters."""
    async with site.running("class-sync"):
        await site.add_storage_class(**{"snapctl.io/snapshot-parameters": "{speed: slow, zone: east}"})
    await site.change(SNAPSHOT_CLASS, site.name, {"parameters": {"zone": "mine"}})


async def schedule(site):
    """A claim that asked for two schedules. One has its two runs, and a user has deleted the other."""
    await add_volume(site, **{f"{WANTS_SCHEDULE}{key}": "hourly" for key in ("kept", "deleted")})
    await site.add_hourly_policy(retain=2)
    async with site.running("pvc-watcher"):
        await site.cluster.wait_for(CLAIM, "data", lambda it: marks(it)["snapctl.io/schedules-created"])
    await site.delete(SCHEDULE, "data-deleted")
    async with site.running(*STORAGE, "schedule"):
        await site.cluster.wait_for(SCHEDULE, "data-kept", lambda it: outcomes(it) == ["Ready"])
        site.clock.advance(timedelta(hours=1))
        await site.cluster.wait_for(SCHEDULE, "data-kept", lambda it: outcomes(it) == ["Ready"] * 2)


async def rules(site):
    """Two schedules with a post rule: `late` has timed out, and `owing` is waiting for its snapshot to be cut."""
    await add_volume(site)
    await site.add_hourly_policy(retain=2)
    await site.create(RULE, "thaw", rules=[{"actions": [{"type": "command", "value": "echo thaw >>$LOG"}]}])
    async with site.running("schedule"):
        await site.add_schedule("late", postExecRule="thaw", timeout="1s")
        await site.cluster.wait_for(
            SCHEDULE, "late", lambda it: outcomes(it) == ["Error"] and not it["metadata"].get("finalizers")
        )
        await site.add_schedule("owing", postExecRule="thaw")
        await site.cluster.wait_for(SCHEDULE, "owing", lambda it: outcomes(it) == ["Pending"])


async def plain_backup(site, **location):
    await add_application(site, **location)
    async with site.running(*STORAGE, "backup"):
        await site.back_up()


async def encrypted_backup(site):
    await plain_backup(site, encryptionV2Key="open sesame")


async def backup_schedule(site):
    """A schedule that keeps one backup, and has it."""
    await add_application(site)
    template = {"spec": {"backupLocation": "store", "namespaces": [site.name]}}
    async with site.running(*STORAGE, "backup", "schedule"):
        await site.create(BACKUP_SCHEDULE, "all", spec={"schedulePolicyName": "hourly", "template": template})
        done = await site.cluster.wait_for(BACKUP_SCHEDULE, "all", lambda it: outcomes(it) == ["Successful"])
        await site.final(BACKUP, runs(done)[0][0])


async def imported_backup(site):
    """A backup that its location brought back after the object was deleted."""
    await add_application(site)
    async with site.running(*STORAGE, "backup"):
        await site.back_up(reclaimPolicy="Retain")
        await site.delete(BACKUP, "backup")
        await site.change(LOCATION, "store", {"location": {"sync": True}})
        (name,) = await site.cluster.eventually(lambda: site.names(BACKUP))
        await site.final(BACKUP, name)


async def unfinished_restore(site):
    """A restore that has made its claim, which the driver has yet to fill."""
    await plain_backup(site)
    snapshotter = [each for each in site.controllers("local-driver") if each.name.endswith("-snapshots")]
    async with site.running("snapshot", "content", "backup", more=snapshotter):
        await site.start_restore("backup")
        await site.cluster.wait_for(RESTORE, "restore", lambda it: it["status"]["volumes"][0]["status"] == "InProgress")


async def finished_restore(site):
    """A restore that is over, and whose ConfigMap a user has deleted since."""
    await plain_backup(site)
    async with site.running(*STORAGE, "backup"):
        await site.start_restore("backup")
        await site.final(RESTORE, "restore")
    await site.client.delete(await site.client.get(CONFIG, "settings", site.other))


async def owned_copy(site):
    """The replicator example's copy of a Secret, in another namespace than its owner."""
    await site.create(NAMESPACE, site.other, {"annotations": {"examples.snapctl.io/accept-from": site.name}})
    await site.create(SECRET, "login", {"labels": {"examples.snapctl.io/shareable": "true"}}, data={"binary": "AP8A"})
    async with site.running(more=[REPLICATOR]):
        await site.create(SHARE, "login")
        await site.cluster.wait_for(SHARE, "login", lambda it: it["status"]["copies"] == 1)


SCENES = (
    *(snapshot, orphaned_content, edited_class, schedule, rules, owned_copy),
    *(plain_backup, encrypted_backup, backup_schedule, imported_backup, unfinished_restore, finished_restore),
)


async def record_scenes(plane, folder):
    async with Cluster(plane, "default") as cluster:
        await cluster.install(*sites.all_controllers(), REPLICATOR)
        known = await scenes.everything(cluster.client)
    for scene in SCENES:
        name = scene.__name__.replace("_", "-")
        RECORDED_ROOT.mkdir()  # it fails if a driver has data there
        try:
            async with Cluster(plane, name) as cluster:
                await scene(site := Site(cluster, RECORDED_ROOT))
                found = await scenes.everything(cluster.client)
                scenes.save(site, [obj for uid, obj in found.items() if uid not in known], folder / name)
                known |= found
        finally:
            shutil.rmtree(RECORDED_ROOT)
        print(f"recorded {name}")


async def record_endpoint(plane, folder, scratch):
    async with Cluster(plane) as cluster:
        await installation.install(cluster, folder / "chart")
        async with installation.running(site := Site(cluster, scratch)) as addresses:
            listings.write(folder / "stored" / "volume.json", (await installation.work(site)).original)
            listings.write(folder / "metrics.json", await installation.metrics(addresses))
            listings.write(folder / "routes.json", await installation.routes(addresses["main"], ROUTES))


def check_coverage(folder):
    """Each mark that the architecture lists is in a scene, but for the one that lives in a backup's files."""
    listed = set(re.findall(r"`(snapctl\.io/[-\w]+)`", (ROOT / "docs" / "architecture.md").read_text()))
    stored = "".join(path.read_text() for path in folder.glob("*/objects.yaml"))
    missing = [mark for mark in listed - {"snapctl.io/checksums"} if f"{mark}:" not in stored]
    assert not missing, f"add a scene that stores {missing}"


def main(folder):
    folder.mkdir()  # it fails for a release that has its files
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    shutil.copytree(surface.CHART / "generated", folder / "chart")
    shutil.copytree(surface.CHART, folder / "helm-chart")
    for section, listing in surface.measure(folder / "examples").items():
        listings.write(folder / f"{section}.json", listing)
    with ControlPlane() as plane:
        asyncio.run(record_scenes(plane, folder / "stored"))
    check_coverage(folder / "stored")
    with ControlPlane() as plane, tempfile.TemporaryDirectory() as scratch:
        asyncio.run(record_endpoint(plane, folder, Path(scratch)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
