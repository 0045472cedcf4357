"""The local driver's StorageClass."""

import pytest

from snapctl import untyped
from snapctl.testing import find_program
from tests.chart.release import CHART, DAEMON_SET, Helm, running
from tests.release.sites import Site
from tests.support.processes import started
from tests.support.storage import claim_manifest

IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


@pytest.mark.parametrize("driver", [{"enabled": True}, {"storageClass": {"create": True}}])
def test_there_is_none_unless_asked_for_with_the_driver(tmp_path, driver):
    assert "StorageClass" not in Helm(tmp_path).render(localDriver=driver)


def test_it_is_the_default_class_only_if_asked(tmp_path):
    def rendered(**settings):
        driver = {"enabled": True, "storageClass": {"create": True, **settings}}
        (found,) = Helm(tmp_path).render(localDriver=driver)["StorageClass"].values()
        return found["metadata"]["name"], found["metadata"].get("annotations"), found["reclaimPolicy"]

    assert rendered() == ("snapctl-local", None, "Delete")
    assert rendered(name="1", defaultClass=True, reclaimPolicy="Retain") == ("1", {IS_DEFAULT: "true"}, "Retain")


@pytest.mark.slow
async def test_the_scheduler_puts_a_volume_where_the_driver_runs(own_cluster, helm, tmp_path):
    cluster, client = own_cluster, own_cluster.client
    site = Site(cluster, tmp_path / "root")
    selector = {"example.com/disk": "true", "node-role.kubernetes.io/worker": ""}
    for name, labels in (("worker", selector), ("diskless", {})):
        metadata = {"name": name, "labels": {**labels, "kubernetes.io/hostname": name}}
        room = {"pods": "10", "cpu": "1", "memory": "1Gi"}
        await client.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": room}})
    storage_class = {"create": True, "defaultClass": True}
    driver = {"enabled": True, "root": str(site.root), "nodeSelector": selector, "storageClass": storage_class}
    await helm.run("install", "snapctl", CHART, values={"localDriver": driver})

    prefer_diskless = {"matchExpressions": [{"key": "example.com/disk", "operator": "DoesNotExist"}]}
    spec = {
        "containers": [{"name": "app", "image": "none"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "tolerations": [{"operator": "Exists"}],
        "affinity": {
            "nodeAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": prefer_diskless}]
            }
        },
    }
    flags = [f"--kubeconfig={cluster.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
    async with (
        started(*flags, program=find_program("kube-scheduler", "kubernetes-server==1.34.3")),
        running(cluster, await client.get(DAEMON_SET, "snapctl-local-driver")),
    ):
        claim = await client.create(claim_manifest("data"))
        assert claim["spec"]["storageClassName"] == "snapctl-local"
        await cluster.eventually(lambda: cluster.events(claim, "WaitForFirstConsumer"))
        await client.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": spec})
        assert (folder := await site.folder()).is_dir() and folder.is_relative_to(site.root)
        pod = await cluster.wait_for(untyped("v1", "Pod"), "app", lambda pod: pod["spec"]["nodeName"])
        assert pod["spec"]["nodeName"] == "worker"
