"""Keeping a claim from being deleted while a snapshot of it is taken, with a finalizer.

All the claim's snapshots and groups share that finalizer, and no version check notices a content that appears while it
is being removed. So it is decided for each claim, under a lock that each of them holds until its content exists.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from snapctl import ConflictError, Context, Key
from snapctl_controllers.api.keys import CLAIM_FINALIZER
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.claim_users import snapshot_using
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.failed_writes import warn_on_api_error
from snapctl_controllers.common.source_claims import finalizer_lock, is_group_source, warn_if_deleted
from snapctl_controllers.snapshot.errors import CREATION_FAILED


class ClaimGuard:
    """Adds and removes the finalizer that protects a claim while it is being snapshotted."""

    @asynccontextmanager
    async def protecting(self, claim: Claim, ctx: Context) -> AsyncIterator[None]:
        """Add the finalizer to the claim, and keep it there throughout the block.

        Raises `Blocked` if it is too late.
        """
        async with finalizer_lock(claim):
            if CLAIM_FINALIZER in claim.metadata.finalizers:
                # The cache may not show yet that the finalizer was removed.
                live = await ctx.client.get(Claim, claim.metadata.name)
                if live.metadata.uid != claim.metadata.uid:
                    raise ConflictError(f"claim {Key.of(claim)} was replaced by another of the same name", 409)
                claim = live
            if claim.metadata.deletion_timestamp and CLAIM_FINALIZER not in claim.metadata.finalizers:
                raise Blocked(CREATION_FAILED, f"claim {claim.metadata.name} is being deleted; snapshot another")
            await ctx.client.change_finalizers(claim, add=[CLAIM_FINALIZER])
            yield

    async def release(self, claim: Claim, ctx: Context) -> None:
        """Remove the finalizer from the claim, once no snapshot or content needs it. A group releases its own."""
        if CLAIM_FINALIZER not in claim.metadata.finalizers or is_group_source(claim):
            return
        async with finalizer_lock(claim):
            if holder := await snapshot_using(Key.of(claim), ctx):
                warn_if_deleted(claim, holder, ctx)
            else:
                with warn_on_api_error(ctx, "ErrorPVCFinalizer"):
                    await ctx.change_finalizers(remove=[CLAIM_FINALIZER])
