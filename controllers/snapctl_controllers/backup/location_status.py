"""Checking each BackupLocation, and reporting the result in its `Ready` condition and in Warning events."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from informers import UnreadableError
from snapctl import Condition, Context, ForbiddenError, Index, Key, printable
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.locations import BackupLocation, LocationStatus
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.archive import kept_snapshots
from snapctl_controllers.archive.files import METADATA, Archive
from snapctl_controllers.archive.locations import Bucket, DamagedFileError, LocationError, StoreUnavailableError
from snapctl_controllers.archive.tenancy import Origin, Tenancy, declared_path
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import describe_error, is_usable

READY, PRUNING = "Ready", "Pruning"
CHECK_SECONDS = 20.0
BACKUPS_BY_LOCATION = Index(ApplicationBackup, lambda each: Key(each.metadata.namespace, each.spec.backup_location))
FAILING_PRUNES = Index(VolumeTransfer, lambda each: each.location_key if each.fails_to_prune else None)

# Neither a store nor a Secret is watched, so both are looked at again.
_RECHECK_READY = timedelta(minutes=5)
_RECHECK_SOONEST, _RECHECK_LATEST = timedelta(seconds=5), timedelta(minutes=1)
_BACKUPS_TO_TRY = 10


class LocationChecker:
    """Reads from each location, to find a wrong setting before a backup does.

    It writes nothing there: a location may be meant only for restores, and Object Lock would keep every test file.
    """

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        self._said: set[str] = set()

    async def reconcile(self, location: BackupLocation, ctx: Context) -> None:
        if location.metadata.deletion_timestamp:
            return
        ready = await self._check(location, ctx)
        if ready.status == "True":
            ctx.requeue_after(_RECHECK_READY)
        else:
            ctx.warn(ready.reason, ready.message, lasting=True)
            broken_for = ctx.now() - (ready.last_transition_time or ctx.now())
            is_stored = _ready_of(location) is not None
            ctx.requeue_after(min(max(broken_for, _RECHECK_SOONEST), _RECHECK_LATEST) if is_stored else _RECHECK_LATEST)
        await self._store(ready, location, ctx)

    async def _check(self, location: BackupLocation, ctx: Context) -> Condition:
        """The location's Ready condition. An error of the API server is raised, since it says nothing of the store."""
        reason = "InvalidSettings"
        try:
            bucket = await self._tenancy.open(location, ctx)
            reason = "Refused"
            async with asyncio.timeout(CHECK_SECONDS):
                await bucket.check(ctx.namespace)
            await _warn_of_kept_snapshots(bucket, ctx)
            if problem := await _key_problem(location, bucket, ctx):
                return ctx.condition(READY, False, "Unreadable", problem)
        except (FatalError, ForbiddenError, UnreadableError) as error:
            return ctx.condition(READY, False, reason, describe_error(error))
        except StoreUnavailableError as error:
            return ctx.condition(READY, False, "Unavailable", describe_error(error))
        except TimeoutError:
            where = "s3Config.endpoint and " if location.location.type.strip().lower() == "s3" else ""
            message = f"BackupLocation {Key.of(location)}: no answer in {CHECK_SECONDS:g} s; check {where}the network"
            return ctx.condition(READY, False, "Unavailable", message)
        return ctx.condition(
            READY, True, "Reachable", "the store can be read; only a backup shows if it can be written"
        )

    async def _store(self, ready: Condition, location: BackupLocation, ctx: Context) -> None:
        """Write the condition. If the CRD or the role is too old for that, say so once."""
        present = location.status.conditions if location.status else ()
        others = [*_pruning(location, ctx), *(each for each in present if each.type not in (READY, PRUNING))]
        try:
            stored = await ctx.client.set_status(location, LocationStatus(conditions=[ready, *others]))
            fix = "" if _ready_of(stored) else "apply the current BackupLocation CRD"
        except ForbiddenError:
            fix = "grant patch on backuplocations/status"
        if fix and fix not in self._said:
            self._said.add(fix)
            ctx.log.warning(f"locations get no Ready condition, but only Warning events; {fix}")


def _pruning(location: BackupLocation, ctx: Context) -> list[Condition]:
    """The condition, and a Warning, for as long as the data of deleted backups cannot be removed."""
    failing = ctx.cache[VolumeTransfer].by(FAILING_PRUNES, Key.of(location), skip_unreadable=True)
    if not failing:
        return []
    first = min(failing, key=lambda each: each.metadata.name)
    message = f"the data of deleted backups is not being removed; claim {first.claim_key}: {first.state.last_error}"
    ctx.warn("PruneFailed", message, lasting=True)
    return [ctx.condition(PRUNING, False, "PruneFailed", message)]


def known_problem(backup: ApplicationBackup, ctx: Context) -> str:
    """Why the store of the backup's location did not answer at its last check, or ""."""
    with suppress(UnreadableError):
        location = ctx.cache[BackupLocation].get(backup.spec.backup_location)
        if location and (ready := _ready_of(location)) and ready.reason == "Unavailable":
            return ready.message[:1000]
    return ""


def _ready_of(location: BackupLocation) -> Condition | None:
    return next((each for each in location.status.conditions if each.type == READY), None) if location.status else None


async def _warn_of_kept_snapshots(bucket: Bucket, ctx: Context) -> None:
    if paths := await kept_snapshots.list_paths(bucket, ctx.namespace):
        files = paths[0] if len(paths) == 1 else f"the {len(paths)} files in {kept_snapshots.folder_of(ctx.namespace)}/"
        ctx.warn(
            "SnapshotsKept",
            f"deleted backups have left snapshots in storage, whose handles are in {printable(files[:400])}; "
            "delete the snapshots that you do not need, and then the file that lists them",
            lasting=True,
        )


async def _key_problem(location: BackupLocation, bucket: Bucket, ctx: Context) -> str:
    """A message if the location holds backups, and none that is tried can be read. Its newest is tried first."""
    known = ctx.cache[ApplicationBackup].by(BACKUPS_BY_LOCATION, Key.of(location), skip_unreadable=True)
    usable = [each for each in known if is_usable(each.status)]
    newest = max(usable, key=lambda each: each.metadata.creation_timestamp or ctx.now(), default=None)
    folders = [declared_path(newest)] if newest else []
    async for path in bucket.list(ctx.namespace):
        if path.endswith(f"/{METADATA}"):
            folders.append(path.rpartition("/")[0])
        if len(folders) >= _BACKUPS_TO_TRY:
            break
    unreadable = None
    for origin in filter(None, map(Origin.parse, folders)):
        try:
            if origin.namespace == ctx.namespace and await Archive(bucket, origin).read_metadata():
                return ""
        except FatalError as error:
            if isinstance(error, LocationError) and not isinstance(error, DamagedFileError):
                raise  # the store refused
            unreadable = unreadable or origin
    if unreadable is None:
        return ""
    return (
        f"BackupLocation {Key.of(location)}: its backups, such as {unreadable.path}, cannot be read; "
        "check encryptionKey in its Secret, or location.encryptionV2Key"
    )
