"""Asking for the verification of a location's newest backups, as often as its annotation says."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from snapctl import Context, Key, NotFoundError
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import (
    BACKUP_SCHEDULE_NAME,
    SYNCED_FROM,
    VERIFY,
    VERIFY_BEGAN,
    VERIFY_EVERY,
    VERIFY_SAMPLE,
)
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.backup.location_status import BACKUPS_BY_LOCATION
from snapctl_controllers.common.parsing import parse_days_or_duration, parse_percent
from snapctl_controllers.common.progress import is_usable

_SHORTEST = timedelta(minutes=1)
_NEVER = datetime.min.replace(tzinfo=UTC)
_PATH_OF_A_RUN = re.compile(r"(?P<schedule>.+)-[a-z]+-(?P<uid>[0-9a-f]{4})-\d{4}-\d\d-\d\d-\d{6}(-\d+)?/[^/]+")


async def verify_when_due(location: BackupLocation, ctx: Context) -> None:
    """Annotate the backups that are to be verified, if the location's period has passed."""
    annotations, now = location.metadata.annotations, ctx.now().replace(microsecond=0)
    if VERIFY_EVERY not in annotations or location.metadata.deletion_timestamp:
        return
    try:
        period = parse_days_or_duration(annotations[VERIFY_EVERY], f"annotation {VERIFY_EVERY}")
        percent = parse_percent(annotations.get(VERIFY_SAMPLE, ""), f"annotation {VERIFY_SAMPLE}")
    except ValueError as error:
        ctx.warn("InvalidSettings", f"no backup is verified: {error}", lasting=True)
        return
    if not period:
        return
    period, began = max(period, _SHORTEST), _last_began(annotations.get(VERIFY_BEGAN, ""), now)
    if now - began < period:
        ctx.requeue_after(period - (now - began))
        return
    due = newest_of_each(ctx.cache[ApplicationBackup].by(BACKUPS_BY_LOCATION, Key.of(location), skip_unreadable=True))
    for backup in due:
        if VERIFY not in backup.metadata.annotations:
            with suppress(NotFoundError):
                await ctx.client.patch(backup, {"metadata": {"annotations": {VERIFY: f"{percent}%"}}})
    if due:
        await ctx.client.patch(location, {"metadata": {"annotations": {VERIFY_BEGAN: now.isoformat()}}})


def newest_of_each(backups: Iterable[ApplicationBackup]) -> list[ApplicationBackup]:
    """The newest usable backup of each schedule, and every usable one that no schedule has made."""
    newest: dict[tuple[str, str], ApplicationBackup] = {}
    usable = (each for each in backups if is_usable(each.status) and not each.metadata.deletion_timestamp)
    for backup in sorted(usable, key=lambda each: (each.status and each.status.trigger_timestamp) or _NEVER):
        schedule = _schedule_of(backup)
        newest[schedule, "" if schedule else backup.metadata.name] = backup
    return list(newest.values())


def _schedule_of(backup: ApplicationBackup) -> str:
    """What the runs of the backup's schedule have in common, or "". Of an imported run, only its path tells."""
    if found := _PATH_OF_A_RUN.fullmatch(backup.metadata.annotations.get(SYNCED_FROM, "")):
        return f"{found['schedule']}/{found['uid']}"
    return backup.metadata.annotations.get(BACKUP_SCHEDULE_NAME, "")


def _last_began(text: str, now: datetime) -> datetime:
    """The time in the annotation. One that is missing, wrong or in the future means that a verification is due."""
    with suppress(ValueError, TypeError):
        if (began := datetime.fromisoformat(text)) <= now + _SHORTEST:
            return began
    return _NEVER
