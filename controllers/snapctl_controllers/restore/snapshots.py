"""Giving a restore's claims VolumeSnapshots to be filled from, for data that exists only in the storage system."""

from dataclasses import dataclass

from snapctl import Context, Key, ObjectMeta
from snapctl_controllers.api import (
    VolumeSnapshot,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import RESTORE, RESTORE_UID
from snapctl_controllers.volumes.claims import NewClaim
from snapctl_controllers.volumes.filling import Progress, check_patience
from snapctl_controllers.volumes.lending import lent_content, lent_snapshot, wait_for_lent


@dataclass(frozen=True)
class ClaimToFill:
    """A claim to restore, the backup's content with its data, and the temporary content that points at that data."""

    claim: NewClaim
    content: VolumeSnapshotContent
    temporary_name: str
    snapshot_class: str | None
    """It gives the driver its secrets."""


async def ensure_snapshot(to_fill: ClaimToFill, restore: ApplicationRestore, ctx: Context) -> Progress | None:
    """Create the temporary content and snapshot that a claim restores from, unless they exist.

    Returns what they still wait for, or None once they are ready. Raises `FillFailedError` after a lasting error.
    """
    new, key, labels = to_fill.claim, to_fill.claim.snapshot, {RESTORE_UID: restore.metadata.uid}
    assert key is not None
    metadata = ObjectMeta(name=to_fill.temporary_name, labels=labels, annotations={RESTORE: str(Key.of(restore))})
    content = ctx.cache[VolumeSnapshotContent].get(metadata.name) or await ctx.client.create(
        lent_content(to_fill.content, metadata, key, to_fill.snapshot_class)
    )
    snapshot = ctx.cache[VolumeSnapshot].get(key) or await ctx.client.create(
        lent_snapshot(ObjectMeta(name=key.name, namespace=key.namespace, labels=labels), metadata.name)
    )
    waiting = wait_for_lent(content, snapshot, new.key, ctx)
    return waiting and check_patience(new, content.metadata.creation_timestamp, waiting, ctx)
