"""Whether a claim has to wait for a pod before it gets a volume."""

from snapctl_controllers.api.keys import SELECTED_NODE
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.drivers import installed_drivers


def waits_for_pod(claim: Claim, storage_class: StorageClass) -> bool:
    """Whether the claim gets a volume only once a pod uses it. A driver in process restores at once in any mode."""
    at_once = claim.restores_from and any(each.name == storage_class.provisioner for each in installed_drivers())
    placed = SELECTED_NODE in claim.metadata.annotations
    return storage_class.volume_binding_mode == "WaitForFirstConsumer" and not at_once and not placed
