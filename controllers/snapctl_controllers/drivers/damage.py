"""Marking a snapshot as not ready when a restore finds it damaged, so that nobody goes on relying on it."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from snapctl import Context
from snapctl_controllers.api import SnapshotError, VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import FOUND_DAMAGED
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import bound_name, driver_and_handle
from snapctl_controllers.drivers.protocol import DamagedSnapshotError

ClaimReconciler = Callable[[Claim, Context], Awaitable[None]]


def reporting_damage(provision: ClaimReconciler) -> ClaimReconciler:
    """Wrap the claims' reconciler, so that a `DamagedSnapshotError` shows in the status of the snapshot's content."""

    async def reconcile(claim: Claim, ctx: Context) -> None:
        # Looked up first: after a long copy, the snapshot's name may stand for other data.
        snapshot = ctx.cache[VolumeSnapshot].get(claim.restores_from) if claim.restores_from else None
        try:
            await provision(claim, ctx)
        except DamagedSnapshotError as error:
            if snapshot and (name := bound_name(snapshot)):
                await _mark_damaged(name, str(error), ctx)
            raise

    return reconcile


async def mark_sharers(damaged: VolumeSnapshotContent, message: str, ctx: Context) -> None:
    """Mark the other contents of the same data. A restore from a backup finds damage through a content of its own."""
    if stored := driver_and_handle(damaged):
        for content in ctx.cache[VolumeSnapshotContent].list(skip_unreadable=True):
            if content.ready and driver_and_handle(content) == stored:
                await _mark_damaged(content.metadata.name, message, ctx)


async def _mark_damaged(content_name: str, message: str, ctx: Context) -> None:
    """Make a ready content not ready. From then on its driver is asked again and again whether it was repaired."""
    content = await ctx.client.find(VolumeSnapshotContent, content_name)
    if content and (status := content.status) and content.ready:
        content = await ctx.client.patch(content, {"metadata": {"annotations": {FOUND_DAMAGED: "yes"}}}, guard=True)
        error = SnapshotError(time=ctx.now().replace(microsecond=0), message=message)
        await ctx.client.set_status(content, replace(status, ready_to_use=False, error=error))
