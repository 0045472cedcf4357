"""The pure rules of filling and swapping."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from snapctl import Key, from_json
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.volumes.claims import bound_to, successor
from snapctl_controllers.volumes.filling import ERROR_GRACE, ClaimFailedError, State, attempts, failing
from snapctl_controllers.volumes.quota import exceeded_limit
from snapctl_controllers.volumes.workloads import uses_any
from tests.snapctl_controllers.backup.support import manifest

FAST = "fast.storageclass.storage.k8s.io"


def claim(size, storage_class="fast"):
    spec = {"storageClassName": storage_class, "resources": {"requests": {"storage": size}}}
    return manifest("v1", "PersistentVolumeClaim", "data", "shop", {"annotations": {}}, spec=spec)


@pytest.mark.parametrize(
    ("hard", "is_exceeded"),
    [
        ({"persistentvolumeclaims": "3"}, False),
        ({"persistentvolumeclaims": "2"}, True),
        ({"count/persistentvolumeclaims": "2"}, True),
        ({"requests.storage": "6Gi"}, False),
        ({"requests.storage": "6G"}, True),
        ({f"{FAST}/requests.storage": "4Gi"}, False),
        ({f"{FAST}/persistentvolumeclaims": "1"}, True),
        ({"slow.storageclass.storage.k8s.io/persistentvolumeclaims": "0", "pods": "0"}, False),
    ],
)
def test_which_quota_a_further_claim_exceeds(hard, is_exceeded):
    present = [from_json(Claim, each) for each in (claim("1Gi"), claim("2Gi", "slow"))]
    quota = manifest("v1", "ResourceQuota", "quota", spec={"hard": hard})
    assert bool(exceeded_limit([quota], present, from_json(Claim, claim("3Gi")))) == is_exceeded


@pytest.mark.parametrize(
    ("backed_up", "live", "filled", "wanted"),
    [("1Gi", "5Gi", "5Gi", "5Gi"), ("5Gi", "1Gi", "8Gi", "5Gi"), ("1Gi", "5Gi", "2Gi", "2Gi")],
)
def test_a_replaced_claim_does_not_shrink_but_fits_its_new_volume(backed_up, live, filled, wanted):
    volume = manifest("v1", "PersistentVolume", "new", spec={"capacity": {"storage": filled}})
    assert bound_to(successor(claim(backed_up), claim(live)), volume)["spec"] == claim(wanted)["spec"] | {
        "volumeName": "new"
    }


@pytest.mark.parametrize(
    ("name", "is_used"),
    [("logs", True), ("data-db-0", True), ("data-db-12", True), ("data-db-old-0", False), ("data", False)],
)
def test_which_claims_a_stateful_set_uses(name, is_used):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "logs"}}, {"name": "tmp", "emptyDir": {}}]
    spec = {"template": {"spec": {"volumes": volumes}}, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    assert uses_any(manifest("apps/v1", "StatefulSet", "db", spec=spec), [name]) == is_used


def test_a_drivers_error_is_fatal_once_it_lasts_unless_the_copy_may_go_on():
    since, key = datetime(2030, 1, 1, tzinfo=UTC), Key("shop", "data")
    early, late = (SimpleNamespace(now=lambda share=share: since + ERROR_GRACE * share) for share in (0.9, 1))
    assert failing(key, "code = NotFound", since, early).state is State.FAILING
    assert failing(key, "rpc error: code = DeadlineExceeded", since, late).state is State.FAILING
    with pytest.raises(ClaimFailedError, match="claim shop/data: code = NotFound"):
        failing(key, "code = NotFound", since, late)


def test_a_conflict_of_kubernetes_own_binder_is_no_error_of_the_driver():
    binder, driver = (
        {"reason": "ProvisioningFailed", "source": {"component": component}, "metadata": {"resourceVersion": "1"}}
        for component in ("persistentvolume-controller", "disk.example.com_provisioner-0")
    )
    assert attempts([binder, driver]) == [driver]
