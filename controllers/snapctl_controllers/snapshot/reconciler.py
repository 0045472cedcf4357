"""Reconciling a VolumeSnapshot: create or bind its content, and copy the content's status to it."""

from collections.abc import Mapping
from typing import Any

from snapctl import AlreadyExistsError, ApiError, Context
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import (
    BOUND_FINALIZER,
    CLAIM_FINALIZER,
    CONTENT_FINALIZER,
    DRIVER_WARNING,
    FOUND_DAMAGED,
    SOURCE_FINALIZER,
)
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import bound_name, content_name, is_dynamic, points_back, was_taken
from snapctl_controllers.common.claim_settings import settings_annotation
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.failed_writes import block_on_api_error, warn_on_api_error
from snapctl_controllers.common.snapshot_status import status_from_content
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.drivers.protocol import FLAWED
from snapctl_controllers.snapshot import status
from snapctl_controllers.snapshot.claim_protection import ClaimGuard
from snapctl_controllers.snapshot.deletion import SnapshotDeleter
from snapctl_controllers.snapshot.errors import CREATION_FAILED
from snapctl_controllers.snapshot.planning import ContentPlanner, bound_volume, named_class


class SnapshotReconciler:
    """Takes each VolumeSnapshot from creation to deletion. Whatever blocks it goes into `status.error`."""

    def __init__(self, planner: ContentPlanner, guard: ClaimGuard, deleter: SnapshotDeleter) -> None:
        self._planner = planner
        self._guard = guard
        self._deleter = deleter

    async def reconcile(self, snapshot: VolumeSnapshot, ctx: Context) -> None:
        """Finish deleting the snapshot, or create its content, or copy the status of the content that it has."""
        if snapshot.metadata.deletion_timestamp is not None:
            await self._deleter.finish(snapshot, ctx)
            return
        try:
            status.check_source(snapshot)
            name = content_name(snapshot)
            if name is None:
                await _add_finalizers(snapshot, ctx)
                return
            content = ctx.cache[VolumeSnapshotContent].get(name)
            if content is None and is_dynamic(snapshot) and not (bound_name(snapshot) or was_taken(snapshot)):
                # The content's arrival brings the next pass. Under load it is ready by then, which saves a write.
                await self._create_content(name, snapshot, ctx)
            else:
                content = await self._check_and_bind(name, content, snapshot, ctx)
                await _copy_warning(snapshot, content, ctx)
                await _copy_status(snapshot, content, ctx)
        except Blocked as blocked:
            if not status.is_reported(snapshot, blocked):
                await ctx.set_status(status.with_error(snapshot, blocked, ctx.now()))
            ctx.warn(blocked.reason, str(blocked), lasting=True)
            if isinstance(blocked.__cause__, ApiError):
                raise blocked.__cause__ from None

    async def _create_content(self, name: str, snapshot: VolumeSnapshot, ctx: Context) -> None:
        """Add the finalizers to a new snapshot and its claim, and create its content."""
        snapshot_class = self._planner.snapshot_class(snapshot, ctx.cache)
        source = ctx.cache[Claim].get(snapshot.spec.source.persistent_volume_claim_name or "")
        record = settings_annotation(source, snapshot) if source and source.phase == "Bound" else {}
        written = await _add_finalizers(
            snapshot, ctx, snapshot_class.deletion_policy, snapshot_class.metadata.name, record
        )
        claim, volume = bound_volume(snapshot, ctx.cache)
        content = self._planner.content(name, snapshot, snapshot_class, volume, ctx.cache)
        if not written:
            await confirm_unchanged(snapshot, ctx)  # nothing would ever delete the content of one that is gone
        with block_on_api_error(CREATION_FAILED):
            async with self._guard.protecting(claim, ctx):
                try:
                    with warn_on_api_error(ctx, "CreateSnapshotContentFailed"):
                        await ctx.client.create(content)
                except AlreadyExistsError:
                    status.check_content(snapshot, await ctx.client.get(VolumeSnapshotContent, name))
                else:
                    ctx.event("CreatingSnapshot", f"waiting for driver {content.spec.driver} to take the snapshot")

    async def _check_and_bind(
        self, name: str, content: VolumeSnapshotContent | None, snapshot: VolumeSnapshot, ctx: Context
    ) -> VolumeSnapshotContent:
        """Return the content of a snapshot that should have one, binding it if it is pre-provisioned.

        Raises `Blocked` if the content is missing, or belongs to another snapshot.
        """
        class_name = snapshot.spec.volume_snapshot_class_name
        if class_name and not bound_name(snapshot) and not (content and points_back(content, snapshot)):
            named_class(class_name, ctx.cache)
        try:
            missing = status.content_missing(snapshot, name)
            if content is None and not status.is_reported(snapshot, missing):
                content = await ctx.client.find(VolumeSnapshotContent, name)
            if content is None:
                raise missing
            status.check_content(snapshot, content)
        except Blocked:
            await _add_finalizers(snapshot, ctx)
            raise
        await _add_finalizers(snapshot, ctx, content.spec.deletion_policy)
        if is_dynamic(snapshot):
            await self._protect_claim_again(snapshot, content, ctx)
            return content
        return await _bind(content, snapshot, ctx)

    async def _protect_claim_again(
        self, snapshot: VolumeSnapshot, content: VolumeSnapshotContent, ctx: Context
    ) -> None:
        """Put the finalizer back on the claim of a snapshot that is not cut yet.

        Upstream's controller, before a hand-over, can remove it while a second snapshot of the claim is under way.
        """
        if content.ready or was_taken(snapshot):
            return
        claim = ctx.cache[Claim].get(snapshot.spec.source.persistent_volume_claim_name or "")
        if claim is None or claim.metadata.deletion_timestamp or CLAIM_FINALIZER in claim.metadata.finalizers:
            return
        made, began = claim.metadata.creation_timestamp, content.metadata.creation_timestamp
        if made and began and made <= began:
            async with self._guard.protecting(claim, ctx):
                pass


async def _add_finalizers(
    snapshot: VolumeSnapshot, ctx: Context, policy: str = "", class_name: str = "", annotations: Mapping[str, str] = {}
) -> bool:
    """Add the snapshot's finalizers, default class and these annotations, in one write. Returns whether it wrote."""
    present = snapshot.metadata.finalizers
    wanted = [SOURCE_FINALIZER, BOUND_FINALIZER] if policy == "Delete" else [SOURCE_FINALIZER]
    patch: dict[str, Any] = {}
    if missing := [name for name in wanted if name not in present]:
        patch["metadata"] = {"finalizers": [*present, *missing]}
    if not annotations.items() <= snapshot.metadata.annotations.items():
        patch.setdefault("metadata", {})["annotations"] = annotations
    if class_name and not snapshot.spec.volume_snapshot_class_name:
        patch["spec"] = {"volumeSnapshotClassName": class_name}
    if patch:
        with block_on_api_error("SnapshotFinalizerError"):
            await ctx.client.patch(snapshot, patch, guard=True)
    return bool(patch)


async def _bind(content: VolumeSnapshotContent, snapshot: VolumeSnapshot, ctx: Context) -> VolumeSnapshotContent:
    """Bind a pre-provisioned content by writing the snapshot's UID and class to it."""
    spec: dict[str, Any] = {}
    if not content.spec.volume_snapshot_ref.uid:
        spec["volumeSnapshotRef"] = {"uid": snapshot.metadata.uid}
    class_name = snapshot.spec.volume_snapshot_class_name
    if class_name and not snapshot.ready and (spec or not content.spec.volume_snapshot_class_name):
        spec["volumeSnapshotClassName"] = class_name
    if not spec:
        return content
    finalizers = content.metadata.finalizers
    if content.metadata.deletion_timestamp is None and CONTENT_FINALIZER not in finalizers:
        finalizers = [*finalizers, CONTENT_FINALIZER]
    with block_on_api_error("SnapshotBindFailed"):
        return await ctx.client.patch(content, {"metadata": {"finalizers": finalizers}, "spec": spec})


async def _copy_warning(snapshot: VolumeSnapshot, content: VolumeSnapshotContent, ctx: Context) -> None:
    """Show damage and the driver's warning on the snapshot, since a namespace's users may not read its content."""
    error = content.status.error if content.status else None
    if FOUND_DAMAGED in content.metadata.annotations and error and error.message:
        ctx.warn("SnapshotDamaged", error.message, lasting=True)
    if warning := content.metadata.annotations.get(DRIVER_WARNING):
        ctx.warn(FLAWED, warning, lasting=True)
        if snapshot.metadata.annotations.get(DRIVER_WARNING) != warning:
            with warn_on_api_error(ctx, "SnapshotStatusUpdateFailed"):
                await ctx.client.patch(snapshot, {"metadata": {"annotations": {DRIVER_WARNING: warning}}})


async def _copy_status(snapshot: VolumeSnapshot, content: VolumeSnapshotContent, ctx: Context) -> None:
    """Copy the content's status to the snapshot, and record an event when it is cut and when it is ready."""
    new = status_from_content(snapshot, content)
    if new == snapshot.status:
        return
    with warn_on_api_error(ctx, "SnapshotStatusUpdateFailed"):
        await ctx.set_status(new)
    if new.creation_time and not (snapshot.status and snapshot.status.creation_time):
        ctx.event("SnapshotCreated", f"driver {content.spec.driver} has taken the snapshot")
    if new.ready_to_use and not snapshot.ready:
        ctx.event("SnapshotReady", "volumes can be restored from the snapshot")
