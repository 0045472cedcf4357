"""Pure rules: computing the slots of each kind of policy section. Every datetime here has a time zone."""

import calendar
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Protocol

from cronsim import CronSim


class Timetable(Protocol):
    """The times (slots) at which one section of a policy is due."""

    def latest(self, moment: datetime) -> datetime | None:
        """The last slot at or before `moment`."""

    def following(self, moment: datetime) -> datetime | None:
        """The first slot after `moment`."""


@dataclass(frozen=True)
class Every:
    """A timetable with a fixed interval.

    It counts from `start`, never from the last run, so lateness does not add up. It also has slots before
    `start`, which a clock that was ahead may have put in the future.
    """

    start: datetime
    interval: timedelta

    def latest(self, moment: datetime) -> datetime:
        return moment - (moment - self.start) % self.interval

    def following(self, moment: datetime) -> datetime:
        return self.latest(moment) + self.interval


@dataclass(frozen=True)
class OnDays:
    """A timetable for one time of day: daily, on one weekday, or on one day of the month.

    When daylight saving skips that time, the slot is that much later. When it repeats, the slot is the first.
    """

    at: time
    zone: tzinfo
    weekday: int | None = None
    day_of_month: int | None = None

    def latest(self, moment: datetime) -> datetime:
        return next(slot for slot in self._slots(moment, -1) if slot <= moment)

    def following(self, moment: datetime) -> datetime:
        return next(slot for slot in self._slots(moment, 1) if slot > moment)

    def _slots(self, moment: datetime, step: int) -> Iterator[datetime]:
        """Yield the slots from around `moment` on: forwards if `step` is 1, backwards if it is -1."""
        today = moment.astimezone(self.zone).date()
        for offset in itertools.count(-step, step):
            if self._includes(day := today + timedelta(days=offset)):
                yield datetime.combine(day, self.at, self.zone).astimezone(UTC)

    def _includes(self, day: date) -> bool:
        if self.day_of_month is not None:
            return day.day == min(self.day_of_month, calendar.monthrange(day.year, day.month)[1])
        return self.weekday in (None, day.weekday())


@dataclass(frozen=True)
class Cron:
    """A timetable given by a cron expression."""

    expression: str
    zone: tzinfo

    def latest(self, moment: datetime) -> datetime | None:
        # Found by stepping forward from an earlier slot, so that it agrees with `following` when clocks change.
        earlier = CronSim(self.expression, moment.astimezone(self.zone), reverse=True)
        slot = next((slot.astimezone(UTC) for slot in earlier if slot.astimezone(UTC) <= moment), None)
        while slot is not None and (later := self.following(slot)) is not None and later <= moment:
            slot = later
        return slot

    def following(self, moment: datetime) -> datetime | None:
        later = (slot.astimezone(UTC) for slot in CronSim(self.expression, moment.astimezone(self.zone)))
        return next((slot for slot in later if slot > moment), None)
