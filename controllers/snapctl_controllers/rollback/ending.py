"""Ending a rollback: letting go of the old volumes or giving them back, starting the workloads, and the result."""

from collections.abc import Mapping

from snapctl import ApiError, Context, Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.left_out import first_few
from snapctl_controllers.common.progress import FAILED, SUCCESSFUL
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.rollback.safety import read_safety, usable_names
from snapctl_controllers.rollback.state import Rollback
from snapctl_controllers.volumes.admission import is_refusal
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume
from snapctl_controllers.volumes.undo import undo_swaps


async def wind_up(rollback: Rollback, ctx: Context) -> str:
    """Take the next step towards claims that are all old or all new, and workloads that run. Returns its wait, or "".

    Safety snapshots that the swap never relied on are deleted first. They may be incomplete, or be cut after the
    workloads have started, and would then pass for a restore point.
    """
    safety = await read_safety(rollback, ctx.client)
    if rollback.record.stage == "Protecting":
        for snapshot in safety.values():
            await _discard(snapshot, ctx)
    usable = usable_names(safety)
    saved = [key for key in rollback.keys if key.name in usable]
    return await undo_swaps(rollback.uid, ctx, saved=saved, is_too_late=await _has_let_go(rollback, ctx))


async def _discard(snapshot: VolumeSnapshot, ctx: Context) -> None:
    """Delete a safety snapshot. If that is refused it only warns, since the workloads are waiting to start."""
    try:
        if not snapshot.metadata.deletion_timestamp:
            await ctx.client.delete(snapshot)
    except ApiError as error:
        if not is_refusal(error):
            raise
        ctx.warn("SnapshotFlawed", f"safety snapshot {Key.of(snapshot)} may be incomplete, so delete it: {error}")


async def _has_let_go(rollback: Rollback, ctx: Context) -> bool:
    """Whether a swapped claim's old volume has been let go, so that the claims can no longer all go back."""
    if rollback.record.stage != "Swapped":
        return False
    in_swaps, live = await OldVolume.all(ctx.client, rollback.uid), LiveObjects(ctx.client)
    claims = [await live.claim(key) for key in rollback.keys if key not in in_swaps]
    return any(claim and is_restored_by(claim, rollback.uid) for claim in claims)


async def report_result(rollback: Rollback, ctx: Context) -> None:
    """Write the final status and its event, going by the volumes that the claims have after `wind_up`."""
    live, record = LiveObjects(ctx.client), rollback.record
    claims = {key.name: claim for key in rollback.keys if (claim := await live.claim(key))}
    volumes = {name: claim.spec.volume_name for name, claim in claims.items()}
    safety = usable_names(await read_safety(rollback, ctx.client))
    if _has_succeeded(rollback, claims):
        volumes |= {each.name: each.new_volume for each in record.claims if each.new_volume}
        await rollback.report("", rollback.entries(volumes, {}, safety, SUCCESSFUL), SUCCESSFUL)
        before = f"; the data from before is in {first_few(list(safety.values()))}" if safety else ""
        ctx.event(SUCCESSFUL, f"rolled back {first_few([str(key) for key in rollback.keys])}{before}")
        return
    reason = record.failure or "a claim was deleted or changed just after its swap, so that was undone"
    reasons = {key.name: reason.removeprefix(f"claim {key}: ")[:500] for key in rollback.keys}
    if lost := [each for each in record.claims if each.old_volume not in ("", volumes.get(each.name))]:
        key = Key(record.namespace, lost[0].name)
        reason += f"; claim {key} is no longer bound to its old volume {lost[0].old_volume}"
    await rollback.report(reason, rollback.entries(volumes, reasons, safety, FAILED), FAILED)
    ctx.warn(FAILED, reason)


def _has_succeeded(rollback: Rollback, claims: Mapping[str, Claim]) -> bool:
    """Whether the claims got their new volumes. A failure that came too late to undo that does not count."""
    record = rollback.record
    if record.stage == "Swapped":  # by now, another rollback may be at work on them
        return not any(
            each.name in claims and claims[each.name].spec.volume_name == each.old_volume for each in record.claims
        )
    swapped = [claim for claim in claims.values() if claim.phase == "Bound" and is_restored_by(claim, rollback.uid)]
    return record.stage == "Swapping" and len(swapped) == len(record.claims)
