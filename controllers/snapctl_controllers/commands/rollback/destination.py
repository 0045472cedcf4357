"""Parsing --to of `snapctl rollback`, which is a restore point's name or a time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import click

from snapctl import parse_duration
from snapctl_controllers.commands.common.restore_points import BACKUP, GROUP, SET, SINGLE
from snapctl_controllers.commands.common.targets import BACKUP as BACKUP_KIND
from snapctl_controllers.commands.common.targets import GROUP_SNAPSHOT, SNAPSHOT, SNAPSHOT_SET
from snapctl_controllers.common.names import is_object_name

TIME_FORMS = "a time such as 2030-03-30T12:00Z, '2030-03-30 12:00', 12:00 or 2h"
_KINDS = {SINGLE: SNAPSHOT, GROUP: GROUP_SNAPSHOT, SET: SNAPSHOT_SET, BACKUP: BACKUP_KIND}
_LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
# Stricter than `fromisoformat`, which reads 12.30 as a moment after noon, and a date's offset as its time.
_TIME = re.compile(
    r"(?=[0-9])(?P<day>[0-9]{4}-[0-9]{2}-[0-9]{2})?"
    r"(?:(?(day)[T ])(?P<hour>[0-9]{1,2})(?P<rest>:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?))?"
    r" ?(?P<zone>Z|UTC|(?(hour)[-+][0-9]{2}:?[0-9]{2}))?"
)


@dataclass(frozen=True)
class Destination:
    """What --to asks for. Text such as 2h is both a name and a time, and then a point of that name wins."""

    name: str = ""
    kind: str = ""
    """The kind of point, if the name was written as KIND/NAME."""
    moment: datetime | None = None
    zone_is_assumed: bool = False


def parse_destination(text: str | None, now: datetime) -> Destination:
    """Raises `click.UsageError`. Empty text, as from an unset variable, must not mean the newest point."""
    if text is None:
        return Destination()
    word, slash, name = text.strip().rpartition("/")
    kind = next((kind for kind, kind_name in _KINDS.items() if kind_name.is_called(word)), "")
    if kind and (is_object_name(name) or (kind == SET and re.fullmatch(_LABEL_VALUE, name))):
        return Destination(name, kind)
    moment, zone_is_assumed = _moment(text.strip(), now)
    name = name if not slash and is_object_name(name) else ""
    if not (name or moment):
        raise click.UsageError(f"--to is {text[:80]!r}; write the name of a snapshot, group or set, or {TIME_FORMS}")
    return Destination(name, "", moment, zone_is_assumed)


def _moment(text: str, now: datetime) -> tuple[datetime | None, bool]:
    """The moment in UTC, or None, and whether it was read in this machine's time zone."""
    with suppress(ValueError, OverflowError, OSError):
        if age := re.fullmatch(r"(?:([0-9]{1,5})d)?([0-9][0-9.hms]*[hms])?(?<=[dhms])(?: ago)?", text):
            return now - timedelta(days=int(age[1] or 0), seconds=parse_duration(age[2] or "0")), False
        if found := _TIME.fullmatch(text.upper()):
            zone = (found["zone"] or "").replace("UTC", "Z")
            clock = time.fromisoformat(f"{found['hour'] or '':0>2}{found['rest'] or ':00'}{zone}")
            day = date.fromisoformat(found["day"]) if found["day"] else now.astimezone(clock.tzinfo).date()
            if not found["day"] and datetime.combine(day, clock).timestamp() > now.timestamp():
                day -= timedelta(days=1)
            return _in_utc(datetime.combine(day, clock)), not zone
    return None, False


def _in_utc(moment: datetime) -> datetime:
    """Raises `click.UsageError` for a local time that the clocks skipped, or showed twice."""
    if moment.timestamp() != moment.replace(fold=1).timestamp():
        raise click.UsageError(f"--to is {moment}, when this machine's clock changed; add an offset such as +01:00")
    return moment.astimezone(UTC)
