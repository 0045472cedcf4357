import random
import re
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapctl import ObjectMeta
from snapctl.model.codec import from_json
from snapctl_controllers.api.records import RunRecord
from snapctl_controllers.api.schedules import Policy
from snapctl_controllers.schedule import planning
from snapctl_controllers.schedule.policy import parse_cron, parse_sections, parse_time, parse_weekday, parse_zone
from snapctl_controllers.schedule.retention import MAX_FAILURES, surplus
from snapctl_controllers.schedule.run_metadata import record_of, run_metadata, run_name
from snapctl_controllers.schedule.runs import Outcome, Run, served_slots, with_timeout

START = datetime(2027, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"]
seeded = settings(derandomize=True, deadline=None)


def tracks(created=START, **policy):
    return parse_sections(from_json(Policy, {"timeZone": "UTC", **policy}), created)


def slots(track, start, count):
    found = [track.timetable.following(start)]
    while len(found) < count:
        found.append(track.timetable.following(found[-1]))
    return found


@pytest.mark.parametrize(
    ("text", "hour", "minute"),
    [
        *[(text, 22, 30) for text in ("10:30PM", "10:30 pm", "22:30", "10:30 p.m.", " 22:30:00\r\n", "10:30\u202fPM")],
        *[(text, 0, 0) for text in ("12:00am", "0:00AM", "00:00", "12am")],
        ("12:00pm", 12, 0),
        ("0:30PM", 12, 30),
        ("02:30", 2, 30),
        ("9:05", 9, 5),
    ],
)
def test_times_as_people_type_them(text, hour, minute):
    assert parse_time(text, "time") == time(hour, minute)


@pytest.mark.parametrize(
    ("text", "day"), [("sun", 6), ("SUNDAY", 6), ("Thurs", 3), ("Thur", 3), ("tues.", 1), ("Mondays\r\n", 0)]
)
def test_days_as_people_type_them(text, day):
    assert parse_weekday(text, "day") == day


@pytest.mark.parametrize(
    ("policy", "field"),
    [
        *[
            ({"daily": {"time": text}}, "policy.daily.time")
            for text in ("", "10", "13:00AM", "24:00", "1:60", "10.30", "1" * 10**6)
        ],
        *[({"weekly": {"time": "1am", "day": text}}, "policy.weekly.day") for text in ("", "s", "T", "1", "mon,tue")],
        ({"monthly": {"time": "1am", "date": 32}}, "policy.monthly.date"),
        ({"interval": {}}, "policy.interval.intervalMinutes"),
        ({"interval": {"intervalMinutes": 2**62}}, "policy.interval.intervalMinutes"),
        ({"interval": {"intervalMinutes": 1, "retain": -1}}, "policy.interval.retain"),
        *[
            ({"cron": {"expression": text}}, "policy.cron.expression")
            for text in ("", "* * * * * *", "0 0 30 2 *", "61 * * * *")
        ],
        *[
            ({"daily": {"time": "1am"}, "timeZone": text}, "policy.timeZone")
            for text in ("Berlin", "../etc/passwd", "+02:00")
        ],
        ({}, "no section"),
    ],
)
def test_what_is_unclear_is_refused_by_field(policy, field):
    with pytest.raises(ValueError, match=re.escape(field)):
        tracks(**policy)


@settings(seeded, max_examples=400)
@given(st.text("0123456789:*/,-#Lapm. sundy@", max_size=20) | st.text(max_size=10))
def test_any_text_is_a_value_or_a_refusal_that_names_its_field(text):
    for parse in (parse_time, parse_weekday, parse_cron, lambda text, _: parse_zone(text)):
        for padded in (text, f"{text} * * * *", f"0 0 * * {text}"):
            try:
                parse(padded, "policy.field")
            except ValueError as error:
                assert str(error).startswith("policy.")


def test_each_section_has_storks_default_retain():
    policy = {
        "interval": {"intervalMinutes": 1, "retain": 0},
        "daily": {"time": "1am"},
        "weekly": {"time": "1am", "day": "sun"},
        "monthly": {"time": "1am", "date": 1},
        "cron": {"expression": "@daily"},
    }
    assert [track.retain for track in tracks(**policy).values()] == [10, 30, 7, 12, 10]


def test_a_date_that_a_month_lacks_means_its_last_day():
    track = tracks(monthly={"date": 31, "time": "1am"})["Monthly"]
    assert [slot.day for slot in slots(track, START.replace(year=2028), 4)] == [31, 29, 31, 30]


def test_the_full_snapshot_option_is_set_on_its_day_alone():
    track = tracks(daily={"time": "1am", "forceFullSnapshotDay": "Saturday"})["Daily"]
    assert [bool(track.options_at(slot)) for slot in slots(track, START, 3)] == [False, True, False]


def test_without_a_zone_the_processs_own_counts(monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone", lambda: ZoneInfo("Asia/Tokyo"))
    assert slots(tracks(daily={"time": "9:30"}, timeZone="")["Daily"], START, 1) == [START + HOUR / 2]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    "section", [{"daily": {"time": "02:30"}}, {"daily": {"time": "0:15"}}, {"cron": {"expression": "15 2 * * *"}}]
)
def test_three_years_of_days_have_one_slot_each(zone, section):
    (track,) = tracks(timeZone=zone, **section).values()
    found = slots(track, START, 3 * 365)
    days = [slot.astimezone(ZoneInfo(zone)).date() for slot in found]
    assert {later - earlier for earlier, later in pairwise(days)} == {timedelta(days=1)}
    for earlier, later in pairwise(found):
        assert (track.timetable.latest(later), track.timetable.latest(later - timedelta(seconds=1))) == (later, earlier)


@pytest.mark.parametrize("start", [datetime(2027, 3, 27, 22, tzinfo=UTC), datetime(2027, 10, 30, 22, tzinfo=UTC)])
def test_a_frequent_cron_keeps_its_pace_when_the_clocks_change(start):
    track = tracks(cron={"expression": "*/20 * * * *"}, timeZone="Europe/Berlin")["Cron"]
    found = slots(track, start, 18)
    assert {later - earlier for earlier, later in pairwise(found)} == {HOUR / 3}
    assert [track.timetable.latest(slot + HOUR / 6) for slot in found] == found


@seeded
@given(st.from_regex(r"[a-z0-9]{1,40}([-.][a-z0-9]{1,40}){0,5}", fullmatch=True), st.integers(1, 3))
def test_names_of_any_length_stay_valid_and_distinct(name, attempt):
    one, other = (
        run_name(ObjectMeta(name=each, uid="abcd"), "Interval", START, attempt) for each in (name, f"{name}x")
    )
    assert one != other and len(other) <= 63
    assert re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*", one)


def test_version_1_of_a_runs_mark():
    schedule = ObjectMeta(name="nightly", uid="0000abcd")
    text = '{"version":1,"type":"Daily","slot":"2027-01-01T00:00:00Z","attempt":2,"started":"2027-01-01T01:00:00Z"}'
    stored = ObjectMeta(
        name="nightly-daily-abcd-2027-01-01-000000-2",
        labels={"snapctl.io/schedule-uid": "0000abcd"},
        annotations={"snapctl.io/run": text},
    )
    mark = RunRecord(1, "Daily", START, 2, START + HOUR)
    assert (record_of(stored, schedule), run_metadata(schedule, mark)) == (mark, stored)


@pytest.mark.parametrize(
    ("oldest_first", "retain", "kept"),
    [
        ("SSS", 2, ".SS"),
        ("SFFFFF", 2, "S...FF"),
        ("SFFFFF", 9, "S..FFF"),
        ("FSFS", 2, ".SFS"),
        ("SPFF", 1, "SP.F"),
        ("PPS", 1, "..S"),
        ("SS?", 1, ".S?"),
    ],
)
def test_what_retention_keeps(oldest_first, retain, kept):
    outcomes = {"S": Outcome.SUCCEEDED, "F": Outcome.FAILED, "P": Outcome.PARTIAL, "?": Outcome.PENDING}
    runs = [Run(letter, "Daily", START + n * HOUR, outcomes[letter]) for n, letter in enumerate(oldest_first)]
    doomed = surplus(runs, {"Daily": retain})
    assert "".join("." if run in doomed else run.name for run in runs) == kept
    assert surplus(runs, {"Weekly": 1}) == []


@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.slow
def test_years_of_failures_restarts_and_clock_changes(seed):
    """The pure rules in the engine's order, against a storage system that does what it likes."""
    rng = random.Random(seed)
    policy = tracks(
        interval={"intervalMinutes": rng.choice([1000, 2000]), "retain": rng.randint(1, 3)},
        daily={"time": "02:30", "retain": rng.randint(1, 4)},
        monthly={"date": 31, "time": "11:59pm", "retain": 2},
        cron={"expression": "30 2 * * sun", "retain": 1},
        timeZone=ZONES[seed],
    )
    retain = {type: track.retain for type, track in policy.items()}
    now, stored, items, recorded = START, {}, {}, {}
    started, succeeded = set(), set()
    while now < START + timedelta(days=2 * 365):
        for name, run in stored.items():
            if run.outcome is not Outcome.SUCCEEDED and rng.random() < (
                0.8 if run.outcome is Outcome.PENDING else 0.02
            ):
                outcome = rng.choice([Outcome.SUCCEEDED, Outcome.SUCCEEDED, Outcome.FAILED])
                stored[name] = Run(name, run.type, run.started, outcome, run.slot, run.attempt)
        runs = [with_timeout(run, items.get(name), HOUR, now) for name, run in stored.items()]
        succeeded |= {(run.type, run.slot) for run in runs if run.outcome is Outcome.SUCCEEDED}
        attempt = planning.due(
            planning.next_attempts(policy, served_slots(recorded, runs), runs, START, now), runs, now
        )
        if attempt:
            name = run_name(ObjectMeta(name="s", uid="u"), attempt.type, attempt.slot, attempt.number)
            assert name not in started and (attempt.type, attempt.slot) not in succeeded
            assert START <= attempt.slot <= now and attempt.number <= 3
            assert not any(run.outcome is Outcome.PENDING for run in runs)
            started.add(name)
            runs.append(
                stored.setdefault(name, Run(name, attempt.type, now, Outcome.PENDING, attempt.slot, attempt.number))
            )
        served = served_slots(recorded, runs)
        doomed = surplus(runs, retain)
        for type, count in retain.items():
            good = [run for run in runs if run.type == type and run.outcome is Outcome.SUCCEEDED]
            assert [run for run in good if run not in doomed] == good[-count:]
            assert sum(r.type == type and r.outcome is Outcome.FAILED and r not in doomed for r in runs) <= MAX_FAILURES
        runs = [run for run in runs if run not in doomed]
        stored = {run.name: stored[run.name] for run in runs}
        if rng.random() < 0.05:
            continue  # a crash before the status is written
        items, recorded = {run.name: run for run in runs}, served
        wake = planning.wake_at(planning.next_attempts(policy, served, runs, START, now), runs, HOUR, now)
        if any(run.outcome is Outcome.PENDING for run in runs):
            wake = min(wake, now + HOUR * rng.random())
        downtime = HOUR * rng.uniform(0, 100) if rng.random() < 0.005 else timedelta(0)
        now = wake + downtime

    assert len({slot for type, slot in succeeded if type == "Daily"}) > 0.75 * 730
    assert sum("-monthly-" in name and name[-2] != "-" for name in started) in (23, 24)
