import shutil
from pathlib import Path

import aiohttp
import pytest
import yaml

from snapctl import ApiError, untyped
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from tests.chart.release import CHART, DAEMON_SET, DEPLOYMENT, admit_pod, pod_of, running
from tests.support.storage import Storage, claim_manifest

pytestmark = pytest.mark.slow

CRD = untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition")
LEASE = untyped("coordination.k8s.io/v1", "Lease")
SNAPSHOTS = "volumesnapshots.snapshot.storage.k8s.io"
PATIENCE = 90


def older_chart(folder):
    """The chart, with a CRD that lacks its short name."""
    chart = Path(shutil.copytree(CHART, folder))
    file = chart / "generated" / "crds" / f"{SNAPSHOTS}.yaml"
    crd = yaml.safe_load(file.read_text())
    del crd["spec"]["names"]["shortNames"]
    file.write_text(yaml.safe_dump(crd))
    return chart


async def check_probes(workload, process):
    (container,) = pod_of(workload)["containers"]
    async with aiohttp.ClientSession() as session:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            async with session.get(f"http://{process.address}{container[probe]['httpGet']['path']}") as answer:
                assert answer.status == 200, await answer.text()


async def scheduled_snapshot(cluster):
    annotations = {"snapshotschedule.stork.libopenstorage.org/often": "default-interval-policy"}
    await cluster.client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}})
    storage_class = await Storage(cluster).add_storage_class(
        "local", provisioner="local.snapctl.io", annotations=annotations
    )
    await cluster.client.create(claim_manifest("data", storageClassName=storage_class.metadata.name))
    await cluster.wait_for(Claim, "data", lambda claim: claim.phase == "Bound", timeout=PATIENCE)
    await cluster.wait_for(VolumeSnapshotSchedule, "data-often", lambda s: s.status.last_success_time, timeout=PATIENCE)
    (snapshot,) = await cluster.client.list(VolumeSnapshot, cluster.namespace)
    return snapshot


async def test_install_upgrade_run_uninstall_and_install_again(own_cluster, helm, tmp_path):
    cluster = own_cluster
    client, root = cluster.client, tmp_path / "root"
    root.mkdir()
    restricted = {"name": cluster.namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    await client.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": restricted})

    await helm.run("install", "snapctl", older_chart(tmp_path / "older"), values={})
    assert "shortNames" not in (await client.get(CRD, SNAPSHOTS))["spec"]["names"]
    driver_values = {"enabled": True, "namespace": "kube-system", "root": str(root)}
    await helm.run("upgrade", "snapctl", CHART, values={"localDriver": driver_values})
    assert (await client.get(CRD, SNAPSHOTS))["spec"]["names"]["shortNames"] == ["vs"]

    deployment = await client.get(DEPLOYMENT, "snapctl")
    daemons = await client.get(DAEMON_SET, "snapctl-local-driver", "kube-system")
    budget = await client.get(untyped("policy/v1", "PodDisruptionBudget"), "snapctl")
    assert deployment["spec"]["replicas"] == 2
    assert budget["spec"]["selector"] == deployment["spec"]["selector"]
    await admit_pod(cluster, deployment)
    with pytest.raises(ApiError, match="violates PodSecurity"):
        await admit_pod(cluster, daemons)

    async with running(cluster, deployment) as controller, running(cluster, daemons) as driver:
        snapshot = await scheduled_snapshot(cluster)
        assert snapshot.ready
        assert len(list(root.glob("snapctl/snapshots/*/manifest.json"))) == 1
        assert (await client.get(LEASE, "snapshot-controller-leader"))["spec"]["holderIdentity"]
        await check_probes(deployment, controller)
        await check_probes(daemons, driver)
        assert "forbidden" not in (controller.output + driver.output).lower()

    crds = [crd["metadata"]["name"] for crd in await client.list(CRD)]
    await helm.run("uninstall", "snapctl")
    await cluster.wait_gone(DEPLOYMENT, "snapctl")
    await cluster.wait_gone(untyped("rbac.authorization.k8s.io/v1", "ClusterRole"), f"{cluster.namespace}:snapctl")
    left = [crd["metadata"] for crd in await client.list(CRD)]
    assert [each["name"] for each in left if "deletionTimestamp" not in each] == crds

    # Again, as on a managed cluster: the account must reach a Lease of its own.
    managed = {"controllers": {"snapshot": False, "content": False}, "crds": {"snapshot": False}}
    await helm.run("install", "snapctl", CHART, values=managed)
    async with running(cluster, await client.get(DEPLOYMENT, "snapctl")):
        await cluster.wait_for(LEASE, "snapctl-leader", lambda lease: lease["spec"]["holderIdentity"])
    assert await client.get(VolumeSnapshot, snapshot.metadata.name) == snapshot
