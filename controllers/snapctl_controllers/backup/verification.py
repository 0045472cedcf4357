"""Reading a finished backup back when its annotation asks for that, and recording the result on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec.structs import replace

from snapctl import Context, SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import VERIFIED, VERIFY
from snapctl_controllers.api.records import Verification
from snapctl_controllers.api.transfers import TransferSpec, VolumeTransfer
from snapctl_controllers.archive import transfers
from snapctl_controllers.archive.files import Archive
from snapctl_controllers.archive.locations import DamagedFileError, MissingFileError
from snapctl_controllers.archive.tenancy import Tenancy, location_of
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.parsing import parse_percent
from snapctl_controllers.common.progress import describe_error, has_timed_out, is_usable, requeue_at_timeout
from snapctl_controllers.common.verified import last_verification

_MAX_NAMED = 200


@dataclass(frozen=True)
class _Checked:
    """What is remembered of a verification whose files are whole, so that waiting for movers downloads nothing."""

    request: str
    to_read: Sequence[TransferSpec]
    not_copied: int


class BackupVerifier:
    """Checks a backup's files against their checksums, and has movers read its volume data."""

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        self._checked: dict[str, _Checked] = {}
        self._failing_since: dict[str, datetime] = {}

    async def reconcile(self, backup: ApplicationBackup, ctx: Context) -> None:
        wanted: Sequence[VolumeTransfer] = ()
        if VERIFY in backup.metadata.annotations:
            outcome = await self._advance(backup, ctx)
            if isinstance(outcome, Verification):
                backup = await _record(backup, outcome, ctx)
            else:
                wanted = outcome
        if not wanted:
            self.forget(backup)
        names = {each.metadata.name for each in wanted}
        for transfer in transfers.transfers_of(backup, "Verify", ctx):
            if transfer.metadata.name not in names and not transfer.metadata.deletion_timestamp:
                await ctx.client.delete(transfer)
        if (last := last_verification(backup)) and last.result == "Damaged":
            ctx.warn("Damaged", last.message, lasting=True)

    def forget(self, backup: ApplicationBackup) -> None:
        self._checked.pop(backup.metadata.uid, None)
        self._failing_since.pop(backup.metadata.uid, None)

    async def _advance(self, backup: ApplicationBackup, ctx: Context) -> Verification | Sequence[VolumeTransfer]:
        """The result, or else the transfers that it waits for."""
        now, percent, annotations = ctx.now(), 100, backup.metadata.annotations
        # It differs for each request, so that no earlier transfer passes for this one's.
        request = annotations[VERIFY] + annotations.get(VERIFIED, "")
        try:
            percent = _percent(annotations[VERIFY])
            checked = self._checked.get(backup.metadata.uid)
            if checked is None or checked.request != request:
                checked = self._checked[backup.metadata.uid] = await self._check_files(backup, request, percent, ctx)
        except (DamagedFileError, MissingFileError) as error:
            return Verification(1, now, percent, "Damaged", describe_error(error))
        except FatalError as error:
            return Verification(1, now, percent, "Failed", describe_error(error))
        except SnapctlError as error:
            since = self._failing_since.setdefault(backup.metadata.uid, now)
            if has_timed_out(since, ctx):
                return Verification(1, now, percent, "Failed", describe_error(error))
            requeue_at_timeout(since, ctx)
            ctx.warn("Retrying", f"cannot verify it yet: {describe_error(error)}", lasting=True)
            raise
        found = [await transfers.ensure_transfer(spec, ctx, request) for spec in checked.to_read]
        return _result(found, checked.not_copied, percent, now) if all(each.has_ended for each in found) else found

    async def _check_files(self, backup: ApplicationBackup, request: str, percent: int, ctx: Context) -> _Checked:
        if not is_usable(backup.status):
            raise FatalError("the backup has failed, so there is nothing to verify")
        origin = self._tenancy.origin(backup)
        archive = Archive(await self._tenancy.open(await location_of(backup, ctx), ctx), origin)
        stored = await archive.read_metadata()
        if stored is None or stored.status is None:
            raise MissingFileError(f"its location holds no finished backup at {origin.path}")
        await archive.check_files()
        to_read = [
            TransferSpec(
                operation="Verify",
                owner=transfers.owner_for(backup),
                location=backup.spec.backup_location,
                namespace=each.namespace,
                claim=each.persistent_volume_claim,
                backup_path=origin.path,
                restic_snapshot=transfers.copy_of(each),
                percent=percent,
            )
            for each in stored.status.volumes
            if transfers.copy_of(each) and self._tenancy.may_cover(origin, each.namespace)
        ]
        if to_read and (missing := transfers.why_no_movers(self._tenancy, ctx)):
            raise FatalError(missing)
        return _Checked(request, to_read, len(stored.status.volumes) - len(to_read))


def _percent(text: str) -> int:
    try:
        return parse_percent(text, f"annotation {VERIFY}")
    except ValueError as error:
        raise FatalError(str(error)) from None


def _result(found: Sequence[VolumeTransfer], not_copied: int, percent: int, now: datetime) -> Verification:
    failed = sorted((each for each in found if each.state.phase == "Failed"), key=lambda each: not each.state.damaged)
    if failed:
        others = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
        damaged = [str(each.claim_key) for each in failed if each.state.damaged]
        message = f"claim {failed[0].claim_key}{others}: {failed[0].state.reason}"
        return Verification(1, now, percent, "Damaged" if damaged else "Failed", message, damaged)
    amount = "the data" if percent == 100 else f"a sample of {percent}% of the data"
    parts = [
        f"read its objects{f', and {amount} of {len(found)} volumes' if found else ''}",
        not_copied and f"the data of {not_copied} volumes is not in the bucket, and was not read",
        next((f"claim {each.claim_key}: {each.state.reason}" for each in found if each.state.reason), ""),
    ]
    return Verification(1, now, percent, "Verified", "; ".join(map(str, filter(None, parts))))


def combined(last: Verification | None, outcome: Verification) -> Verification:
    """The result to record. Only reading everything, and finding it whole, takes back an earlier finding of damage."""
    if last and last.result == "Damaged":
        if outcome.result == "Damaged":
            both = sorted({*last.damaged, *outcome.damaged}) if last.damaged and outcome.damaged else []
            outcome = replace(outcome, damaged=both)
        elif (outcome.result, outcome.percent) != ("Verified", 100):
            # The time must differ, or the next request would take this one's transfers for its own.
            outcome = replace(last, time=outcome.time)
    # Naming none puts every claim in doubt. Naming only some would pass the others for whole.
    return outcome if len(outcome.damaged) <= _MAX_NAMED else replace(outcome, damaged=())


async def _record(backup: ApplicationBackup, outcome: Verification, ctx: Context) -> ApplicationBackup:
    """Store the result in place of the request."""
    outcome = combined(last_verification(backup), outcome)
    changes = {VERIFY: None, VERIFIED: msgspec.json.encode(outcome).decode()}
    backup = await ctx.client.patch(backup, {"metadata": {"annotations": changes}}, guard=True)
    if outcome.result != "Damaged":
        is_good = outcome.result == "Verified"
        (ctx.event if is_good else ctx.warn)("Verified" if is_good else "VerifyFailed", outcome.message)
    return backup
