"""Parsing --to of `snapctl rollback`, which is a restore point's name or a time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

import click

from snapctl import parse_duration
from snapctl_controllers.commands.common.restore_points import BACKUP, GROUP, SET, SINGLE
from snapctl_controllers.commands.common.targets import BACKUP as BACKUP_KIND
from snapctl_controllers.commands.common.targets import GROUP_SNAPSHOT, SNAPSHOT, SNAPSHOT_SET
from snapctl_controllers.common.names import is_object_name

TIME_FORMS = "a time such as 2030-03-30T12:00Z, '2030-03-30 12:00', 12:00 or 2h"
_KINDS = {SINGLE: SNAPSHOT, GROUP: GROUP_SNAPSHOT, SET: SNAPSHOT_SET, BACKUP: BACKUP_KIND}
_LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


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
        text = re.sub(r" ?(UTC|Z)$", "+00:00", text.upper())
        if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?(\+00:00)?", text):
            clock = time.fromisoformat(text if text[2] == ":" else f"0{text}")
            today = now.astimezone(clock.tzinfo).date()
            days = (datetime.combine(today - timedelta(days=back), clock).astimezone(UTC) for back in (0, 1))
            return next(each for each in days if each <= now), clock.tzinfo is None
        if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T +])", text):
            moment = datetime.fromisoformat(re.sub(r"^(.{10})\+00:00$", r"\1T00:00Z", text))
            return moment.astimezone(UTC), moment.tzinfo is None
    return None, False
