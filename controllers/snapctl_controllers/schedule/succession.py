"""Telling a claim that was restored, or bound to its volume again, from one that was re-created empty."""

import re

from snapctl import Cache
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import RESTORED_BY, SCHEDULE_UID
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.schedule.contents import ClaimId
from snapctl_controllers.schedule.last_runs import LastRuns

# A provisioner names a volume after its first claim's UID, so no other volume ever has that name.
_UNIQUE_VOLUME = re.compile(r".*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def lives_on(last: LastRuns, cache: Cache) -> bool:
    """Whether there is evidence that the next claim of the same name took over this claim's data."""
    if last.claim is None or last.successor is None:
        return False
    successor, run = last.successor
    volume = last.newest.contents.held[last.claim]
    if volume == run.contents.held[successor] and _UNIQUE_VOLUME.fullmatch(volume):
        return True
    if (claim := cache[Claim].get(last.claim.key)) is None:
        return False
    metadata = claim.metadata
    current = ClaimId.of(metadata.namespace, metadata.name, metadata.uid)
    if not (last.claim.uid and successor.uid):  # a run that names no UID is of the claim that existed by then
        made, taken = metadata.creation_timestamp, last.newest.created
        if last.claim == current or (not last.claim.uid and made and taken and made <= taken):
            return True
    return successor == current and _was_restored(claim, cache)


def _was_restored(claim: Claim, cache: Cache) -> bool:
    """Whether a restore filled the claim, or it was made from a scheduled snapshot of a claim of its name."""
    source = claim.restores_from
    if RESTORED_BY in claim.metadata.annotations:
        # A restore also creates claims of which the backup holds no data. Those get a blank volume of their own.
        return source is not None or not claim.spec.volume_name.endswith(claim.metadata.uid)
    snapshot = cache[VolumeSnapshot].get(source) if source and source.namespace == claim.metadata.namespace else None
    return (
        snapshot is not None
        and SCHEDULE_UID in snapshot.metadata.labels
        and snapshot.spec.source.persistent_volume_claim_name == claim.metadata.name
    )
