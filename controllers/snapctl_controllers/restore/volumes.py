"""The volumes of a restore: taking the next step for each, and reporting how far each has come."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from snapctl import ApiError, Context, Key
from snapctl_controllers.api.backups import ApplicationRestore, RestoreVolume
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.archive.transfers import describe, progress_option
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import FAILED, IN_PROGRESS, PENDING, RETAINED, SUCCESSFUL
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.restore.plain_claims import create_plain_claim, why_never_bound
from snapctl_controllers.restore.plan import Plan, PlannedVolume
from snapctl_controllers.restore.sources import VolumeSources, transfers_by_target
from snapctl_controllers.restore.validation import replaces_existing
from snapctl_controllers.volumes.filling import (
    ClaimFailedError,
    FillFailedError,
    Progress,
    State,
    fill_progress,
    working,
)
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.swap import VolumeSwap

_STATUSES = {State.DONE: SUCCESSFUL, State.KEPT: RETAINED, State.NEEDS_A_POD: PENDING}
# The order in which a claim's wait is chosen to stand for all in `status.reason`.
_WAITS = (State.FAILING, State.WORKING, State.READY_TO_SWAP)
_MAX_ENTRIES = 1000


@dataclass(frozen=True)
class VolumeReport:
    """The state of all of a restore's claims at one moment."""

    entries: Mapping[Key, RestoreVolume]
    """For each volume of the backup, by its claim's new namespace and name."""
    claims: Mapping[Key, tuple[str, str]]
    """The status and reason of each claim as an object."""
    waiting: str
    """What the restore waits for, or "" if it can go on."""
    has_movers: bool
    """True while a transfer is under way."""
    moved_at: datetime | None
    """When a transfer last moved on, or ended."""

    @property
    def listed(self) -> Sequence[RestoreVolume]:
        """The entries for `status.volumes`. Of too many, those that are not Successful come first."""
        entries = list(self.entries.values())
        if len(entries) > _MAX_ENTRIES:
            entries.sort(key=lambda each: each.status == SUCCESSFUL)
        return entries[:_MAX_ENTRIES]

    @property
    def shortfall(self) -> str:
        """A sentence on the volumes whose data is not restored, or "" if there is none."""
        missing = [(key, each) for key, each in self.entries.items() if each.status != SUCCESSFUL]
        if not missing:
            return ""
        key, first = missing[0]
        return f"{len(missing)} of {len(self.entries)} volumes were not restored (claim {key}: {first.reason})"


async def advance_volumes(restore: ApplicationRestore, plan: Plan, ctx: Context) -> VolumeReport:
    """Take the next step for each volume. No claim is touched until the storage has confirmed every snapshot."""
    live, to_fill = LiveObjects(ctx.client), {each.target: each for each in plan.volumes if each.new_claim}
    for namespace in sorted({key.namespace for key in to_fill}):
        if await live.is_going(namespace):
            raise FatalError(f"namespace {namespace} was deleted during the restore; restore again")
    sources = VolumeSources(restore, live, ctx)
    with _fatal_if_invalid():
        steps = {key: await sources.advance(each.to_fill, each.copy) for key, each in to_fill.items()}
        others = working("waiting for the other claims' snapshots")
        progress = {key: wait or others for key, (_, wait) in steps.items()}
        if to_fill and not any(wait for _, wait in steps.values()):
            swap, claims = VolumeSwap(restore, live, ctx), [new for new, _ in steps.values()]
            try:
                progress = await swap.advance(claims, replace=replaces_existing(plan.spec))
            except FillFailedError as failure:
                await sources.fall_back(to_fill[failure.claim].copy, failure)
        if not any(each.state in _WAITS for each in progress.values()):
            for each in plan.volumes:
                if each.plain:
                    await create_plain_claim(each.plain, live, ctx.client)
    return await _report(plan, progress, {}, sources.transfers, restore.metadata.uid, live)


async def check_volumes(restore: ApplicationRestore, plan: Plan, wait_for_pods: bool, ctx: Context) -> VolumeReport:
    """Look at the claims once the objects are restored, and change nothing.

    A claim that is filled when a pod first uses it is waited for if there is such a pod, or with `wait_for_pods`.
    """
    live, progress, failures, restore_uid = LiveObjects(ctx.client), {}, {}, restore.metadata.uid
    for new in filter(None, (each.new_claim for each in plan.volumes)):
        claim = await live.claim(new.key)
        if claim is None or claim.metadata.deletion_timestamp:
            failures[new.key] = "it was deleted during the restore"
        elif is_restored_by(claim, restore_uid):
            try:
                progress[new.key] = found = await fill_progress(claim, new, live, ctx)
            except ClaimFailedError as error:
                failures[new.key] = error.cause
                continue
            if found.state is State.NEEDS_A_POD and (wait_for_pods or await live.pods_using(new.key)):
                progress[new.key] = working(found.reason)
    for key in (each.target for each in plan.volumes if each.plain and each.stored is None):
        if (claim := await live.claim(key)) and (reason := await why_never_bound(claim, ctx.client)):
            failures[key] = reason
    return await _report(plan, progress, failures, transfers_by_target(restore, ctx), restore_uid, live)


async def after_failure(restore: ApplicationRestore, reason: str, ctx: Context) -> list[RestoreVolume]:
    """The entries of a failed restore's status, corrected by what its claims are like now."""
    live, entries = LiveObjects(ctx.client), []
    for entry in restore.status.volumes if restore.status else ():
        namespace = restore.spec.namespace_mapping.get(entry.source_namespace, entry.source_namespace)
        key = Key(namespace, entry.persistent_volume_claim)
        claim = await live.claim(key)
        is_ours = claim is not None and is_restored_by(claim, restore.metadata.uid)
        if entry.status in (PENDING, IN_PROGRESS) or (entry.status == SUCCESSFUL and not is_ours):
            cause = reason.removeprefix(f"claim {key}: ")
            entry = replace(entry, status=FAILED, reason=cause[:500], restore_volume="", options={})
        entries.append(entry)
    return entries


async def _report(
    plan: Plan,
    progress: Mapping[Key, Progress],
    failures: Mapping[Key, str],
    moved: Mapping[Key, VolumeTransfer],
    restore_uid: str,
    live: LiveObjects,
) -> VolumeReport:
    entries, claims = {}, {}
    moving = {
        key: each
        for key, each in moved.items()
        if key in progress and progress[key].state in _WAITS and not each.has_ended
    }
    progress = {
        **progress,
        **{key: working(f"restoring from the bucket: {describe(it)}") for key, it in moving.items()},
    }
    for volume in plan.volumes:
        key, found = volume.target, progress.get(volume.target)
        if found:
            is_moved = found.state is State.DONE and key in moved and moved[key].state.volume == found.volume
            result = _STATUSES.get(found.state, IN_PROGRESS), "restored from the bucket" if is_moved else found.reason
            claims[key] = result if found.state is State.KEPT else (SUCCESSFUL, "")
        elif key in failures:
            claims[key] = result = FAILED, failures[key]
        else:
            claims[key], result = _results_without_filling(volume, await live.claim(key), restore_uid)
        if stored := volume.stored:
            entries[key] = RestoreVolume(
                persistent_volume_claim=stored.persistent_volume_claim,
                persistent_volume_claim_uid=stored.persistent_volume_claim_uid,
                source_namespace=stored.namespace,
                source_volume=stored.volume,
                restore_volume=found.volume if found else "",
                driver_name=stored.driver_name,
                total_size=stored.total_size,
                status=result[0],
                reason=result[1],
                options=progress_option(moving[key]) if key in moving else {},
            )
    waits = [(key, each) for state in _WAITS for key, each in progress.items() if each.state is state]
    waiting = f"claim {waits[0][0]}: {waits[0][1].reason}" if waits else ""
    moved_at = max(filter(None, (each.state.last_progress_time for each in moved.values())), default=None)
    return VolumeReport(entries, claims, waiting, bool(moving), moved_at)


def _results_without_filling(
    volume: PlannedVolume, claim: Claim | None, restore_uid: str
) -> tuple[tuple[str, str], tuple[str, str]]:
    """The status and reason of a claim that we do not fill: as an object, and as a volume."""
    no_data = FAILED, volume.no_data or "the claim of that name was deleted during the restore"
    if claim is None:
        return no_data, no_data
    if is_restored_by(claim, restore_uid) or (volume.stored is None and claim.phase == "Pending"):
        return (SUCCESSFUL, ""), no_data
    kept = RETAINED, "; ".join(filter(None, ["a claim of that name exists", volume.no_data]))
    return kept, kept


@contextmanager
def _fatal_if_invalid() -> Iterator[None]:
    """Turn the API server's rejection of an invalid object into a `FatalError`."""
    try:
        yield
    except ApiError as error:
        if error.code not in (400, 422):
            raise
        raise FatalError(str(error)) from None
