"""Upgrading from the released chart, whose values lack every key that was added since."""

import pytest
import yaml

from snapctl import untyped
from snapctl_controllers.api.backups import STORK_VERSION
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from tests.chart.release import CHART, DAEMON_SET, DEPLOYMENT, Helm, pod_of, released_chart, running
from tests.release.sites import RBAC, STORAGE_CLASS, Site, fill, tree
from tests.snapctl_controllers.backup.support import manifest

ROLE = untyped(RBAC, "ClusterRole")
ON = {"enabled": True}
EVERYTHING = {
    "controllers": {"backup": True},
    "enableRules": True,
    "enableDistributedSnapshotting": True,
    "backup": {"adminNamespace": "backup-admin", "root": "/backups", "volume": {"emptyDir": {}}},
    "localDriver": ON,
    "monitoring": {"serviceMonitor": ON, "prometheusRule": ON, "dashboard": ON},
}


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_the_released_values_still_give_their_objects_flags_and_volumes(tmp_path, values):
    helm = Helm(tmp_path)
    defaults = released_chart() / "values.yaml"
    texts = [
        helm.succeed("template", "snapctl", chart, f"--values={defaults}", values=values)
        for chart in (released_chart(), CHART)
    ]
    old, new = (
        {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each} for text in texts
    )
    assert old.keys() <= new.keys()
    for_movers = {("Namespace", "snapctl-movers"), ("ServiceAccount", "snapctl-mover")} if values else set()
    assert {key for key in new.keys() - old.keys() if key[0] != "CustomResourceDefinition"} == for_movers
    for key in [key for key in old if key[0] in ("Deployment", "DaemonSet")]:
        before, after = pod_of(old[key]), pod_of(new[key])
        assert before["securityContext"] == after["securityContext"]
        assert [each for each in before["volumes"] if each not in after["volumes"]] == []
        after["containers"][0]["args"] = [each.replace(",group,", ",") for each in after["containers"][0]["args"]]
        for field in ("args", "volumeMounts"):
            assert [each for each in before["containers"][0][field] if each not in after["containers"][0][field]] == []


@pytest.mark.slow
async def test_a_released_installation_is_upgraded_with_its_own_values(own_cluster, helm, tmp_path):
    cluster, client = own_cluster, own_cluster.client
    site = Site(cluster, tmp_path / "root")
    await client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}})
    values = {"replicas": 3, "enableRules": True, "localDriver": {**ON, "root": str(site.root)}}
    await helm.run("install", "snapctl", released_chart(), values=values)
    released = await client.get(DEPLOYMENT, "snapctl")

    await helm.run("upgrade", "snapctl", CHART, "--reuse-values")
    assert "extraVolumes" not in yaml.safe_load(await helm.run("get", "values", "snapctl", "--all"))
    deployment = await client.get(DEPLOYMENT, "snapctl")
    assert deployment["spec"]["replicas"] == 3
    assert pod_of(deployment)["securityContext"] == pod_of(released)["securityContext"]
    assert await client.list(STORAGE_CLASS) == []
    assert await client.find(ROLE, f"{cluster.namespace}:snapctl:view") is None

    daemons = await client.get(DAEMON_SET, "snapctl-local-driver")
    async with running(cluster, deployment) as controller, running(cluster, daemons) as driver:
        await site.add_storage_class()
        fill(folder := await site.add_claim())
        await site.add_snapshot()
        await site.ready()
        assert tree(await site.claim_from("snap")) == tree(folder)
        assert "forbidden" not in (controller.output + driver.output).lower()

    # Each new switch works alone, although the keys beside it are still absent.
    switches = ["localDriver.storageClass.create", "rbac.aggregateClusterRoles", "openshift.enabled"]
    switches += ["controllers.rollback"]
    await helm.run("upgrade", "snapctl", CHART, "--reuse-values", *(f"--set={each}=true" for each in switches))
    storage_class = await client.get(STORAGE_CLASS, "snapctl-local")
    expected = helm.render(localDriver={**ON, "storageClass": {"create": True}})["StorageClass"]["snapctl-local"]
    assert storage_class["reclaimPolicy"] == expected["reclaimPolicy"]
    assert "is-default-class" not in str(storage_class)
    assert (await client.get(ROLE, f"{cluster.namespace}:snapctl:view"))["rules"]
    deployment = await client.get(DEPLOYMENT, "snapctl")
    assert "runAsUser" not in pod_of(deployment)["securityContext"]
    async with running(cluster, deployment) as controller, running(cluster, daemons):
        await client.create(manifest(STORK_VERSION, "VolumeSnapshotRestore", "back", spec={"sourceName": "snap"}))
        await cluster.wait_for(VolumeSnapshotRestore, "back", lambda it: it.status.status == "Successful", timeout=90)
        assert "forbidden" not in controller.output.lower()

    # The command in docs/install.md brings in the new defaults, and keeps what was set.
    await helm.run("upgrade", "snapctl", CHART, "--reset-then-reuse-values")
    values = yaml.safe_load(await helm.run("get", "values", "snapctl", "--all"))
    assert (values["extraVolumes"], values["replicas"], values["openshift"]) == ([], 3, ON)
