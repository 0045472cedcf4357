"""The Volumes stage of a restore: creating its claims, and reporting how far each has come."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from snapctl import ApiError, Context
from snapctl_controllers.api.backups import ApplicationRestore, RestoreVolume
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import IN_PROGRESS, PENDING, RETAINED, SUCCESSFUL
from snapctl_controllers.restore.plan import Plan, PlannedVolume
from snapctl_controllers.restore.validation import replaces_existing
from snapctl_controllers.volumes.filling import ensure_snapshot
from snapctl_controllers.volumes.replacement import delete_old_claims


async def advance_volumes(restore: ApplicationRestore, plan: Plan, ctx: Context) -> list[RestoreVolume]:
    """Take the next step for each volume, and return the entries for `status.volumes`.

    No claim is replaced until the storage has confirmed every snapshot.
    """
    with _fatal_if_invalid():
        problems = [
            await ensure_snapshot(each.to_fill, each.target, restore, ctx) if each.to_fill else ""
            for each in plan.volumes
        ]
        if any(problems):
            return [_entry(each, PENDING, problem) for each, problem in zip(plan.volumes, problems, strict=True)]
        uid = restore.metadata.uid
        claims = {each.target: ctx.cache[Claim].get(each.target) for each in plan.volumes}
        old = [
            (claim, each.to_fill)
            for each in plan.volumes
            if each.to_fill and (claim := claims[each.target]) and claim.metadata.annotations.get(RESTORED_BY) != uid
        ]
        if old and replaces_existing(plan.spec):
            await delete_old_claims(old, plan.workloads, ctx)
        return [await _fill(each, claims[each.target], uid, ctx) for each in plan.volumes]


async def _fill(volume: PlannedVolume, claim: Claim | None, restore_uid: str, ctx: Context) -> RestoreVolume:
    """Create the new claim once its name is free, and return its entry for the status."""
    if volume.to_fill is None:
        return _entry(volume, RETAINED, "a claim of that name exists")
    if claim is None:
        await ctx.client.create(volume.to_fill.claim)
    elif claim.metadata.annotations.get(RESTORED_BY) != restore_uid:
        return _entry(volume, PENDING, "waiting for the old claim to go; stop the pods that use it")
    elif claim.phase == "Bound":
        return replace(_entry(volume, SUCCESSFUL, ""), restore_volume=claim.spec.volume_name)
    if volume.to_fill.waits_for_a_pod:
        return _entry(volume, SUCCESSFUL, "its StorageClass fills it when the first pod uses it")
    return _entry(volume, IN_PROGRESS, "waiting for the claim to be bound; see its events")


def _entry(volume: PlannedVolume, status: str, reason: str) -> RestoreVolume:
    """A volume's entry for `status.volumes`."""
    stored = volume.stored
    return RestoreVolume(
        persistent_volume_claim=stored.persistent_volume_claim,
        persistent_volume_claim_uid=stored.persistent_volume_claim_uid,
        source_namespace=stored.namespace,
        source_volume=stored.volume,
        driver_name=stored.driver_name,
        total_size=stored.total_size,
        status=status,
        reason=reason,
    )


@contextmanager
def _fatal_if_invalid() -> Iterator[None]:
    """Turn the API server's rejection of an invalid object into a `FatalError`."""
    try:
        yield
    except ApiError as error:
        if error.code not in (400, 422):
            raise
        raise FatalError(str(error)) from None
