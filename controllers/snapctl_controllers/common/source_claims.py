"""The claims that snapshots and group snapshots are taken of: finding their volumes, and sharing their finalizer."""

import asyncio
from weakref import WeakValueDictionary

from snapctl import Cache, Context, Key
from snapctl_controllers.api.keys import GROUP_SOURCE
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.errors import Blocked

_LOCKS = WeakValueDictionary[str, asyncio.Lock]()


def finalizer_lock(claim: Claim) -> asyncio.Lock:
    """The lock to hold from adding a claim's finalizer until the content exists, and while removing the finalizer."""
    return _LOCKS.setdefault(claim.metadata.uid, asyncio.Lock())


def is_group_source(claim: Claim) -> bool:
    """Whether a group has marked the claim's finalizer as needed. The mark is the claim's UID, so a copy is void."""
    return claim.metadata.annotations.get(GROUP_SOURCE) == claim.metadata.uid


def warn_if_deleted(claim: Claim, holder: str, ctx: Context) -> None:
    """Tell whoever has deleted the claim what it is waiting for."""
    if claim.metadata.deletion_timestamp:
        message = f"the claim is kept until {holder} is ready; delete that to release the claim now"
        ctx.warn("PVCDeletePending", message, lasting=True)


def volume_of(claim: Claim, cache: Cache, reason: str) -> Volume:
    """The claim's volume. Raises `Blocked` with `reason` unless the two are bound together."""
    name = claim.metadata.name
    if claim.phase != "Bound":
        raise Blocked(reason, f"claim {name} is not bound; the snapshot goes ahead once it is")
    volume = cache[Volume].get(claim.spec.volume_name)
    if volume is None:
        raise Blocked(reason, f"volume {claim.spec.volume_name} of claim {name} does not exist; check the claim")
    holder = volume.spec.claim_ref
    if not (holder and volume.claim_key == Key.of(claim) and holder.uid in ("", claim.metadata.uid)):
        raise Blocked(reason, f"volume {volume.metadata.name} is not bound to claim {name}; check its claimRef")
    return volume


def claim_matters(old: Claim | None, new: Claim | None) -> bool:
    """Whether a change to a claim should wake its snapshots and groups.

    A change to our own finalizer should not: it would cut the backoff of a failing snapshot short.
    """
    if old is None or new is None:
        return True
    before, after = (
        (each.spec, each.status, each.metadata.deletion_timestamp, each.metadata.labels) for each in (old, new)
    )
    return before != after
