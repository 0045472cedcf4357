"""Filling a claim's new volume under another name, while the claim and its application are left alone."""

from snapctl import ApiError, Client, Context, Key, Resource, from_json
from snapctl_controllers.api.keys import SWAP_OWNER, TRANSFER
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.volumes.admission import check_admitted, is_refusal
from snapctl_controllers.volumes.claims import (
    NewClaim,
    has_staging_name,
    recreatable,
    staging_claim,
    staging_key,
    successor,
)
from snapctl_controllers.volumes.filling import (
    ClaimFailedError,
    Progress,
    State,
    fill_progress,
    has_its_own_volume,
    working,
)
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume, reserve, set_reclaim_policy
from snapctl_controllers.volumes.placement import choose_node
from snapctl_controllers.volumes.quota import QUOTA, exceeded_limit, is_over_quota


class Staging:
    """Creates and follows the staging claims of one owner, for one pass."""

    def __init__(self, owner: Resource, live: LiveObjects, ctx: Context) -> None:
        self._owner, self._uid, self._live, self._ctx = owner, owner.metadata.uid, live, ctx

    async def advance(self, new: NewClaim, claim: Manifest) -> Progress | OldVolume:
        """Take the next step for a bound claim. Returns its old volume once that is kept, and ready to be swapped."""
        if new.volume:
            await self._check_both_admitted(successor(new.manifest, recreatable(claim)), claim)
            await self._check_room_in_place(new.manifest, claim)
            return await self._keep_old_volume(claim, new.volume)
        staging = await self._live.claim(staging_key(new.key, self._uid))
        if staging is None:
            return await self._begin(new, claim)
        if staging.metadata.deletion_timestamp:
            return working(f"waiting for the staging claim {staging.metadata.name} to go")
        progress = await fill_progress(staging, new, self._live, self._ctx)
        if progress.state is State.NEEDS_A_POD:
            return working("the cluster has no node on which its new volume could be made")
        return await self._keep_old_volume(claim, progress.volume) if progress.state is State.DONE else progress

    async def hand_over(self, old: OldVolume) -> None:
        """Reserve the filled volume for the real claim's name, and then delete the staging claim."""
        staging = await self._live.claim(staging_key(old.claim_key, self._uid))
        if staging is None or staging.metadata.deletion_timestamp or not old.record.new_volume:
            return
        volume = await self._ctx.client.find(Volume, old.record.new_volume)
        if volume and volume.claim_key == Key.of(staging):
            await reserve(volume, old.claim_key, self._ctx.client)
        await self._ctx.client.delete(staging)

    async def _begin(self, new: NewClaim, claim: Manifest) -> Progress | OldVolume:
        """Create the staging claim, or decide to fill the claim in place."""
        client, node = self._ctx.client, None
        if new.needs_a_node:
            node = await choose_node(claim, await client.get(Volume, claim["spec"]["volumeName"]), self._live, client)
        wanted = successor(new.manifest, recreatable(claim), node)
        await self._check_both_admitted(wanted, claim)
        if not new.needs_its_own_name:
            if await self._create(wanted):
                return working(f"waiting for {new.storage_class.provisioner} to fill its new volume")
            if await self._will_have_room(wanted):
                return working("waiting for room in the namespace's ResourceQuota")
        await self._check_room_in_place(wanted, claim)
        return await self._keep_old_volume(claim, "")

    async def _check_both_admitted(self, wanted: Manifest, claim: Manifest) -> None:
        await check_admitted(wanted, "on a new volume", self._ctx.client)
        await check_admitted(recreatable(claim), "again as it is, should the swap fail", self._ctx.client)

    async def _create(self, wanted: Manifest, *, with_labels: bool = False) -> bool:
        """Create the staging claim. Returns False if a quota is full.

        An operator may take a claim with the application's labels for its own, so those are set only if admission
        refuses the claim without them.
        """
        try:
            await self._live.create_claim(staging_claim(wanted, self._uid, with_labels=with_labels))
        except ApiError as error:
            if is_over_quota(error):
                return False
            if with_labels or not is_refusal(error):
                raise
            return await self._create(wanted, with_labels=True)
        return True

    async def _will_have_room(self, wanted: Manifest) -> bool:
        """Whether a full quota is about to have room: another staging claim will go, or its usage is out of date."""
        namespace = wanted["metadata"]["namespace"]
        claims, quotas = await self._live.claims(namespace), await self._live.of_kind(QUOTA, namespace)
        if any(each.metadata.labels.get(SWAP_OWNER) == self._uid for each in claims):
            return True
        return not exceeded_limit(quotas.values(), claims, from_json(Claim, wanted))

    async def _check_room_in_place(self, wanted: Manifest, claim: Manifest) -> None:
        """Raise `ClaimFailedError` unless the new claim fits once the old one is gone, and the old one would again."""
        key = Key.of(claim)
        others = [each for each in await self._live.claims(key.namespace) if Key.of(each) != key]
        quotas = (await self._live.of_kind(QUOTA, key.namespace)).values()
        for each in (wanted, claim):
            if limit := exceeded_limit(quotas, others, from_json(Claim, each)):
                raise ClaimFailedError(key, f"creating it again would exceed {limit}; raise that, and try again")

    async def _keep_old_volume(self, claim: Manifest, new_volume: str) -> OldVolume:
        volume = await self._ctx.client.get(Volume, claim["spec"]["volumeName"])
        return await OldVolume.keep(volume, claim, self._owner, new_volume, self._ctx.client)


async def delete_staging_claims(owner_uid: str, ctx: Context) -> None:
    """Delete an owner's staging claims, with the volumes that were made for them and no others."""
    for claim in await ctx.client.list(Claim, labels={SWAP_OWNER: owner_uid}):
        if has_staging_name(claim):
            await discard_claim(claim, ctx)


async def discard_claim(claim: Claim, ctx: Context) -> None:
    """Delete a claim that no pod has used. Its volume goes too if it was filled for it from a snapshot."""
    if claim.metadata.deletion_timestamp:
        return
    volume = await ctx.client.find(Volume, claim.spec.volume_name) if claim.spec.volume_name else None
    if volume and volume.claim_key == Key.of(claim):
        is_copy = claim.restores_from is not None and await has_its_own_volume(claim, ctx)
        await set_reclaim_policy(volume, "Delete" if is_copy else "Retain", ctx.client)
    await ctx.client.delete(claim, guard=True)


async def take_from_mover(new: NewClaim, client: Client) -> None:
    """Reserve the volume that a mover has filled for the claim's name, unless that is done."""
    volume = await client.find(Volume, new.volume)
    holder = await client.find(Claim, volume.claim_key) if volume and volume.claim_key else None
    if volume and holder and TRANSFER in holder.metadata.labels and Key.of(holder) != new.key:
        await reserve(volume, new.key, client)
