"""Deciding for each claim where its data comes from: the storage snapshot while that works, and else the bucket.

The decision is stored as the claim's VolumeTransfer. Once that exists, the snapshot is not tried again.
"""

from dataclasses import replace

import msgspec

from snapctl import Context, Key, from_json
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import RESTORE_FROM
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.api.transfers import TransferSpec, VolumeTransfer
from snapctl_controllers.archive import transfers
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.restore.bucket_copies import BucketCopy
from snapctl_controllers.restore.snapshots import ClaimToFill, ensure_snapshot
from snapctl_controllers.volumes.admission import check_admitted
from snapctl_controllers.volumes.claims import NewClaim, size_of
from snapctl_controllers.volumes.filling import ClaimFailedError, FillFailedError, Progress
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.quota import QUOTA, exceeded_limit


class VolumeSources:
    """The sources of one restore's claims, for one pass."""

    def __init__(self, restore: ApplicationRestore, live: LiveObjects, ctx: Context) -> None:
        self._restore, self._live, self._ctx = restore, live, ctx
        self.transfers = transfers_by_target(restore, ctx)

    async def advance(self, snapshot: ClaimToFill | None, copy: BucketCopy | None) -> tuple[NewClaim, Progress | None]:
        """The claim to create, and what its snapshot still waits for. Raises `ClaimFailedError`."""
        if snapshot and (copy is None or snapshot.claim.key not in self.transfers):
            try:
                return snapshot.claim, await ensure_snapshot(snapshot, self._restore, self._ctx)
            except FillFailedError as failure:
                await self.fall_back(copy, failure)
        assert copy is not None
        key = copy.claim.key
        if key not in self.transfers and not await self._is_done(key):
            await self._start(copy)
        transfer = self.transfers.get(key)
        if transfer is None or transfer.metadata.deletion_timestamp:  # its volume is going too
            return copy.claim, None
        if _what_it_makes(transfer.spec) != _what_it_makes(copy.transfer):
            raise ClaimFailedError(key, "the spec was changed while its data came from the bucket; restore again")
        if transfer.state.phase == "Failed":
            advice = f"; to wait for its snapshot, restore again with the annotation {RESTORE_FROM}=snapshot"
            raise ClaimFailedError(key, transfer.state.reason + (advice if snapshot else ""))
        is_filled = transfer.state.phase == "Succeeded" and not transfer.state.active
        return replace(copy.claim, volume=transfer.state.volume if is_filled else ""), None

    async def fall_back(self, copy: BucketCopy | None, failure: FillFailedError) -> None:
        """Turn to the bucket for a claim whose snapshot has failed. If that is not possible, raise the failure."""
        if copy is None or copy.claim.key in self.transfers:
            raise failure
        if copy.obstacle:
            raise ClaimFailedError(
                copy.claim.key, f"{failure.cause}; its copy in the bucket is no help: {copy.obstacle}"
            )
        await self._start(copy)
        self._ctx.warn("RestoringFromBucket", f"{failure}; its data now comes from the bucket")

    async def _start(self, copy: BucketCopy) -> None:
        """Create the transfer, unless the filled volume could get no claim."""
        new, spec = copy.claim, copy.transfer
        await check_admitted(new.manifest, "for its restored volume", self._ctx.client)
        if quotas := (await self._live.of_kind(QUOTA, new.key.namespace)).values():
            others = [each for each in await self._live.claims(new.key.namespace) if Key.of(each) != new.key]
            if limit := exceeded_limit(quotas, others, from_json(Claim, new.manifest)):
                raise ClaimFailedError(new.key, f"creating it would exceed {limit}; raise that, and restore again")
        existing = await self._live.raw_claim(new.key)
        if existing and spec.volume and size_of(existing) > spec.volume.size:  # a claim never shrinks
            spec = msgspec.structs.replace(spec, volume=msgspec.structs.replace(spec.volume, size=size_of(existing)))
        self.transfers[new.key] = await transfers.ensure_transfer(spec, self._ctx, spec.target)

    async def _is_done(self, key: Key) -> bool:
        """Whether the claim has its data already, as from a snapshot that has gone since."""
        claim = await self._live.claim(key)
        return claim is not None and claim.phase == "Bound" and is_restored_by(claim, self._restore.metadata.uid)


def _what_it_makes(spec: TransferSpec) -> object:
    """Which data a transfer restores, and into which class."""
    return spec.namespace, spec.claim, spec.restic_snapshot, spec.volume and spec.volume.storage_class


def transfers_by_target(restore: ApplicationRestore, ctx: Context) -> dict[Key, VolumeTransfer]:
    return {Key.parse(each.spec.target): each for each in transfers.transfers_of(restore, "Restore", ctx)}
