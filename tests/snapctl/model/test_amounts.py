"""`Quantity` and `Duration`."""

import copy
import pickle
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.client import V1ResourceRequirements
from kubernetes.utils.quantity import parse_quantity

from snapctl import Duration, Model, Quantity, from_json, parse_duration, to_json
from snapctl.model import durations, quantity


class Limits(Model):
    size: Quantity = Quantity("0")
    every: Duration | None = None


@pytest.mark.parametrize(
    "rising", [("999m", "1", "1001m"), ("2G", "2Gi", "10G"), ("-1Ki", "0", "1n"), ("9e2", "1k", "1Ki"), ("1E3", "1E")]
)
def test_quantities_are_ordered_by_value(rising):
    amounts = list(map(Quantity, rising))
    assert [str(each(amounts[::-1])) for each in (min, max)] == [rising[0], rising[-1]]
    assert amounts[0] < rising[1] and rising[0] < amounts[1] and amounts[0] != amounts[1]


def test_equal_quantities_are_equal_wherever_they_are():
    assert Quantity("1Gi") == Quantity("1024Mi") == "1073741824" and Quantity("500m") == 0.5 == Quantity(0.5)
    assert len({Quantity("1k"), Quantity("1e3"), Quantity(1000)}) == 1
    assert Limits(size=Quantity("1Gi")) == Limits(size=Quantity("1024Mi"))
    assert Quantity("1") not in (None, "one", True, float("nan"))


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (Quantity("1Gi") * 2 + "512Mi", "2560Mi"),
        (1.5 * Quantity("1Gi"), "1536Mi"),
        (sum([Quantity("250m"), Quantity("750m")]), "1"),
        (Quantity("1G") - "1G", "0"),
        (Quantity("1Ki") + 1, "1025"),
        ("size=" + Quantity("1Gi"), "size=1Gi"),
        (int(Quantity("1500m")), "2"),
    ],
)
def test_arithmetic(result, text):
    assert str(result) == text


@settings(derandomize=True, max_examples=200)
@given(st.from_regex(quantity.PATTERN, fullmatch=True).filter(lambda text: len(text) < 12 and "e" not in text.lower()))
def test_a_quantity_has_the_value_that_the_official_package_gives_it(text):
    assert float(Quantity(text)) == pytest.approx(float(parse_quantity(text)))


@settings(derandomize=True, max_examples=200)
@given(st.from_regex(durations.PATTERN, fullmatch=True).filter(lambda text: len(text) <= durations.MAX_LENGTH))
def test_every_duration_that_the_schema_admits_can_be_read_and_keeps_its_text(text):
    assert to_json(from_json(Limits, {"every": text}).every) == text


def test_a_duration_is_a_timedelta():
    assert Duration("1h30m") == Duration("90m") == timedelta(seconds=parse_duration("1.5h"))
    assert datetime(2030, 1, 1, tzinfo=UTC) + Duration("24h") == datetime(2030, 1, 2, tzinfo=UTC)
    assert Duration("1m") * 2 + Duration("500ms") == timedelta(seconds=120.5)
    assert str(Duration(timedelta(days=1, seconds=61))) == "24h1m1s"
    assert Duration("9999999h" * 7).days > 10**6


def test_both_are_sent_as_written_and_survive_copies():
    limits = from_json(Limits, {"size": "1024Mi", "every": "90s"})
    for each in (limits, copy.deepcopy(limits), pickle.loads(pickle.dumps(limits))):
        assert to_json(each) == {"size": "1024Mi", "every": "90s"}
    assert type(to_json(limits)["size"]) is str
    assert to_json(from_json(Limits, {"size": 2})) == {"size": "2"}
    assert to_json(V1ResourceRequirements(requests={"storage": limits.size})) == {"requests": {"storage": "1024Mi"}}


@pytest.mark.parametrize(
    ("field", "value"),
    [("size", each) for each in ("1GB", "1 Gi", "", "1K", "1e9999", "1\n", "\u0661", True, [])]
    + [("every", each) for each in ("5", "1d", "-1s", "", "5m\n", 5)],
)
def test_a_wrong_amount_is_refused_by_its_field_without_its_value(field, value):
    with pytest.raises(ValueError, match=rf"^Expected a \w+ such as \w+ - at `\$\.{field}`$"):
        from_json(Limits, {field: value})
