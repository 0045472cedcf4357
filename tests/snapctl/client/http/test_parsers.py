import itertools
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from informers import Unreadable
from snapctl import ApiError, Kind, Resource, SnapctlError, untyped
from snapctl.client.http.api_errors import api_error
from snapctl.client.http.decoding import MAX_LINE, WatchDecoder, decode_page

seeded = settings(derandomize=True, max_examples=100, deadline=None, suppress_health_check=list(HealthCheck))


class ConfigMap(Resource, api_version="v1"):
    data: dict[str, str]


KINDS = [Kind.of(ConfigMap), untyped("v1", "ConfigMap")]
OBJECT = {"metadata": {"name": "a", "resourceVersion": "1", "labels": {"a": "b"}}, "data": {"a": 'é\n"]'}}
STATUS = {
    "kind": "Status",
    "code": 410,
    "reason": "Expired",
    "message": 'User "a" cannot get resource "b"',
    "details": {"name": "a", "causes": [{"reason": "Invalid", "field": "data"}]},
}
LIST = {"metadata": {"resourceVersion": "1", "continue": ""}, "items": [OBJECT]}
JUNK = [None, True, -1, 1e308, 10**30, "", "\x1b[2J\n", "\ud800", [], [None], [[1]], {}, {"a": 1}]


def encode(value):
    return json.dumps(value).encode()


def with_one_part_replaced(value):
    yield from JUNK
    if isinstance(value, dict):
        for name, part in value.items():
            yield {other: kept for other, kept in value.items() if other != name}
            yield from ({**value, name: changed} for changed in with_one_part_replaced(part))
    elif isinstance(value, list):
        yield from ([changed] for changed in with_one_part_replaced(value[0]))


def read_every_way(data):
    """Only the documented errors may come out, each as one short line."""
    errors = [api_error("get a", code, data, secret=code > 403) for code in (400, 403, 404, 409, 422)]
    for kind in KINDS:
        for read in (decode_page, lambda kind, data: list(WatchDecoder(kind).feed(data + b"\n"))):
            try:
                read(kind, data)
            except SnapctlError as error:
                errors.append(error)
    for error in errors:
        assert str(error).isprintable()
        assert len(str(error)) < 5000


DOCUMENTS = [LIST, STATUS, {"type": "ADDED", "object": OBJECT}, {"type": "ERROR", "object": STATUS}]


@pytest.mark.parametrize("document", DOCUMENTS, ids=["list", "status", "event", "error"])
def test_json_of_any_wrong_shape_gives_only_documented_errors(document):
    for changed in with_one_part_replaced(document):
        read_every_way(encode(changed))


@settings(seeded, max_examples=400)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 220), st.integers(0, 220), st.binary(max_size=4))
def test_damaged_bytes_give_only_documented_errors(document, at, lost, garbage):
    data = encode(document)
    read_every_way(data[:at] + garbage + data[at + lost :])
    read_every_way(data[:at] + garbage + data[at + len(garbage) :])


@pytest.mark.parametrize("piece", [b"[", b'{"a":', b'User "', b'"\\', b"\xff"])
def test_megabytes_of_garbage_give_only_documented_errors(piece):
    read_every_way(piece * 500_000)
    read_every_way(b'{"kind":"Status","unknown":' + piece * 500_000)


@seeded
@given(st.sampled_from(KINDS), st.lists(st.text(max_size=9), max_size=4), st.lists(st.integers(1, 150), min_size=1))
def test_any_chunking_gives_the_same_events_and_then_the_error(kind, texts, sizes):
    lines = [{"type": "ADDED", "object": {**OBJECT, "data": {"a": text}}} for text in texts]
    lines += [{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "2"}}}, DOCUMENTS[-1]]
    stream = b"".join(json.dumps(line, ensure_ascii=False).encode() + b"\n" for line in lines)
    decoder, events = WatchDecoder(kind), []
    with pytest.raises(ApiError) as raised:
        for size in itertools.islice(itertools.cycle(sizes), len(stream)):
            chunk, stream = stream[:size], stream[size:]
            events.extend(decoder.feed(chunk))
    *added, bookmark = events
    objects = [kind.unpack(event.object) for event in added]
    assert [(obj["data"] if kind.form is dict else obj.data)["a"] for obj in objects] == texts
    assert (bookmark.type, bookmark.object.metadata.resource_version, raised.value.code) == ("BOOKMARK", "2", 410)


def test_an_endless_line_is_refused_as_soon_as_it_passes_the_limit():
    decoder, chunk = WatchDecoder(KINDS[0]), bytes(2**20)
    for _ in range(MAX_LINE // len(chunk)):
        assert list(decoder.feed(chunk)) == []
    with pytest.raises(SnapctlError, match="a line of over 64 MiB"):
        list(decoder.feed(b" "))


@pytest.mark.parametrize("kind", KINDS, ids=["typed", "dict"])
@pytest.mark.parametrize("body", [b"<html>", encode(LIST)[:-5], encode({**STATUS, "metadata": {}})])
def test_another_answer_is_never_taken_for_an_empty_list(kind, body):
    with pytest.raises(SnapctlError, match="is no list"):
        decode_page(kind, body)
    assert not decode_page(kind, encode({**LIST, "items": None})).items


def test_an_object_too_deep_to_convert_is_unreadable_and_spares_its_page():
    deep = encode(OBJECT).replace(b'"data": {', b'"data": {"deep":' + b"[" * 700 + b"]" * 700 + b",")
    page = decode_page(KINDS[0], b'{"metadata":{},"items":[%s,%s]}' % (deep, encode(OBJECT)))
    assert [type(item) for item in page.items] == [Unreadable, ConfigMap]
