"""Finding the pending claims that still restore from a deleted snapshot, and so delay its deletion."""

import asyncio
from weakref import WeakValueDictionary

from cachetools import TTLCache

from snapctl import Context, Index, Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import PROVISIONER_FINALIZER
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import blocks_deletion
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS, list_restoring_claims, restoring_claims

TERMINATING_SNAPSHOTS_BY_NAMESPACE = Index(
    VolumeSnapshot, lambda snapshot: snapshot.metadata.namespace if snapshot.metadata.deletion_timestamp else None
)


class PendingRestores:
    """Finds the claims that block a snapshot's deletion. Deletions in one namespace share one live read."""

    def __init__(self) -> None:
        # The UIDs of snapshots that no claim blocks. That cannot change, since only claims older than a deletion count.
        self._free: TTLCache[str, bool] = TTLCache(maxsize=65536, ttl=600)
        self._reading = WeakValueDictionary[str, asyncio.Lock]()

    async def blocking_claims(self, snapshot: VolumeSnapshot, ctx: Context) -> list[Claim]:
        """Return the pending claims that still need the deleted snapshot's data.

        The cache may lack a claim made just before the deletion, so an empty answer is confirmed live. If only the live
        read shows a claim, another pass is asked for.
        """
        cached = ctx.cache[Claim].by(PENDING_CLAIMS_BY_SNAPSHOT, Key.of(snapshot))
        if holders := [claim for claim in cached if blocks_deletion(claim, snapshot)]:
            return holders
        if PROVISIONER_FINALIZER in snapshot.metadata.finalizers:  # the claim may be in any namespace
            return [claim for claim in await list_restoring_claims(None, ctx) if blocks_deletion(claim, snapshot)]

        namespace = snapshot.metadata.namespace
        async with self._reading.setdefault(namespace, asyncio.Lock()):
            if snapshot.metadata.uid in self._free:
                return []
            # One read answers for every snapshot whose deletion was known before it began.
            deleted = ctx.cache[VolumeSnapshot].by(TERMINATING_SNAPSHOTS_BY_NAMESPACE, namespace, skip_unreadable=True)
            restoring = await restoring_claims(namespace, ctx)
            wanted = {claim.restores_from for claim in restoring}
            self._free.update({each.metadata.uid: True for each in deleted if Key.of(each) not in wanted})
        if holders := [claim for claim in restoring if blocks_deletion(claim, snapshot)]:
            ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
        return holders
