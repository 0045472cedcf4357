"""The values that shape the pods: extra volumes, and the security context."""

import pytest

from tests.chart.release import Helm, admit_pod, pod_of


def extras(name):
    return {
        "extraVolumes": [{"name": name, "secret": {"secretName": name}}],
        "extraVolumeMounts": [{"name": name, "mountPath": f"/etc/{name}: #1", "readOnly": True}],
    }


@pytest.mark.parametrize("backup", [{}, {"root": "/backups", "volume": {"emptyDir": {}}, "caConfigMap": "cas"}])
async def test_each_component_gets_its_own_extra_volumes_after_the_charts(cluster, tmp_path, backup):
    helm, values = Helm(tmp_path), {"controllers": {"backup": True}, "backup": backup}
    plain = helm.render(**values, localDriver={"enabled": True})
    extended = helm.render(
        **values, **extras("snapctl"), localDriver={"enabled": True, **extras("snapctl-local-driver")}
    )
    for kind, name in (("Deployment", "snapctl"), ("DaemonSet", "snapctl-local-driver")):
        expected = pod_of(plain[kind][name])
        expected["volumes"] += extras(name)["extraVolumes"]
        expected["containers"][0]["volumeMounts"] += extras(name)["extraVolumeMounts"]
        assert pod_of(extended[kind][name]) == expected
        await admit_pod(cluster, extended[kind][name])


async def test_on_openshift_the_pod_fixes_no_ids_and_is_still_restricted(cluster, tmp_path):
    helm = Helm(tmp_path)
    restricted = {"name": cluster.namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    await cluster.client.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": restricted})
    expected = pod_of(helm.render()["Deployment"]["snapctl"])
    assert [expected["securityContext"].pop(each) for each in ("runAsUser", "runAsGroup", "fsGroup")] == [65532] * 3
    manifests = helm.render(openshift={"enabled": True}, localDriver={"enabled": True})
    assert pod_of(manifests["Deployment"]["snapctl"]) == expected
    await admit_pod(cluster, manifests["Deployment"]["snapctl"])
    assert pod_of(manifests["DaemonSet"]["snapctl-local-driver"])["securityContext"]["runAsUser"] == 0
