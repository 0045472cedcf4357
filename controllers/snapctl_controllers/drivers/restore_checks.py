"""Pure rules: whether a driver can provision a claim, and restore its snapshot into it."""

from snapctl import Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import ALLOW_MODE_CHANGE
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import blocks_deletion, points_back
from snapctl_controllers.common.errors import Blocked


class ProvisioningBlocked(Blocked):
    """A claim cannot get its volume until something changes. `cause` says why, and `advice` what to do."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__("ProvisioningFailed", f"{cause}; {advice}")
        self.cause, self.advice = cause, advice


def requested_bytes(claim: Claim) -> int:
    """The size that the claim asks for, in bytes."""
    from kubernetes.utils.quantity import parse_quantity  # the package costs 25 MiB

    return int(parse_quantity(claim.spec.resources.requests.storage))  # type: ignore[no-untyped-call]


def check_claim(claim: Claim) -> None:
    """Raise `ProvisioningBlocked` if the claim asks for something that drivers in process cannot provide."""
    if claim.spec.volume_mode == "Block":
        raise ProvisioningBlocked("only volumes with a file system can be made", "leave volumeMode out")
    if claim.spec.selector:
        raise ProvisioningBlocked("a new volume cannot meet a selector", "leave it out")
    source = claim.spec.data_source_ref or claim.spec.data_source
    if source is not None and claim.restores_from is None:
        raise ProvisioningBlocked(
            f"a {source.kind} cannot be the source here", "snapshot it, and restore from the snapshot"
        )
    if claim.restores_from and claim.restores_from.namespace != claim.metadata.namespace:
        raise ProvisioningBlocked(f"snapshot {claim.restores_from} is in another namespace", "restore it there")


def restorable_handle(
    claim: Claim, snapshot: VolumeSnapshot | None, content: VolumeSnapshotContent | None, driver: str
) -> str:
    """The handle of the snapshot to restore into the claim. Raises `ProvisioningBlocked` if it cannot be used."""
    if snapshot is None:
        raise ProvisioningBlocked(
            f"snapshot {claim.restores_from} does not exist", "the restore goes ahead once it does"
        )
    key = Key.of(snapshot)
    if snapshot.metadata.deletion_timestamp and not blocks_deletion(claim, snapshot):
        raise ProvisioningBlocked(f"snapshot {key} was deleted before this claim was made", "restore from another")
    if content is None or not points_back(content, snapshot):
        raise ProvisioningBlocked(f"snapshot {key} has no content", "the restore goes ahead once it is ready")
    if content.spec.driver != driver:
        raise ProvisioningBlocked(
            f"snapshot {key} is from driver {content.spec.driver}", "use a StorageClass of that driver"
        )
    status = content.status
    if not (snapshot.ready and status and status.snapshot_handle) or status.ready_to_use is False:
        error = f": {status.error.message}" if status and status.error and status.error.message else ""
        raise ProvisioningBlocked(f"snapshot {key} is not ready{error}", "the restore goes ahead once it is ready")
    if requested_bytes(claim) < (status.restore_size or 0):
        raise ProvisioningBlocked(
            f"snapshot {key} needs {status.restore_size} bytes", "make a claim that asks for at least that"
        )
    modes = {content.spec.source_volume_mode, claim.spec.volume_mode} - {None}
    allowed = content.metadata.annotations.get(ALLOW_MODE_CHANGE) in ("1", "t", "T", "true", "True", "TRUE")
    if len(modes) > 1 and not allowed:
        raise ProvisioningBlocked(
            f"snapshot {key} has another volumeMode", f"annotate its content with {ALLOW_MODE_CHANGE}=true"
        )
    return status.snapshot_handle
