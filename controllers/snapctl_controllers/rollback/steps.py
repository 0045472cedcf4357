"""Moving a rollback forward, from its spec to claims that are all bound to their new volumes."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from snapctl import Context, Key
from snapctl_controllers.api.rollbacks import RollbackVolume
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.rollback.checks import check_claim, resolve, warn_of_flaws
from snapctl_controllers.rollback.new_claims import check_not_outgrown, wanted_claims
from snapctl_controllers.rollback.safety import SafetySnapshots, check_safety, read_safety, take_safety, usable_names
from snapctl_controllers.rollback.state import Rollback
from snapctl_controllers.rollback.stopping import check_still_stopped, delete_finished_pods, stop
from snapctl_controllers.volumes.claims import NewClaim
from snapctl_controllers.volumes.filling import ClaimFailedError, Progress, State
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume
from snapctl_controllers.volumes.removal import why_held
from snapctl_controllers.volumes.stop_plan import read_stop_plan
from snapctl_controllers.volumes.swap import VolumeSwap

# The order in which a claim's wait is chosen to stand for all in `status.reason`.
_WAITS = (State.FAILING, State.WORKING)


class Steps:
    """One pass forward. Each goes through all the stages so far, and checks on live objects that they still hold."""

    def __init__(self, rollback: Rollback, ctx: Context) -> None:
        self._rollback, self._ctx, self._client = rollback, ctx, ctx.client
        self._live = LiveObjects(ctx.client)
        self._swap = VolumeSwap(rollback.obj, self._live, ctx)
        self._progress: Mapping[Key, Progress] = {}
        self._safety: SafetySnapshots = {}

    async def advance(self) -> str:
        """Go as far as possible. Returns what it waits for, or "" once the claims are swapped."""
        rollback = self._rollback
        if rollback.record.stage == "Resolving":
            namespace, claims = await resolve(rollback, self._ctx)
            await rollback.enter("Filling", namespace=namespace, claims=claims)
        if await self._live.is_going(rollback.record.namespace):
            raise FatalError(f"namespace {rollback.record.namespace} is being deleted")
        if rollback.record.stage in ("Protecting", "Swapping"):
            self._safety = await read_safety(rollback, self._client)
        wanted = await self._fill()
        return self._waiting() or await self._free_claims(wanted) or await self._swap_claims(wanted)

    async def entries(self) -> list[RollbackVolume]:
        """The entries of `status.volumes`, as this pass has found the claims."""
        claims = [await self._live.claim(key) for key in self._rollback.keys]
        volumes = {each.metadata.name: each.spec.volume_name for each in claims if each}
        reasons = {key.name: each.reason for key, each in self._progress.items() if each.state in _WAITS}
        return self._rollback.entries(volumes, reasons, usable_names(self._safety))

    async def _fill(self) -> Sequence[NewClaim]:
        """Take the next step in filling the new volumes, and return the claims as they should be in the end."""
        rollback, in_swaps = self._rollback, await OldVolume.all(self._client)
        if rollback.record.stage != "Filling":
            for key in rollback.keys:
                if key not in in_swaps or in_swaps[key].owner_uid != rollback.uid:
                    raise ClaimFailedError(key, "its volume has lost the record of the swap; roll back again")
        wanted = await wanted_claims(rollback, in_swaps, self._live, self._client)
        self._progress = await self._swap.prepare(wanted, in_swaps, replace=True)
        return wanted

    async def _free_claims(self, wanted: Sequence[NewClaim]) -> str:
        """Stop the workloads, and then take the safety snapshots. Returns what it waits for, or ""."""
        rollback, old_volumes = self._rollback, self._swap.old_volumes(wanted)
        claims = await self._old_claims(wanted, old_volumes)
        if not claims:  # nothing can write to the old volumes any more, so a pod that starts now gets the new ones
            check_safety(rollback, self._safety)
            return ""
        held = next(filter(None, (why_held(each) for each in claims if not each.metadata.deletion_timestamp)), "")
        if rollback.record.stage == "Filling":
            if held:
                return held
            pairs = zip(rollback.record.claims, old_volumes, strict=True)
            await rollback.enter("Stopping", claims=[replace(each, old_volume=old.name) for each, old in pairs])
        plan = await read_stop_plan(rollback.record.namespace, [key.name for key in rollback.keys], self._live)
        if rollback.record.stage == "Stopping":
            if waiting := await stop(rollback, plan, self._client):
                return waiting
            await rollback.enter("Protecting")
        asked = min(filter(None, (each.metadata.creation_timestamp for each in self._safety.values())), default=None)
        check_still_stopped(plan, rollback.record.workloads, asked)
        if rollback.record.stage == "Protecting":
            if waiting := await take_safety(rollback, self._safety, self._ctx) or held:
                return waiting
            await rollback.enter("Swapping")
            for snapshot in self._safety.values():
                warn_of_flaws(snapshot, self._ctx)
        check_safety(rollback, self._safety)
        return held or await delete_finished_pods(plan, self._client)

    async def _old_claims(self, wanted: Sequence[NewClaim], old_volumes: Sequence[OldVolume]) -> list[Claim]:
        """The claims that still have their old volumes. Raises `ClaimFailedError` if one can no longer be swapped."""
        claims, is_swapping = [], self._rollback.record.stage == "Swapping"
        for new, old in zip(wanted, old_volumes, strict=True):
            claim = await self._live.claim(new.key)
            if claim and claim.metadata.uid == old.record.claim_uid:
                claims.append(claim)
                if not claim.metadata.deletion_timestamp:
                    await check_not_outgrown(new, old, self._client)
                    check_claim(new.key, claim)
                    continue
            if not is_swapping:
                raise ClaimFailedError(new.key, "something else deleted it during the rollback; roll back again")
        return claims

    async def _swap_claims(self, wanted: Sequence[NewClaim]) -> str:
        """Take the next step in swapping. Returns what it waits for, or ""."""
        rollback = self._rollback
        self._progress = progress = await self._swap.swap(wanted)
        if any(each.state is not State.DONE for each in progress.values()):
            return self._waiting() or "waiting for the other claims"
        pairs = zip(rollback.record.claims, rollback.keys, strict=True)
        await rollback.enter("Swapped", claims=[replace(each, new_volume=progress[key].volume) for each, key in pairs])
        return ""

    def _waiting(self) -> str:
        waits = (
            f"claim {key}: {it.reason}" for state in _WAITS for key, it in self._progress.items() if it.state is state
        )
        return next(waits, "")
