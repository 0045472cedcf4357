"""Moving forward: creating the claims that are missing, and swapping the volumes of those that exist."""

from collections.abc import Mapping, Sequence

from snapctl import ApiError, Context, Key, Resource, from_json
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.volumes.admission import create_on_reserved_volume, is_refusal
from snapctl_controllers.volumes.claims import NewClaim, bound_to, recreatable, staging_key, successor
from snapctl_controllers.volumes.filling import ClaimFailedError, Progress, State, fill_progress, working
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume, check_staying, collision, set_reclaim_policy
from snapctl_controllers.volumes.placement import choose_node
from snapctl_controllers.volumes.quota import QUOTA, exceeded_limit, is_over_quota
from snapctl_controllers.volumes.removal import (
    adopt_schedule_record,
    adopt_schedules,
    delete_claim,
    evict,
    hurry_deletion,
    may_still_bind,
    why_held,
)
from snapctl_controllers.volumes.staging import Staging, discard_claim, take_from_mover
from snapctl_controllers.volumes.workloads import stop_workloads

MAX_EVICTIONS = 3

_READY = Progress(State.READY_TO_SWAP, "waiting for the other claims' volumes")
_MOVING = working("waiting for its data from the bucket")
_BINDING = working("waiting for Kubernetes to bind it")


class VolumeSwap:
    """One pass of giving some claims new volumes. Those that exist get theirs all together, or not at all.

        progress = await VolumeSwap(restore, live, ctx).advance(claims, replace=True)

    Call it again until no claim is working or failing. After a `FatalError`, call `undo_swaps` instead. The workloads
    stay stopped until the caller calls `start_workloads`. A caller that stops them in its own way calls `prepare`,
    `swap` and `complete_swaps` in place of `advance`.
    """

    def __init__(self, owner: Resource, live: LiveObjects, ctx: Context) -> None:
        self._uid, self._live, self._ctx = owner.metadata.uid, live, ctx
        self._staging = Staging(owner, live, ctx)
        self._old: dict[Key, OldVolume] = {}

    async def advance(self, wanted: Sequence[NewClaim], *, replace: bool) -> dict[Key, Progress]:
        """Take the next step for each claim. With `replace`, a claim that exists gets a new volume too."""
        progress = await self.prepare(wanted, await OldVolume.all(self._ctx.client), replace=replace)
        if any(each.state in (State.WORKING, State.FAILING) for each in progress.values()):
            return progress
        ready = [new for new in wanted if progress[new.key] is _READY]
        if waiting := await self._stop_workloads(self.old_volumes(ready)):
            return progress | {new.key: working(waiting) for new in ready}
        progress |= await self.swap(ready)
        if all(progress[new.key].state is State.DONE for new in ready):
            await complete_swaps(self.old_volumes(ready), self._live, self._ctx)
        return progress

    async def prepare(
        self, wanted: Sequence[NewClaim], in_swaps: Mapping[Key, OldVolume], *, replace: bool
    ) -> dict[Key, Progress]:
        """Take the next step that disturbs no application. `in_swaps` is `OldVolume.all`, read before any claim."""
        self._old = dict(in_swaps)
        keys = {new.key for new in wanted} if replace else set()
        for key, old in self._old.items():
            if old.owner_uid == self._uid and key not in keys:
                raise FatalError(f"the spec was changed while claim {key} was being replaced; try again")
        if waiting := self._wait_for_others(wanted):
            return {new.key: working(waiting) for new in wanted}
        return {new.key: await self._prepare(new, replace) for new in wanted}

    def old_volumes(self, ready: Sequence[NewClaim]) -> list[OldVolume]:
        """The old volumes of claims that `prepare` has found ready to swap."""
        return [self._old[new.key] for new in ready]

    async def swap(self, ready: Sequence[NewClaim]) -> dict[Key, Progress]:
        """Take the next step in deleting these claims and creating them again. Their workloads must be stopped."""
        progress = dict.fromkeys((new.key for new in ready), _READY)
        swaps = list(zip(ready, self.old_volumes(ready), strict=True))
        # Those that are filled in place go first, since only they can still fail for want of data.
        in_place = [(new, old) for new, old in swaps if not old.record.new_volume]
        progress |= {new.key: await self._swap(new, old) for new, old in in_place or swaps}
        if in_place and all(old.record.new_volume for _, old in in_place):
            progress |= {new.key: await self._swap(new, old) for new, old in swaps if progress[new.key] is _READY}
        return progress

    def _wait_for_others(self, wanted: Sequence[NewClaim]) -> str:
        """What to wait for while another owner swaps one of the claims, as text, or "".

        Two owners that each hold a volume which the other needs would wait for ever, so the higher UID gives up.
        """
        held = [self._old[new.key] for new in wanted if new.key in self._old]
        others = [old for old in held if old.owner_uid != self._uid]
        if not others:
            return ""
        first = min(others, key=lambda old: old.owner_uid)
        if len(others) < len(held) and first.owner_uid < self._uid:
            raise collision(first.claim_key, first.record)
        return f"waiting for {first.record.owner}, which is replacing volume {first.name}"

    async def _prepare(self, new: NewClaim, replace: bool) -> Progress:
        """Do all for one claim that can be done without disturbing an application."""
        claim, old = await self._live.claim(new.key), self._old.get(new.key)
        if new.snapshot is None and (step := await self._prepare_from_mover(new, claim, old, replace)):
            return step
        if old is None:
            if claim is None:
                await self._live.create_claim(new.manifest)
                return working(f"waiting for {new.storage_class.provisioner} to fill its volume")
            if claim.metadata.deletion_timestamp:
                return working("waiting for the old claim to go; stop the pods that use it")
            if is_restored_by(claim, self._uid):
                return await self._follow(claim, new)
            if not replace:
                return Progress(State.KEPT, "a claim of that name exists")
            if claim.phase != "Bound":
                if not may_still_bind(claim, self._ctx):
                    await self._ctx.client.delete(claim, guard=True, propagation="Orphan")
                return working("replacing the claim of that name, which has no volume")
            staged = await self._staging.advance(new, await self._raw(new.key))
            if isinstance(staged, Progress):
                return staged
            old = self._old[new.key] = staged
        elif claim and claim.metadata.uid == old.record.claim_uid:
            check_staying(old.volume, new.key)
        await self._staging.hand_over(old)
        if new.volume and new.volume == old.record.new_volume:
            await take_from_mover(new, self._ctx.client)
        return _READY

    async def _prepare_from_mover(
        self, new: NewClaim, claim: Claim | None, old: OldVolume | None, replace: bool
    ) -> Progress | None:
        """The steps that differ if a mover fills the volume. None means that the usual ones follow.

        Until that volume is whole, nothing is touched but what an attempt from a snapshot has left.
        """
        if old and old.record.new_volume:
            return None
        is_ours = claim is not None and is_restored_by(claim, self._uid)
        if staging := await self._live.claim(staging_key(new.key, self._uid)):
            await discard_claim(staging, self._ctx)
        if claim and is_ours and claim.restores_from and claim.phase == "Pending":
            await discard_claim(claim, self._ctx)
            return _MOVING
        if claim and old is None and not claim.metadata.deletion_timestamp:
            if new.volume and claim.spec.volume_name == new.volume:
                return await self._adopt(claim, new, new.volume) if claim.phase == "Bound" else _BINDING
            if is_ours or not replace:
                return None
        if not new.volume:
            return _MOVING
        if old:  # it was being filled in place
            await old.save(new_volume=new.volume)
        elif claim is None:
            await take_from_mover(new, self._ctx.client)
            return await self._create_claim(bound_to(new.manifest, await self._reserved(new.volume, new.key)))
        return None

    async def _follow(self, claim: Claim, new: NewClaim) -> Progress:
        """The progress of a claim that we created. One that cannot be filled is deleted, or it would stay Pending."""
        try:
            return await fill_progress(claim, new, self._live, self._ctx)
        except ClaimFailedError:
            if claim.phase == "Pending":
                await self._ctx.client.delete(claim, guard=True)
            raise

    async def _stop_workloads(self, swaps: Sequence[OldVolume]) -> str:
        """Stop the workloads of the old claims that we have yet to delete. Returns what is waited for, or ""."""
        claims = [(old, await self._live.claim(old.claim_key)) for old in swaps]
        in_use = [
            claim
            for old, claim in claims
            if claim and claim.metadata.uid == old.record.claim_uid and not claim.metadata.deletion_timestamp
        ]
        if held := next(filter(None, map(why_held, in_use)), ""):
            return held
        return await stop_workloads([Key.of(claim) for claim in in_use], self._uid, self._live, self._ctx.client)

    async def _swap(self, new: NewClaim, old: OldVolume) -> Progress:
        """Take the next step from the old claim to one of the same name on the new volume."""
        claim, record = await self._live.claim(new.key), old.record
        if claim is None:
            return await self._create(new, old)
        if claim.metadata.deletion_timestamp:
            return working(await hurry_deletion(claim, self._live, self._ctx))
        if claim.metadata.uid == record.claim_uid:
            if record.new_volume:
                await self._reserved(record.new_volume, new.key)
            await old.save(claim=recreatable(await self._raw(new.key)))
            await delete_claim(claim, old, self._live, self._ctx)
            return working("waiting for the old claim to go")
        if not record.new_volume and is_restored_by(claim, self._uid):
            progress = await fill_progress(claim, new, self._live, self._ctx)
            await old.save(new_volume=progress.volume)
            return working(progress.reason) if progress.state is State.NEEDS_A_POD else progress
        if record.new_volume and claim.spec.volume_name == record.new_volume:
            return await self._adopt(claim, new, record.new_volume) if claim.phase == "Bound" else _BINDING
        if record.new_volume and may_still_bind(claim, self._ctx):
            return _BINDING
        if len({*record.evicted, claim.metadata.uid}) > MAX_EVICTIONS:
            raise ClaimFailedError(new.key, "something keeps creating it with another volume; pause that, and retry")
        await evict(claim, old, self._live, self._ctx)
        return working("replacing a claim of that name that something else has just created")

    async def _create(self, new: NewClaim, old: OldVolume) -> Progress:
        """Create the claim again: on its new volume, or from the snapshot if it is filled in place."""
        if old.record.new_volume:
            manifest = bound_to(
                successor(new.manifest, old.record.claim), await self._reserved(old.record.new_volume, new.key)
            )
            manifest["spec"] |= new.origin
        else:
            client, node = self._ctx.client, None
            if new.needs_a_node:
                node = await choose_node(old.record.claim, old.volume, self._live, client)
            manifest = successor(new.manifest, old.record.claim, node)
        return await self._create_claim(manifest)

    async def _create_claim(self, manifest: Manifest) -> Progress:
        try:
            await create_on_reserved_volume(manifest, self._live.create_claim)
        except ApiError as error:
            if error.code == 409:
                return _BINDING  # someone else was first, and the next pass looks at their claim
            if is_refusal(error):  # the application is stopped, so this is not waited out
                raise ClaimFailedError(Key.of(manifest), str(error)) from None
            if not is_over_quota(error):
                raise
            await self._check_room(manifest)
            return working("waiting for room in the namespace's ResourceQuota")
        if claim := await self._live.claim(Key.of(manifest)):
            await adopt_schedule_record(claim, self._ctx)
        return _BINDING

    async def _check_room(self, manifest: Manifest) -> None:
        """Raise `ClaimFailedError` if a quota refuses the claim for good, and not just until its usage is updated."""
        key = Key.of(manifest)
        staying = [each for each in await self._live.claims(key.namespace) if not each.metadata.deletion_timestamp]
        quotas = await self._live.of_kind(QUOTA, key.namespace)
        if limit := exceeded_limit(quotas.values(), staying, from_json(Claim, manifest)):
            raise ClaimFailedError(key, f"creating it again would exceed {limit}; raise that, and try again")

    async def _reserved(self, name: str, key: Key) -> Manifest:
        """Read the filled volume. Raises `ClaimFailedError` unless it is still reserved for the claim."""
        volume = await self._ctx.client.find(kinds.VOLUME, name)
        if volume and not volume["metadata"].get("deletionTimestamp"):
            reference = volume["spec"].get("claimRef", {})
            is_released = volume["status"].get("phase") in ("Released", "Failed")
            if Key(reference.get("namespace", ""), reference.get("name", "")) == key and not is_released:
                return volume
        raise ClaimFailedError(key, f"its new volume {name} was deleted or taken; retry")

    async def _adopt(self, claim: Claim, new: NewClaim, volume: str) -> Progress:
        """Finish a claim that is bound to its new volume. If someone else created it, it gets our metadata too."""
        if not is_restored_by(claim, self._uid):
            metadata = {name: new.manifest["metadata"][name] for name in ("labels", "annotations")}
            await self._ctx.client.patch(claim, {"metadata": metadata})
        return Progress(State.DONE, volume=volume)

    async def _raw(self, key: Key) -> Manifest:
        return await self._live.raw_claim(key) or {}


async def complete_swaps(
    swaps: Sequence[OldVolume], live: LiveObjects, ctx: Context, kept: Mapping[Key, str] | None = None
) -> None:
    """Let go of the old volumes, once every claim is bound to its new one. This cannot be undone.

    The old volumes of the claims in `kept` stay at Retain, each for the reason that it gives.
    """
    for old in swaps:
        if claim := await live.claim(old.claim_key):
            await adopt_schedules(claim, old, live, ctx)
        # Someone may have set it by hand to guard the claim's data, and the class would undo that.
        if old.record.reclaim_policy == "Retain" and (new := await ctx.client.find(Volume, old.record.new_volume)):
            await set_reclaim_policy(new, "Retain", ctx.client)
    for old in swaps:
        if kept and (reason := kept.get(old.claim_key)):
            await old.abandon()
            ctx.warn(
                "VolumeKept",
                f"claim {old.claim_key}: {reason}, so its old volume {old.name} is set to Retain; "
                "delete that if you do not need it",
            )
            continue
        await old.release()
        fate = {"Delete": "deleted", "Recycle": "wiped"}.get(old.record.reclaim_policy, "kept")
        ctx.event(
            "VolumeReplaced",
            f"claim {old.claim_key} now has volume {old.record.new_volume}; "
            f"its old volume {old.name} is {fate}, as its reclaim policy says",
        )
