"""Finding out how far a claim is filled from its snapshot, and what its driver has to say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from snapctl import Context, Key, printable
from snapctl_controllers.api.keys import BOUND_BY_CONTROLLER, SELECTED_NODE
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.volumes.claims import NewClaim
from snapctl_controllers.volumes.live import LiveObjects

# Drivers are called again after an error, and often succeed.
ERROR_GRACE = timedelta(seconds=45)
# The gRPC codes with which a CSI call ends while the work goes on, or while the driver restarts. Only the text of an
# event or a status has them.
_PASSING = ("DeadlineExceeded", "deadline exceeded", "code = Aborted", "code = Unavailable", "code = Canceled")


class State(Enum):
    """How far a claim has come."""

    WORKING = auto()
    FAILING = auto()
    """The driver reports an error, which may yet pass."""
    NEEDS_A_POD = auto()
    """It is filled when the scheduler places the first pod that uses it."""
    READY_TO_SWAP = auto()
    DONE = auto()
    KEPT = auto()
    """A claim of that name exists, and is not to be replaced."""


@dataclass(frozen=True)
class Progress:
    """A claim's state, what it waits for, and the name of its new volume once it is done."""

    state: State
    reason: str = ""
    volume: str = ""


class ClaimFailedError(FatalError):
    """One claim cannot get its new volume."""

    def __init__(self, claim: Key, cause: str) -> None:
        super().__init__(f"claim {claim}: {cause}")
        self.claim, self.cause = claim, cause


class FillFailedError(ClaimFailedError):
    """The claim's snapshot does not fill a volume. Another source of its data may."""


def working(reason: str) -> Progress:
    return Progress(State.WORKING, reason)


def failing(claim: Key, message: str, since: datetime | None, ctx: Context) -> Progress:
    """The progress of a claim whose driver has reported errors `since`. Raises `FillFailedError` if they last."""
    message = printable(" ".join(message.split()))[:500]
    if since and ctx.now() - since >= ERROR_GRACE and not any(code in message for code in _PASSING):
        raise FillFailedError(claim, message)
    return Progress(State.FAILING, message)


def check_patience(new: NewClaim, since: datetime | None, waiting: Progress, ctx: Context) -> Progress:
    """Return what the claim waits for. Raises `FillFailedError` once that has lasted longer than it may."""
    if new.patience and since and ctx.now() - since >= new.patience:
        raise FillFailedError(
            new.key, f"{waiting.reason}; that has lasted {new.patience.total_seconds() / 60:g} minutes"
        )
    return waiting


async def fill_progress(claim: Claim, new: NewClaim, live: LiveObjects, ctx: Context) -> Progress:
    """How far `claim` is filled with the data for `new`. Raises `ClaimFailedError` if it never will be.

    Only a bound volume that was provisioned for the claim proves that the data exists. A content that we made
    is `readyToUse` whatever its handle, unless the driver can list its snapshots.
    """
    if claim.phase == "Bound":
        if new.snapshot and claim.restores_from == new.snapshot and not await has_its_own_volume(claim, ctx):
            raise ClaimFailedError(
                new.key,
                f"Kubernetes bound the existing volume {claim.spec.volume_name} instead of restoring into a new one; "
                "use a StorageClass that has no unclaimed volumes",
            )
        return Progress(State.DONE, volume=claim.spec.volume_name)
    if claim.spec.volume_name and not claim.restores_from:
        return working("waiting for Kubernetes to bind it")
    if new.needs_a_node and SELECTED_NODE not in claim.metadata.annotations and not new.patience:
        return Progress(State.NEEDS_A_POD, "its StorageClass fills it when the first pod uses it")
    return check_patience(new, claim.metadata.creation_timestamp, await _provisioning(claim, new, live, ctx), ctx)


async def _provisioning(claim: Claim, new: NewClaim, live: LiveObjects, ctx: Context) -> Progress:
    """What the events of a pending claim say."""
    events = attempts(await live.events_of(claim))
    if not (failures := [each for each in events if each["reason"] == "ProvisioningFailed"]):
        return working(f"waiting for {new.storage_class.provisioner} to fill its volume")
    since = min(datetime.fromisoformat(each["metadata"]["creationTimestamp"]) for each in failures)
    is_trying_again = events[-1] is not failures[-1]
    return failing(new.key, failures[-1].get("message", ""), None if is_trying_again else since, ctx)


def attempts(events: Sequence[Manifest]) -> list[Manifest]:
    """The events that mark the start or the failure of an attempt to provision, in the order of their last change."""
    found = [each for each in events if each.get("reason") in ("Provisioning", "ProvisioningFailed")]
    # Kubernetes' binder reports its own write conflicts under the same reason, and never takes them back.
    found = [each for each in found if each.get("source", {}).get("component") != "persistentvolume-controller"]
    # Timestamps have whole seconds, and an attempt can begin and fail within one.
    return sorted(found, key=lambda each: each["metadata"]["resourceVersion"].zfill(20))


async def has_its_own_volume(claim: Claim, ctx: Context) -> bool:
    """Whether the claim's volume was provisioned for it. Kubernetes also binds an idle one, data source or not."""
    if claim.spec.volume_name.endswith(claim.metadata.uid):
        return True
    volume = await ctx.client.find(Volume, claim.spec.volume_name)
    if volume is None or BOUND_BY_CONTROLLER in volume.metadata.annotations:
        return False
    made, asked = volume.metadata.creation_timestamp, claim.metadata.creation_timestamp
    return bool(made and asked and made >= asked)
