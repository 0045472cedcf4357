"""Pure rules: the manifests of the claims that filling and swapping create."""

from snapctl_controllers.api.keys import SCHEDULES_CREATED, STORK_SCHEDULE_CREATED
from snapctl_controllers.api.snapshots import GROUP
from snapctl_controllers.common.kinds import Manifest

# With these annotations a new claim would count as bound, or as already having its schedules.
_DROPPED_CLAIM_ANNOTATIONS = (
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/",
    STORK_SCHEDULE_CREATED,
    SCHEDULES_CREATED,
)
_CLAIM_FIELDS = ("accessModes", "resources", "volumeMode", "volumeAttributesClassName")


def unbound_claim(claim: Manifest, storage_class: str, snapshot: str) -> Manifest:
    """A copy of the claim that is bound to no volume, and restores from `snapshot`."""
    metadata = claim["metadata"]
    annotations = {
        key: value for key, value in metadata["annotations"].items() if not key.startswith(_DROPPED_CLAIM_ANNOTATIONS)
    }
    spec = {
        **{key: claim["spec"][key] for key in _CLAIM_FIELDS if key in claim["spec"]},
        "storageClassName": storage_class,
        "dataSource": {"apiGroup": GROUP, "kind": "VolumeSnapshot", "name": snapshot},
    }
    return {**claim, "metadata": {**metadata, "annotations": annotations}, "spec": spec}
