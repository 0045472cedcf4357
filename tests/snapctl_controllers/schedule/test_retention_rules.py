"""The pure rules of retention, on histories written as text and on random ones."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from snapctl_controllers.api.records import DroppedClaims
from snapctl_controllers.schedule import last_runs
from snapctl_controllers.schedule.contents import ClaimId, Contents, Worth
from snapctl_controllers.schedule.retention import MAX_FAILURES, surplus
from snapctl_controllers.schedule.runs import Outcome, Run
from snapctl_controllers.schedule.settings import parse_keep_dropped

START, DAY = datetime(2027, 1, 1, tzinfo=UTC), timedelta(days=1)
PERIOD = 30 * DAY


def claim(letter):
    """A capital is the claim of the small letter, created again."""
    return ClaimId.of("shop", letter.lower(), letter)


def run(number, text, type="Daily", slot=None):
    """`ab` holds two claims, and `a/b` has missed b. `-` holds only objects, `0` nothing, `?` claims that it does not
    list, and `!` has failed. `~` marks a flawed snapshot."""
    held, partial, missed = text.strip("-0?!~").partition("/")
    worth = Worth.VOLUMES if held else {"0": Worth.NOTHING, "?": Worth.PERHAPS_VOLUMES}.get(text, Worth.OBJECTS)
    contents = Contents(
        worth, dict.fromkeys(map(claim, held), ""), frozenset(map(claim, missed)), "?" in text, "~" in text
    )
    outcome = Outcome.FAILED if text == "!" else Outcome.PARTIAL if partial or "~" in text else Outcome.SUCCEEDED
    started = START + number * DAY
    return Run(f"{number}:{text}", type, started, outcome, slot or started, contents=contents)


def prune(runs, retain, record, now, restored=""):
    def lives_on(last):
        return last.successor[0] in map(claim, restored)

    review = last_runs.review(runs, record, PERIOD, now, lives_on)
    doomed = surplus(runs, retain, review.pinned)
    return [each for each in runs if each not in doomed], review


@pytest.mark.parametrize(
    ("history", "at_first", "after_30_days", "dropped"),
    [
        ("a a a", ". a a", ". a a", ""),
        ("a a a - - -", ". a a . - -", ". a a . - -", "a"),
        ("- - 0 0 0", "- - . 0 0", "- - . 0 0", ""),
        ("ab ab b b b", ". ab . b b", ". . . b b", "a"),
        ("abc bc c c", "abc bc c c", ". . c c", "ab"),
        ("a a A A A", ". a . A A", ". . . A A", "a"),
        ("ab b b ab ab", ". . . ab ab", ". . . ab ab", ""),
        ("ab ! ! !", "ab . ! !", "ab . ! !", ""),
        # A claim that fails, or has no driver, has not dropped out.
        ("ab ab ab b/a b/a b/a", ". ab ab . b/a b/a", ". ab ab . b/a b/a", ""),
        ("ab/n ab/n b/an b/an b/an", "ab/n ab/n . b/an b/an", "ab/n ab/n . b/an b/an", ""),
        ("a/n a/n /n /n /n", "a/n a/n . /n /n", "a/n a/n . /n /n", "a"),
        ("a/b b b b", "a/b . b b", ". . b b", "a"),
        ("a ~a ~a A A", "a . ~a A A", ". . . A A", "a"),
        ("a a ~a ~a ~a", "a a . ~a ~a", "a a . ~a ~a", ""),
        # Nothing is certain about runs that do not list their claims.
        ("a ? ? ?", "a ? ? ?", "a . ? ?", ""),
        ("? - - -", "? . - -", "? . - -", ""),
    ],
)
def test_what_retain_2_keeps(history, at_first, after_30_days, dropped):
    runs = [run(number, text) for number, text in enumerate(history.split())]

    def shown(kept):
        return " ".join(each.name.partition(":")[2] if each in kept else "." for each in runs)

    now = runs[-1].started
    kept, review = prune(runs, {"Daily": 2}, DroppedClaims(1), now)
    assert shown(kept) == at_first
    assert "".join(each.last.claim.uid for each in review.dropped if each.certain) == dropped
    assert prune(kept, {"Daily": 2}, review.record, now + PERIOD - timedelta(seconds=1))[0] == kept
    kept, review = prune(kept, {"Daily": 2}, review.record, now + PERIOD)
    assert (shown(kept), review.dropped) == (after_30_days, [])


def test_retries_of_partial_runs_do_not_shorten_the_history():
    runs = [run(number, "a/b", slot=START + number // 3 * DAY) for number in range(18)]
    kept, _ = prune(runs, {"Daily": 5}, DroppedClaims(1), START)
    assert len({each.slot for each in kept}) == 5 and len(kept) == 7


def test_a_restored_claim_takes_over_only_from_the_claim_just_before_it():
    runs = [run(0, "a"), run(1, "A"), run(2, "A")]
    _, review = prune(runs[:2], {"Daily": 2}, DroppedClaims(1), START, restored="A")
    assert review.dropped == []
    assert prune(runs, {"Daily": 2}, review.record, START)[0] == runs[1:]  # the evidence has gone with the claim

    third = ClaimId.of("shop", "a", "third")
    runs[2] = Run("2", "Daily", runs[2].started, Outcome.SUCCEEDED, contents=Contents(Worth.VOLUMES, {third: ""}))
    review = last_runs.review(runs, DroppedClaims(1), PERIOD, START, lambda last: last.successor[0] == third)
    assert [each.last.newest for each in review.dropped] == [runs[0]]


def test_the_record_fits_into_an_annotation_and_a_claim_that_it_lacks_does_not_expire():
    claims = dict.fromkeys((ClaimId.of("shop", f"c{number}", "u") for number in range(12_000)), "")
    runs = [Run("big", "Daily", START, Outcome.SUCCEEDED, contents=Contents(Worth.VOLUMES, claims)), run(1, "a")]
    _, review = prune(runs, {"Daily": 1}, DroppedClaims(1), START)
    assert len(msgspec.json.encode(review.record)) < 160_000
    assert len(prune(runs, {"Daily": 1}, review.record, START + PERIOD)[1].dropped) == 2_000


def test_version_1_of_the_record():
    text = '{"version":1,"since":{"2027-01-01T00:00:00Z":["a5e58c6d429e"]},"replaced":[]}'
    runs = [run(0, "a"), run(1, "b")]
    assert prune(runs, {"Daily": 1}, msgspec.json.decode(text, type=DroppedClaims), START + PERIOD)[0] == runs[1:]


@pytest.mark.parametrize(("text", "days"), [("", 30), ("90d", 90), (" 7 Days\n", 7), ("36h", 1.5), ("0", 0)])
def test_periods_as_people_type_them(text, days):
    assert parse_keep_dropped(text) == days * DAY


@pytest.mark.parametrize("text", ["30", "-1d", "1w", "1.5d", "9" * 50 + "d", "for ever"])
def test_an_unclear_period_is_refused(text):
    with pytest.raises(ValueError, match=r"keep-dropped-claims.*30d"):
        parse_keep_dropped(text)


@pytest.mark.parametrize("seed", range(12))
def test_a_year_in_which_claims_come_fail_and_go(seed):
    rng = random.Random(seed)
    retain = {"Daily": rng.randint(1, 4), "Weekly": rng.randint(1, 2)}
    present, failing, kept, record = set("ab"), set(), [], DroppedClaims(1)
    last_run, dropped_at, newest_data = {}, {}, None
    for day in range(365):
        now = START + day * DAY
        if rng.random() < 0.08:
            letter = rng.choice("abcABC")
            present = set() if rng.random() < 0.2 else (present - {letter.swapcase()}) ^ {letter}
        if rng.random() < 0.05:
            failing = set(rng.sample("abcABC", rng.randint(0, 3)))
        held, missed = "".join(sorted(present - failing)), "".join(sorted(present & failing))
        text = "!" if rng.random() < 0.1 else f"{held}/{missed}" if missed else held or rng.choice("-0")
        new = run(day, text, "Weekly" if day % 7 == 0 else "Daily")
        if new.usable:
            last_run |= dict.fromkeys(held, new)
            dropped_at = {letter: dropped_at.get(letter, now) for letter in last_run if letter not in present}
            newest_data = new if held else newest_data

        before = kept
        kept, review = prune([*before, new], retain, record, now)
        record = review.record
        assert prune(kept, retain, record, now)[0] == kept
        assert newest_data is None or newest_data in kept
        for letter, last in list(last_run.items()):
            if letter in dropped_at and now >= dropped_at[letter] + PERIOD:
                assert claim(letter) not in [each.last.claim for each in review.dropped]
                if last not in kept:
                    del last_run[letter]
            else:
                assert last in kept, f"the last run of {letter} is lost on day {day}"
                assert (claim(letter) in [each.last.claim for each in review.dropped]) == (letter in dropped_at)
        if not new.contents.held:  # only time, or a claim's leaving, takes volume data away
            for type, count in retain.items():
                data = [each for each in before if each.type == type and each.contents.held]
                assert all(each in kept for each in data[-count:])
        assert len(kept) <= sum(retain.values()) * 9 + 2 * MAX_FAILURES + 6

    for day in range(365, 365 + 45):  # once all is well again, only `retain` is left
        new = run(day, "abc", "Weekly" if day % 7 == 0 else "Daily")
        kept, review = prune([*kept, new], retain, record, new.started)
        record = review.record
    assert len(kept) == sum(retain.values())
    assert prune(kept, retain, record, new.started)[1].record.since == {}


def test_a_run_that_the_server_dated_in_the_future_lets_no_claim_expire_early():
    runs = [run(0, "ab"), run(1, "b")]
    record = prune(runs, {"Daily": 1}, DroppedClaims(1), START)[1].record
    misdated = replace(run(2, "b"), created=START + 2 * PERIOD)
    assert runs[0] in prune([*runs, misdated], {"Daily": 1}, record, START + 2 * DAY)[0]
