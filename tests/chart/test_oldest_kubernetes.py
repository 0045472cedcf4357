"""The chart and a snapshot's life on the oldest Kubernetes that we name."""

import os
import re
from contextlib import ExitStack
from unittest import mock

import pytest
import yaml

from snapctl import ApiError
from snapctl.testing import ControlPlane, find_program
from tests.chart.release import CHART, DAEMON_SET, DEPLOYMENT, running
from tests.docs.markdown import ROOT
from tests.release.sites import CLAIM, CONTENT, SNAPSHOT, Site, fill, tree

OLDEST = "1.25.3"


@pytest.fixture(scope="module")
def own_control_plane():
    with mock.patch.dict(os.environ, PATH="", KUBEBUILDER_ASSETS=""):  # so that no other version is found
        server = find_program("kube-apiserver", f"kubernetes-server=={OLDEST}")
    with ExitStack() as stack:
        with mock.patch.dict(os.environ, KUBEBUILDER_ASSETS=str(server.parent)):
            plane = stack.enter_context(ControlPlane())
        yield plane


def test_the_chart_and_the_docs_name_the_version_that_is_tested():
    minor = OLDEST.rpartition(".")[0]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["kubeVersion"] == f">={minor}.0-0"
    text = " ".join(page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    assert set(re.findall(r"Kubernetes\s+(1\.\d+)\s+or\s+newer", text)) == {minor}


@pytest.mark.slow
@pytest.mark.timeout(func_only=True)  # the limit must not cover the download
async def test_a_snapshot_is_taken_restored_and_deleted(own_cluster, helm, tmp_path):
    cluster, client = own_cluster, own_cluster.client
    assert (await client.request("GET", "/version"))["gitVersion"].startswith(f"v{OLDEST}")
    site = Site(cluster, tmp_path / "root")
    await client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}})
    driver = {"enabled": True, "root": str(site.root), "storageClass": {"create": True, "name": site.name}}
    values = {"localDriver": driver, "rbac": {"aggregateClusterRoles": True}}
    # With backups on, the server must accept every CRD. Then off, since their rights would hide any that is missing.
    await helm.run("install", "snapctl", CHART, values={**values, "controllers": {"backup": True}})
    await helm.run("upgrade", "snapctl", CHART, values=values)
    deployment, daemons = await client.get(DEPLOYMENT, "snapctl"), await client.get(DAEMON_SET, "snapctl-local-driver")

    async with running(cluster, deployment) as controller, running(cluster, daemons) as local_driver:
        scheduled = {"annotations": {"volume.kubernetes.io/selected-node": "worker"}}
        fill(folder := await site.add_claim(metadata=scheduled))
        original = tree(folder)
        await site.add_snapshot()
        await site.ready()
        assert len(site.snapshots_on_disk()) == 1
        with pytest.raises(ApiError, match="it cannot be changed"):  # so the CRDs' CEL rules are in force
            await site.change(SNAPSHOT, "snap", {"spec": {"source": {"persistentVolumeClaimName": "other"}}})

        (folder / "start.sh").unlink()
        assert tree(await site.claim_from("snap")) == original != tree(folder)

        await site.delete(SNAPSHOT, "snap")
        assert await client.list(CONTENT) == site.snapshots_on_disk() == []
        await site.delete(CLAIM, "data")
        await cluster.eventually(lambda: not folder.exists())
        assert "forbidden" not in (controller.output + local_driver.output).lower()
