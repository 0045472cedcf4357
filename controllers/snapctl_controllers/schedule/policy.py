"""Pure rules: parsing a policy, as people write it, into timetables. Each ValueError names the field and the fix."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import tzlocal
from cronsim import CronSim, CronSimError

from snapctl_controllers.api.keys import FULL_SNAPSHOT_OPTION
from snapctl_controllers.api.schedules import DEFAULT_RETAIN, Policy, Section
from snapctl_controllers.schedule.timetable import Cron, Every, OnDays, Timetable

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = re.compile(r"([0-9]{1,2})(?::([0-9]{2})(?::00)?)?(?:([ap])\.?m\.?)?")
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MAX_TEXT = 500
_LONGEST_INTERVAL = 100 * 366 * 24 * 60
_FULL_SNAPSHOT = {FULL_SNAPSHOT_OPTION: "0"}


@dataclass(frozen=True)
class ParsedSection:
    """One section of a policy, parsed: when it runs, how many runs it keeps, and their options."""

    timetable: Timetable
    retain: int
    options: Mapping[str, str]
    zone: tzinfo = UTC
    full_snapshot_day: int | None = None

    def options_at(self, slot: datetime) -> dict[str, str]:
        """The options for the run of a slot. On the forceFullSnapshotDay they ask for a full snapshot."""
        full = slot.astimezone(self.zone).weekday() == self.full_snapshot_day
        return {**self.options, **(_FULL_SNAPSHOT if full else {})}


def parse_sections(policy: Policy | None, created: datetime) -> dict[str, ParsedSection]:
    """Parse a policy's sections, keyed by Stork's type name, for a schedule made at `created`. Raises ValueError."""
    policy = policy or Policy()
    zone = parse_zone(policy.time_zone)
    sections = {}

    def add(name: str, section: Section, build: Callable[[str], Timetable], full_day: str = "") -> None:
        where, retain = f"policy.{name.lower()}", DEFAULT_RETAIN[name]
        if (section.retain or 0) < 0:
            raise ValueError(f"{where}.retain is {section.retain}; give 1 or more, or leave it out to keep {retain}")
        full = parse_weekday(full_day, f"{where}.forceFullSnapshotDay") if full_day else None
        sections[name] = ParsedSection(build(where), section.retain or retain, section.options, zone, full)

    def on_days(at: str, where: str, weekday: int | None = None, day_of_month: int | None = None) -> Timetable:
        return OnDays(parse_time(at, f"{where}.time"), zone, weekday, day_of_month)

    if interval := policy.interval:
        minutes = _within(interval.interval_minutes, _LONGEST_INTERVAL, "policy.interval.intervalMinutes")
        add("Interval", interval, lambda _: Every(created, timedelta(minutes=minutes)))
    if daily := policy.daily:
        add("Daily", daily, lambda where: on_days(daily.time, where), daily.force_full_snapshot_day)
    if weekly := policy.weekly:
        add("Weekly", weekly, lambda where: on_days(weekly.time, where, parse_weekday(weekly.day, f"{where}.day")))
    if monthly := policy.monthly:
        day = _within(monthly.date, 31, "policy.monthly.date")
        add("Monthly", monthly, lambda where: on_days(monthly.time, where, day_of_month=day))
    if cron := policy.cron:
        add("Cron", cron, lambda where: Cron(parse_cron(cron.expression, f"{where}.expression"), zone))
    if not sections:
        raise ValueError("policy has no section; add interval, daily, weekly, monthly or cron")
    return sections


def parse_time(text: str, field: str) -> time:
    """Parse a time of day, such as 10:30PM. Without AM or PM it is on the 24-hour clock."""
    found = _TIME.fullmatch("".join(text[:_MAX_TEXT].lower().split())) if len(text) <= _MAX_TEXT else None
    if found and (found[2] or found[3]):
        hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
        if half and hour <= 12:
            hour = hour % 12 + (12 if half == "p" else 0)
        if hour < 24 and minute < 60 and not (half == "a" and hour >= 12):
            return time(hour, minute)
    raise ValueError(f"{field} is {text[:60]!r}, which is not a clear time of day; write it like 10:30PM or 22:30")


def parse_weekday(text: str, field: str) -> int:
    """Parse a weekday, or an unambiguous start of one, into a number. Monday is 0."""
    start = text.strip().lower().removesuffix(".").replace("weds", "wed")
    days = [number for number, name in enumerate(_WEEKDAYS) if start and f"{name}s".startswith(start)]
    if len(days) != 1:
        raise ValueError(f"{field} is {text[:60]!r}, which is not one weekday; write it like Sunday or sun")
    return days[0]


def parse_cron(text: str, field: str) -> str:
    """Check a cron expression or a macro such as @daily, and return its five fields."""
    expression = _MACROS.get(text.strip().lower(), " ".join(text[:_MAX_TEXT].split()))
    problem = "it needs five fields"
    if len(text) <= _MAX_TEXT and len(expression.split()) == 5:
        try:
            next(CronSim(expression, datetime(2024, 1, 1)))
        except (CronSimError, ValueError) as error:
            problem = str(error).lower()
        except StopIteration:
            problem = "it never matches"
        else:
            return expression
    raise ValueError(f"{field} is {text[:60]!r}: {problem}; write it like '30 2 * * 1-5'")


def parse_zone(text: str) -> tzinfo:
    """Parse an IANA time zone, in any letter case. Empty text means this process's own zone."""
    if not text.strip():
        return _own_zone()
    name = _zone_names().get(text.strip().lower().replace(" ", "_"))
    if name is None:
        raise ValueError(f"policy.timeZone is {text[:60]!r}, which is not an IANA zone; write it like Europe/Berlin")
    return ZoneInfo(name)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _own_zone() -> tzinfo:
    try:
        return tzlocal.get_localzone()
    except (LookupError, ValueError):  # a TZ such as CET-1, which has no name
        return datetime.now().astimezone().tzinfo or UTC


def _within(number: int | None, most: int, field: str) -> int:
    """Return the number if it is from 1 to `most`, else raise ValueError."""
    if number is None or not 1 <= number <= most:
        raise ValueError(f"{field} is {'missing' if number is None else number}; give a number from 1 to {most}")
    return number
