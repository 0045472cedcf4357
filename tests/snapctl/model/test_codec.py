import enum
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, timezone
from typing import Annotated, Literal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.client import V1ContainerPort, V1Pod, V1Secret

from informers import Unreadable
from snapctl import Kind, Meta, Model, ObjectMeta, Resource, field, from_json, to_json, untyped
from snapctl.model.kind import decode
from snapctl.model.patches import conditions_patch, difference, merged


class Colour(enum.Enum):
    RED = "red"


class Part(Model):
    is_on: bool | None = None
    count: int | None = None
    port: int | str = ""
    names: Sequence[str] = ()
    optional_names: Sequence[str] | None = None
    pod_ip: str = field(default="", name="podIP")
    at: datetime | None = None
    blob: bytes = b""
    colour: Colour | None = None
    official: V1ContainerPort | None = None


@pytest.mark.parametrize(
    ("part", "data"),
    [
        (Part(), {}),
        (Part(is_on=False, count=0, port=0), {"isOn": False, "count": 0, "port": 0}),
        (Part(optional_names=[]), {"optionalNames": []}),
        (Part(names=["a"], pod_ip="::1"), {"names": ["a"], "podIP": "::1"}),
        (Part(at=datetime(2030, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))), {"at": "2030-01-01T00:00:00Z"}),
        (Part(blob=b"\xff", colour=Colour.RED), {"blob": "/w==", "colour": "red"}),
        (
            Part(official=V1ContainerPort(container_port=0, host_ip="::1")),
            {"official": {"containerPort": 0, "hostIP": "::1"}},
        ),
    ],
)
def test_a_model_goes_to_json_and_back(part, data):
    assert to_json(part) == data
    assert from_json(Part, {**data, "unknown": 1}) == part


class Pod(Resource, api_version="v1"):
    ports: Mapping[int, frozenset[Colour]] = {}


@pytest.mark.parametrize("kind", [Pod, Kind.of(Pod), Kind.of(V1Pod), untyped("v1", "Pod")], ids=repr)
def test_an_object_of_any_kind_goes_from_json_to_its_manifest(kind):
    data = {"metadata": {"name": "a", "labels": {"b": "c"}}}
    obj = from_json(kind, data)
    assert type(obj) is Kind.of(kind).form
    assert to_json(obj) == {"apiVersion": "v1", "kind": "Pod", **data}
    data["metadata"]["labels"].clear()
    assert to_json(obj)["metadata"]["labels"] == {"b": "c"}
    with pytest.raises(ValueError, match=r"Expected `object`|valid dictionary"):
        from_json(kind, [])


def test_map_keys_are_text_in_json():
    pod = Pod(metadata=ObjectMeta(), ports={80: frozenset([Colour.RED])})
    assert (to_json(pod)["ports"], from_json(Pod, to_json(pod))) == ({"80": ["red"]}, pod)


def test_a_type_that_cannot_be_decoded_is_not_blamed_on_the_data():
    class Undecidable(Model):
        either: Part | ObjectMeta

    with pytest.raises(TypeError, match="union"):
        from_json(Undecidable, {})


def test_null_means_unset_and_unset_metadata_is_not_sent():
    assert from_json(Part, {"names": None, "port": None}) == Part()
    assert to_json(ObjectMeta(name="a")) == {"name": "a"}


def test_a_time_without_a_zone_is_refused():
    with pytest.raises(ValueError, match="has no zone"):
        to_json(Part(at=datetime.now(UTC).replace(tzinfo=None)))


def test_a_subclass_is_frozen_and_takes_keywords_only():
    class Longer(Part):
        required: int

    with pytest.raises(AttributeError, match="immutable"):
        Longer(required=1).required = 2
    with pytest.raises(TypeError):
        Longer(1)


@pytest.mark.parametrize(
    "annotation", [int, Colour, Literal["a"], datetime, bytes, Annotated[str, Meta(max_length=1)], V1ContainerPort]
)
@pytest.mark.parametrize("value", ["hunter2", "hunter2 - at `$.x` hunter2\nhunter2"])
def test_the_reason_that_an_object_is_unreadable_names_the_field_and_never_its_value(annotation, value):
    class View(Resource, api_version="v1", kind="Secret"):
        data: Mapping[str, annotation]

    stored = decode(Kind.of(View), msgspec.json.encode({"metadata": {"name": "a"}, "data": {"key": value}}))
    assert isinstance(stored, Unreadable)
    assert (stored.metadata.name, "$.data" in stored.reason, "hunter2" in stored.reason) == ("a", True, False)


def test_an_official_model_is_a_fresh_copy_for_each_reader_and_ignores_unknown_fields():
    kind = Kind.of(V1Pod)
    stored = decode(kind, b'{"metadata": {"name": "a", "new": 1}, "spec": {"containers": [], "new": 1}}')
    kind.unpack(stored).metadata.name = "changed"
    assert (kind.unpack(stored).metadata.name, kind.unpack(stored).kind) == ("a", "Pod")


def test_an_official_model_that_does_not_fit_quotes_no_value():
    kind = Kind.of(V1Secret)
    with pytest.raises(ValueError, match=r"at `\$\.data`") as refused:
        kind.unpack(decode(kind, b'{"metadata": {}, "data": "hunter2"}'))
    assert "hunter2" not in str(refused.value)


_KEYS = st.sampled_from("abc")
_LEAVES = st.booleans() | st.integers(0, 1) | st.lists(st.text("x", max_size=1), max_size=2)
_OBJECTS = st.dictionaries(_KEYS, st.recursive(_LEAVES, lambda inner: st.dictionaries(_KEYS, inner), max_leaves=5))


@settings(derandomize=True, deadline=None)
@given(_OBJECTS, _OBJECTS)
def test_a_difference_leads_from_old_to_new_and_spares_what_neither_knows(old, new):
    result = merged({**old, "unknown": 1}, difference(old, new))
    assert msgspec.json.encode(result, order="sorted") == msgspec.json.encode({**new, "unknown": 1}, order="sorted")
    assert difference(new, new) == {}


UP, DOWN, OTHER = {"type": "A", "status": "True"}, {"type": "A", "status": "False"}, {"type": "B", "status": "True"}


@pytest.mark.parametrize(
    ("present", "wanted", "patch"),
    [
        ([], [], []),
        ([], [DOWN, UP], {"status": {"conditions": [UP]}}),
        ([OTHER, {**UP, "message": ""}], [UP], []),
        ([OTHER], [UP], [{"op": "add", "path": "/status/conditions/-", "value": UP}]),
        ([OTHER, UP], [DOWN], [{"op": "replace", "path": "/status/conditions/1", "value": DOWN}]),
    ],
)
def test_a_patch_of_conditions_holds_only_those_that_change(present, wanted, patch):
    assert conditions_patch(present, wanted) == patch
