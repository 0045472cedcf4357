"""The notes that helm prints, and their commands."""

import asyncio
import re

import pytest

from snapctl.testing import ControlPlane
from snapctl_controllers.api import VolumeSnapshotClass
from tests.chart.release import CHART, DAEMON_SET, DEPLOYMENT, Helm, running
from tests.docs.markdown import ROOT, Block
from tests.docs.reader import follow
from tests.release.sites import BACKUP, SCHEDULE, Site, fill, tree

ON = {"enabled": True}
MANAGED = {"snapshot": False, "content": False}


@pytest.fixture
def own_control_plane():
    """One for each test, since each installs the chart."""
    with ControlPlane() as plane:
        yield plane


def notes_in(output):
    return output.partition("\nNOTES:\n")[2]


@pytest.mark.parametrize(
    ("phrase", "without", "with_it"),
    [
        ("snapctl snapshot", {"controllers": MANAGED}, {}),
        ("the cluster must run another", {}, {"controllers": MANAGED}),
        ("each night", {"controllers": {"schedule": False}}, {}),
        ("annotate storageclass CLASS", {"controllers": {"pvc-watcher": False}}, {}),
        ("storageClass.create=true", {}, {"localDriver": ON}),
        ("docs/rules.md", {}, {"enableRules": True}),
        ("docs/backup-locations.md", {}, {"controllers": {"backup": True}}),
        ("docs/rollback.md", {}, {"controllers": {"rollback": True}}),
        ("docs/monitoring.md", {}, {"monitoring": {"serviceMonitor": ON}}),
    ],
)
def test_they_speak_only_of_what_is_enabled(tmp_path, phrase, without, with_it):
    absent, present = (
        notes_in(Helm(tmp_path).succeed("install", "snapctl", CHART, "--dry-run=client", values=values))
        for values in (without, with_it)
    )
    assert phrase in present and phrase not in absent
    assert [page for page in re.findall(r"docs/\S+\.md", present) if not (ROOT / page).exists()] == []


async def report_rollouts(site):
    """What the workloads' own controllers would say, had the pods a node to run on."""
    for kind, name, counts in (
        (
            DEPLOYMENT,
            "snapctl",
            dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 2),
        ),
        (DAEMON_SET, "snapctl-local-driver", {}),
    ):
        await site.change(kind, name, {"status": {"observedGeneration": 1, **counts}}, "status")


@pytest.mark.slow
@pytest.mark.parametrize("helpers", [True, False], ids=["with class-sync and pvc-watcher", "without them"])
async def test_their_commands_work(own_cluster, helm, tmp_path, helpers):
    cluster, client = own_cluster, own_cluster.client
    site = Site(cluster, tmp_path / "root")
    await client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}})
    values = {
        "controllers": {"backup": True, "class-sync": helpers, "pvc-watcher": helpers},
        "backup": {"adminNamespace": "backup-admin", "root": str(site.root / "backups"), "volume": {"emptyDir": {}}},
        "localDriver": {**ON, "root": str(site.root), "storageClass": {"create": True, "name": site.name}},
    }
    notes = notes_in(await helm.run("install", "snapctl", CHART, values=values))
    commands = (
        "\n".join(re.findall(r"^  .*", notes, re.MULTILINE)).replace("PVC", "data").replace("NAMESPACE", site.name)
    )
    # A kubeconfig for another namespace, so that a command must name its own.
    script = f"export KUBECONFIG={cluster.control_plane.kubeconfig}\n{commands}\n"

    deployment, daemons = await client.get(DEPLOYMENT, "snapctl"), await client.get(DAEMON_SET, "snapctl-local-driver")
    async with running(cluster, deployment), running(cluster, daemons):
        await report_rollouts(site)
        if helpers:  # class-sync is quicker than a person who types, but not always than this script
            await cluster.wait_for(VolumeSnapshotClass, site.name)
        fill(folder := await site.add_claim(metadata={"annotations": {"volume.kubernetes.io/selected-node": "worker"}}))
        await asyncio.to_thread(follow, [Block("sh", {}, script)], tmp_path)
        assert tree(await site.folder("restored")) == tree(folder)
        await cluster.wait_for(SCHEDULE, "data-daily", lambda schedule: schedule["status"]["nextRunTime"])
        backup = await cluster.wait_for(
            BACKUP, "first", lambda it: it["status"]["stage"] == "Final", namespace="backup-admin"
        )
        assert backup["status"]["status"] == "Successful", backup["status"]
