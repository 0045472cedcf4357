from snapctl_controllers.volumes.claims import unbound_claim
from tests.snapctl_controllers.backup.support import manifest


def test_a_restored_claim_is_unbound_and_has_had_no_schedules():
    annotations = {
        "stork.libopenstorage.org/snapshot-schedule-created": "yes",
        "pv.kubernetes.io/bind-completed": "yes",
    }
    old = manifest(
        "v1", "PersistentVolumeClaim", "c", "n", {"annotations": {**annotations, "a": "b"}}, spec={"volumeName": "v"}
    )
    claim = unbound_claim(old, "fast", "snap")
    assert claim["metadata"]["annotations"] == {"a": "b"}
    assert claim["spec"].keys() == {"storageClassName", "dataSource"}
