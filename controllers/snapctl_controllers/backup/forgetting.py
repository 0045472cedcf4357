"""Removing a deleted backup's volume data from its restic repositories."""

from snapctl import Context, Key
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.transfers import TransferSpec
from snapctl_controllers.archive import transfers
from snapctl_controllers.archive.files import Archive
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.backup.validation import copies_data
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import SUCCESSFUL


async def copied_claims(backup: ApplicationBackup, archive: Archive, tenancy: Tenancy, ctx: Context) -> list[Key]:
    """The claims whose repositories may hold data of the backup. Raises `FatalError` if no mover could remove it.

    The draft lists them, since it is written before the first transfer starts, and stays until the last has ended.
    """
    try:
        draft = await archive.read_draft()
    except FatalError:
        if copies_data(backup.spec):
            raise
        return []
    volumes = draft.status.volumes if draft and draft.status else ()
    if not volumes and backup.status:  # someone has removed the draft
        volumes = [each for each in backup.status.volumes if transfers.copy_of(each)]
    claims = [
        Key(each.namespace, each.persistent_volume_claim)
        for each in volumes
        if each.status == SUCCESSFUL and tenancy.may_cover(archive.origin, each.namespace)
    ]
    if claims and (missing := transfers.why_no_movers(tenancy, ctx)):
        raise FatalError(missing)
    return claims


async def forget(backup: ApplicationBackup, claims: list[Key], archive: Archive, ctx: Context) -> bool:
    """Have each repository forget the backup. Returns True once all have. The transfers never give up."""
    found = [
        await transfers.ensure_transfer(
            TransferSpec(
                operation="Forget",
                owner=transfers.owner_for(backup),
                location=backup.spec.backup_location,
                namespace=claim.namespace,
                claim=claim.name,
                backup_path=archive.origin.path,
            ),
            ctx,
        )
        for claim in claims
    ]
    if failing := next((each for each in found if each.fails_to_prune), None):
        advice = "to delete the backup and keep what is left, set spec.reclaimPolicy to Retain"
        message = f"cannot remove the data of claim {failing.claim_key}: {failing.state.last_error}; {advice}"
        ctx.warn("PruneFailed", message, lasting=True)
    return all(each.state.phase == "Succeeded" for each in found)
