import json

import pytest

from snapctl_controllers.archive.stored_form import cleaned
from snapctl_controllers.backup.selection import why_skipped
from tests.snapctl_controllers.backup.support import RBAC, manifest


@pytest.mark.parametrize(
    ("obj", "skipped"),
    [
        (manifest("v1", "ConfigMap", "kube-root-ca.crt", data={"ca.crt": ""}), True),
        (manifest("v1", "ConfigMap", "kube-root-ca.crt", data={"mine": ""}), False),
        (manifest("v1", "ConfigMap", "openshift-service-ca.crt"), False),
        (manifest("v1", "Service", "kubernetes", "default"), True),
        (manifest("v1", "Service", "kubernetes", "shop"), False),
        (manifest("example.com/v1", "Service", "kubernetes", "default"), False),
        (manifest("v1", "ServiceAccount", "default"), True),
        (manifest("v1", "ServiceAccount", "default", imagePullSecrets=[{"name": "registry"}]), False),
        (manifest("v1", "Secret", "default-token-of-mine"), False),
        (manifest("v1", "Secret", "s", metadata={"ownerReferences": [{"apiVersion": "v1", "kind": "Pod"}]}), True),
        (manifest("v1", "Secret", "s", metadata={"ownerReferences": [{"apiVersion": "a.b/v1", "kind": "Pod"}]}), False),
        (manifest("v1", "PersistentVolumeClaim", "c", metadata={"labels": {"snapctl.io/swap-owner": "1"}}), True),
        (manifest(RBAC, "Role", "system:x"), False),
        (manifest(RBAC, "Role", "x", metadata={"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}), True),
    ],
)
def test_what_the_cluster_makes_is_skipped(obj, skipped):
    assert bool(why_skipped(obj)) == skipped


def test_cleaning_unties_services_and_jobs():
    def service(address, **options):
        return cleaned(manifest("v1", "Service", "s", spec={"clusterIP": address}), **options)["spec"]

    assert (service("10.0.0.1"), service("None")) == ({}, {"clusterIP": "None"})
    assert service("10.0.0.1", keep_addresses=True) == {"clusterIP": "10.0.0.1"}
    labels = {"controller-uid": "1", "app": "a"}
    spec = {"selector": {"matchLabels": dict(labels)}, "template": {"metadata": {"labels": dict(labels)}}}
    job = json.dumps(cleaned(manifest("batch/v1", "Job", "j", metadata={"labels": labels, "uid": "1"}, spec=spec)))
    assert "uid" not in job and job.count('"app"') == 3
