"""Computing and printing what a policy would do for a new schedule whose runs all succeed."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice, repeat

import click

from snapctl import SnapctlError
from snapctl_controllers.api.schedules import Policy
from snapctl_controllers.commands.common.display import Report, plain, relative, say, show_table, span
from snapctl_controllers.schedule.policy import ParsedSection, parse_sections, parse_zone
from snapctl_controllers.schedule.retention import surplus
from snapctl_controllers.schedule.runs import Outcome, Run

_MOST_SIMULATED = 10_000


class PlannedRun(Report):
    """One future run, and when it would be pruned."""

    time: datetime
    section: str
    pruned_at: datetime | None


class SectionReport(Report):
    """How many runs a section keeps, and how much time they span."""

    section: str
    retain: int
    history_seconds: int | None


class Forecast(Report):
    """The coming runs and the retention of one policy."""

    name: str
    time_zone: str | None
    start: datetime
    runs: list[PlannedRun]
    retention: list[SectionReport]


class PreviewReport(Report):
    """The output of `snapctl preview`."""

    policies: list[Forecast]


def forecast(name: str, policy: Policy, start_text: str | None, count: int) -> Forecast:
    """Simulate the next `count` runs of a policy, from --from or else from now."""
    try:
        zone = parse_zone(policy.time_zone)
        start = _start(start_text, zone)
        sections = parse_sections(policy, start)
    except ValueError as error:
        raise SnapctlError(f"policy {name}: {error}") from None
    planned, retention = [], []
    for type, section in sections.items():
        slots = list(islice(_slots(section, start), count + min(section.retain, _MOST_SIMULATED)))
        runs = [Run(str(number), type, slot, Outcome.SUCCEEDED) for number, slot in enumerate(slots)]
        # Each success beyond those that are kept pushes out the oldest.
        pruned = len(surplus(runs, {type: section.retain}))
        ends = [*slots[len(slots) - pruned :], *repeat(None, len(slots) - pruned)]
        planned.append([PlannedRun(slot, type.lower(), end) for slot, end in zip(slots, ends, strict=True)])
        history = int((slots[-1] - slots[pruned]).total_seconds()) if pruned else None
        retention.append(SectionReport(type.lower(), section.retain, history))
    upcoming = list(islice(heapq.merge(*planned, key=lambda run: run.time), count))
    return Forecast(name, str(zone) if policy.time_zone.strip() else None, start, upcoming, retention)


def _start(text: str | None, zone: tzinfo) -> datetime:
    """Parse --from, in the policy's zone unless it has an offset. Without it, the start is now."""
    try:
        start = datetime.fromisoformat(text) if text else datetime.now(UTC)
        if not 1970 <= start.year < 9000:
            raise ValueError
    except ValueError:
        raise click.UsageError(f"--from is {text!r}; write it like 2030-03-30 or 2030-03-30T12:00Z") from None
    return start.replace(microsecond=0, tzinfo=start.tzinfo or zone).astimezone(UTC)


def _slots(section: ParsedSection, start: datetime) -> Iterator[datetime]:
    """Yield a section's slots from `start` on."""
    slot: datetime | None = start - timedelta(microseconds=1)
    with suppress(OverflowError, ValueError):  # the calendar ends with the year 9999
        while slot and (slot := section.timetable.following(slot)):
            yield slot


def show(report: PreviewReport) -> None:
    """Print each policy's tables of runs and retention."""
    for number, policy in enumerate(report.policies):
        if number:
            say()
        _show_policy(policy)


def _show_policy(policy: Forecast) -> None:
    zone = parse_zone(policy.time_zone or "")

    def local(moment: datetime | None) -> str:
        return f"{moment.astimezone(zone):%a %Y-%m-%d %H:%M %Z}" if moment else "-"

    note = "" if policy.time_zone else ": it has no timeZone, and the controller's zone may differ from this machine's"
    say(plain(f"Policy {policy.name}", "bold"), f"(times in {zone}{note})")
    say()
    show_table(
        ["RUN", "DUE", "SECTION", "KEPT UNTIL"],
        ([local(run.time), relative(run.time, policy.start), run.section, local(run.pruned_at)] for run in policy.runs),
    )
    say()
    show_table(
        ["SECTION", "KEEPS", "OLDEST TO NEWEST"],
        (
            [
                each.section,
                str(each.retain),
                "-" if each.history_seconds is None else span(timedelta(0, each.history_seconds)),
            ]
            for each in policy.retention
        ),
    )
