"""Saving the objects and files of a site, and putting them on another control plane."""

import json
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import yaml

from snapctl.testing import AdvanceableClock
from tests.release import sites
from tests.support import etcd

# The driver's default. Volumes and manifests hold their paths, so scenes are recorded under this one.
RECORDED_ROOT = Path("/var/lib/snapctl")
KINDS = {
    kind.name: kind
    for kind in (
        *(sites.NAMESPACE, sites.CONFIG, sites.SECRET, sites.CLAIM, sites.VOLUME, sites.STORAGE_CLASS),
        *(sites.SNAPSHOT, sites.CONTENT, sites.SNAPSHOT_CLASS, sites.POLICY, sites.CLUSTER_POLICY, sites.SCHEDULE),
        *(sites.RULE, sites.LOCATION, sites.BACKUP, sites.BACKUP_SCHEDULE, sites.RESTORE, sites.SHARE),
    )
}


class ResumedClock(AdvanceableClock):
    """It goes on from when a scene was saved, so that no schedule or deadline sees how old the files are."""

    def __init__(self, saved):
        super().__init__()
        self._shift = saved - datetime.now(UTC)

    def now(self):
        return super().now() + self._shift


def without_version(obj):
    return {**obj, "metadata": {key: value for key, value in obj["metadata"].items() if key != "resourceVersion"}}


async def everything(client):
    """By UID."""
    found = {}
    for kind in KINDS.values():
        path = f"{'/api' if kind.api_version == 'v1' else '/apis'}/{kind.api_version}/{kind.plural}"
        for obj in (await client.request("GET", path))["items"]:
            found[obj["metadata"]["uid"]] = without_version({"apiVersion": kind.api_version, "kind": kind.name, **obj})
    return found


def save(site, objects, folder):
    folder.mkdir(parents=True)
    scene = {"saved": site.clock.now().isoformat(), "objects": objects}
    (folder / "objects.yaml").write_text(yaml.safe_dump(scene, default_flow_style=None, width=120))

    def ownerless(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    if any(path.is_file() for path in site.root.rglob("*")):
        with tarfile.open(folder / "files.tar.gz", "w:gz") as archive:
            archive.add(site.root, ".", filter=ownerless)


async def load(site, folder):
    """Returns the objects, in which only the root of the volumes has changed.

    They go straight into etcd, as after an upgrade. The API server would give them new UIDs and creation times, and
    the names of runs, the marks of owners and the paths of backups all rest on those.
    """
    scene = yaml.safe_load((folder / "objects.yaml").read_text().replace(str(RECORDED_ROOT), str(site.root)))
    site.clock = ResumedClock(datetime.fromisoformat(scene["saved"]))
    if (folder / "files.tar.gz").exists():
        with tarfile.open(folder / "files.tar.gz") as archive:
            archive.extraction_filter = lambda entry, _: entry  # the default would change modes
            archive.extractall(site.root)
    await _introduce_volumes(site, [obj for obj in scene["objects"] if obj["kind"] == sites.VOLUME.name])
    await _put(site, scene["objects"])
    return scene["objects"]


async def _introduce_volumes(site, volumes):
    """Kubernetes calls a bound claim Lost if it hears of it before its volume. So it gets them first, unclaimed."""
    await _put(site, [{**each, "spec": {**each["spec"], "claimRef": None}, "status": {}} for each in volumes])
    for each in volumes:
        await site.cluster.wait_for(sites.VOLUME, sites.name_of(each), lambda it: it["status"]["phase"] == "Available")


async def _put(site, objects):
    await etcd.put(site.cluster.control_plane, {_key(obj): json.dumps(obj) for obj in objects})


def _key(obj):
    kind, metadata = KINDS[obj["kind"]], obj["metadata"]
    group = kind.api_version.rpartition("/")[0]
    steps = ["" if group == "storage.k8s.io" else group, kind.plural, metadata.get("namespace"), metadata["name"]]
    return "/registry/" + "/".join(filter(None, steps))
