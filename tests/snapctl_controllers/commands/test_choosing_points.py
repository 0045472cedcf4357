import random
import time
from datetime import UTC, datetime, timedelta

import click
import pytest

from informers import Selector
from snapctl import SnapctlError
from snapctl_controllers.api.keys import BACKUP_UID, DRIVER_WARNING, RULE_FAILURE, STOPPED, UNDER_RULE
from snapctl_controllers.commands.common.applications import Application, claim_names
from snapctl_controllers.commands.common.restore_points import Catalogue
from snapctl_controllers.commands.common.stored_data import StoredData
from snapctl_controllers.commands.common.timeline import Timeline
from snapctl_controllers.commands.rollback.choice import choose
from snapctl_controllers.commands.rollback.destination import parse_destination
from snapctl_controllers.commands.snapshot.grouping import as_claim_selector
from snapctl_controllers.common.groups import claim_selector
from tests.snapctl_controllers.commands.applications import NOW, SAFETY_SET, stateful_set, taken

EXISTING = ["data-db-0", "data-db-1", "data-db-10", "data-db-1-0", "data-dbx-0", "shared"]
HALTED = {"metadata": {"name": "db", "annotations": {STOPPED: '{"version": 1, "replicas": 1}'}}}


@pytest.mark.parametrize(
    ("workload", "names"),
    [
        (stateful_set(), "data-db-0 data-db-1"),
        (stateful_set(replicas=1, templates=["data", "wal"]), "data-db-0 wal-db-0"),
        (stateful_set(ordinals={"start": 9}), "data-db-9 data-db-10"),
        (stateful_set(replicas=1, mounts={"files": "shared", "data": "replaced"}), "data-db-0 shared"),
        (stateful_set(templates=[], mounts={"files": "shared"}), "shared"),
        (stateful_set(replicas=0), "data-db-0 data-db-1 data-db-10"),
        (stateful_set(replicas=0) | HALTED, "data-db-0"),
    ],
)
def test_a_stateful_sets_claims(workload, names):
    assert claim_names(workload, EXISTING) == names.split()


@pytest.mark.parametrize("text", ["a=b", "a=", "a!=", "a,!b", "x.io/a in (b,c),d notin (e,f),g!=h,i=j", "a in (,b)"])
def test_a_groups_selector_means_what_was_typed(text):
    assert claim_selector(as_claim_selector(Selector(text))) == Selector(text)


@pytest.fixture
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "moment", "assumed"),
    [
        ("2030-03-30T12:00:00Z", "03-30 12:00", False),
        ("2030-03-30t12:00+02:00", "03-30 10:00", False),
        ("2030-03-30 12:00 UTC", "03-30 12:00", False),
        ("2030-03-30 12:00", "03-30 11:00", True),
        ("2030-03-30", "03-29 23:00", True),
        ("2030-03-30 UTC", "03-30 00:00", False),
        ("2030-03-30 9:30", "03-30 08:30", True),
        ("2030-03-30 12:00:00.5 -0100", "03-30 13:00", False),
        ("13:00+02:00", "03-31 11:00", False),
        ("9:30", "03-31 07:30", True),  # summer time began that night
        ("23:00", "03-30 22:00", True),
        ("11:00 utc", "03-31 11:00", False),
        ("2h", "03-31 10:00", False),
        ("1d2h30m ago", "03-30 09:30", False),
        ("3d", "03-28 12:00", False),
        *((name, None, False) for name in ("0", "20300330", "2030-03-30-1200", "2030-13-01", "daily", "2w", "ago")),
    ],
)
def test_a_time_as_people_type_it(in_berlin, text, moment, assumed):
    found = parse_destination(text, datetime(2030, 3, 31, 12, tzinfo=UTC))
    assert (found.moment and f"{found.moment:%m-%d %H:%M}", found.zone_is_assumed) == (moment, assumed)


@pytest.mark.parametrize("text", ["2030-03-31 02:30", "2:30", "2029-10-28 02:30"])
def test_a_time_that_the_clocks_skipped_or_showed_twice_needs_an_offset(in_berlin, text):
    with pytest.raises(click.UsageError, match="add an offset"):
        parse_destination(text, datetime(2030, 3, 31, 12, tzinfo=UTC))


@pytest.mark.parametrize(
    "text",
    [
        *(" ", "-2h", "25:00", "last night", "pvc/data", "vs/", "0001-01-01T00:00+01:00", "Z"),
        *("2030-03-30 12.30", "2030-03-30+02:00", "2030-03-30-12:00"),
    ],
)
def test_what_is_neither_a_name_nor_a_time(text):
    with pytest.raises(click.UsageError, match="--to"):
        parse_destination(text, NOW)


def chosen(snapshots, to=None, claims="ab"):
    application = Application("sts/db", [*claims], {})
    catalogue = Catalogue(StoredData(snapshots, None), (), {}, ())
    return choose(
        Timeline(application, catalogue, catalogue.points(application)), "ns", parse_destination(to, NOW), NOW
    )


def pair(name, hours, **options):
    return [taken(f"{name}-{claim}", claim, hours, **options) for claim in "ab"]


GROUP, SAFETY = pair("g", 9, group="g"), pair("s", 1, of_set=SAFETY_SET)
OWN = [taken("a3", "a", 3), taken("b5", "b", 5), taken("a7", "a", 7)]
FLAW = {DRIVER_WARNING: "a file changed"}


@pytest.mark.parametrize(
    ("snapshots", "to", "names", "note"),
    [
        (OWN, None, "a3 b5", "not one instant: taken up to 2h apart"),
        (OWN, "5h", "a7 b5", "the next point, vs/a3, is 2h after"),
        (GROUP + OWN, None, "a3 b5", "vgs/g holds all the claims, but is 4h older"),
        (GROUP + OWN, "6h", "g-a g-b", "vs/a7 is newer, but lacks b"),
        (GROUP + OWN, "g", "g-a g-b", ""),
        (pair("g", 5, group="g") + OWN, None, "g-a g-b", "vs/a3 is newer"),
        (GROUP + SAFETY, None, "g-a g-b", "is newer, but is a safety snapshot"),
        (GROUP + SAFETY, "30m", "g-a g-b", "is newer, but is a safety snapshot"),
        (GROUP + pair("f", 1, annotations=FLAW), None, "g-a g-b", "vs/f-b (and 1 more like it) is newer, but is"),
        (GROUP + SAFETY, "1h", "s-a s-b", "is a safety snapshot"),
        (GROUP + SAFETY, f"set/{SAFETY_SET}", "s-a s-b", "not one instant"),
        (GROUP + pair("u", 1, of_set="before-upgrade-20300330"), None, "u-a u-b", "not one instant"),
        (GROUP + pair("f", 1, of_set="f", annotations=FLAW), None, "g-a g-b", "set/f is newer, but is Flawed"),
        (GROUP + pair("f", 1, of_set="f", annotations=FLAW), "f", "f-a f-b", "check the data"),
        (GROUP + pair("k", 1, labels={BACKUP_UID: "x"}), None, "g-a g-b", "part of a backup"),
        (OWN + pair("n", 20, of_set="2h"), "2h", "n-a n-b", "not one instant"),
        ([*GROUP, taken("g-c", "c", 9, group="g")], None, "g-a g-b", "also holds c, which is not rolled back"),
    ],
)
def test_the_choice(snapshots, to, names, note):
    choice = chosen(snapshots, to)
    assert sorted(each.metadata.name for each in choice.snapshots.values()) == names.split()
    assert note in "\n".join(choice.notes) and bool(note) == bool(choice.notes)


@pytest.mark.parametrize(
    ("snapshots", "to", "said"),
    [
        (OWN, "6h", "no usable snapshot of b at or before"),
        (SAFETY, None, "no usable snapshot of a, b"),
        (OWN, "a3", "holds no snapshot of b"),
        (OWN, "typo", "no restore point typo"),
        (GROUP, "set/g", "no restore point set/g;"),
        (OWN, "2999-01-01", "in the future"),
        ([taken("c1", "c", 1)], "c1", "not taken of sts/db"),
        ([GROUP[0], taken("g-b", "b", 9, group="g", ready=False)], "g", "vgs/g is NotReady: b: "),
        ([*GROUP, taken("g", "a", 1)], "g", "--to vgs/g or vs/g"),
    ],
)
def test_no_choice(snapshots, to, said):
    with pytest.raises(SnapctlError, match=said):
        chosen(snapshots, to)


def test_only_good_snapshots_of_each_claim_from_before_the_time_are_ever_chosen():
    rng, found = random.Random(1), 0
    faults = [{"ready": False}, {"deletionTimestamp": NOW.isoformat()}]
    faults += [{"annotations": {key: "x"}} for key in (DRIVER_WARNING, RULE_FAILURE, UNDER_RULE)]
    for _ in range(300):
        snapshots, bad = [], set()
        for number in range(8):
            together, hours = rng.choice([{}, {}, {"group": f"p{number}"}, {"of_set": f"p{number}"}]), rng.randrange(9)
            for claim in rng.sample("abc", rng.randint(1, 3)):
                fault = rng.choice(faults) if rng.random() < 0.2 else {}
                snapshots.append(taken(f"{claim}{number}", claim, hours + rng.random(), **together, **fault))
                bad |= {f"{claim}{number}"} if fault else set()
        try:
            choice = chosen(snapshots, "3h")
        except SnapctlError:
            continue
        found += 1
        assert choice.snapshots.keys() == {"a", "b"}
        for claim, each in choice.snapshots.items():
            assert each.metadata.name[0] == claim and each.metadata.name not in bad
            assert each.status.creation_time < NOW - timedelta(hours=3, seconds=-1)
    assert found > 150
