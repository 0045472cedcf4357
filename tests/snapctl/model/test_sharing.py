import json
from collections.abc import Mapping

import pytest

import informers
from snapctl import Kind, ObjectMeta, Resource, SnapctlError, UnreadableError
from snapctl.client.http.decoding import WatchDecoder, decode_page
from snapctl.model import sharing
from snapctl.model.codec import from_json
from snapctl_controllers.api.storage import Claim


def claim(number):
    metadata = {"name": f"c{number}", "labels": {"team": "payments", "n": str(number)}, "annotations": {"k" * 40: "v"}}
    return {"metadata": metadata, "spec": {"accessModes": ["ReadWriteOnce"]}}


def listed(items):
    return decode_page(Kind.of(Claim), json.dumps({"metadata": {}, "items": items}).encode()).items


def test_listed_and_watched_objects_share_what_they_repeat_and_stay_equal():
    sharing._pool.clear()
    (first,) = listed([claim(1)])
    (event,) = WatchDecoder(Kind.of(Claim)).feed(json.dumps({"type": "ADDED", "object": claim(2)}).encode() + b"\n")
    second = event.object
    assert (first, second) == (from_json(Claim, claim(1)), from_json(Claim, claim(2)))
    assert first.spec.access_modes is second.spec.access_modes
    assert first.metadata.labels["team"] is second.metadata.labels["team"]
    assert next(iter(first.metadata.annotations)) is next(iter(second.metadata.annotations))


def test_what_never_repeats_does_not_pile_up():
    listed([claim(number) for number in range(20_000)])
    assert len(sharing._pool) < 10_000


def test_a_view_of_a_secret_prints_no_data():
    class Secret(Resource, api_version="v1"):
        data: Mapping[str, str] = {}

    secret = Secret(metadata=ObjectMeta(name="key", annotations={"copy": "aHVudGVyMg=="}), data={"a": "aHVudGVyMg=="})
    assert "key" in repr(secret) and "aHVudGVyMg" not in repr(secret)


@pytest.mark.parametrize("base", [SnapctlError, informers.UnreadableError])
def test_an_unreadable_object_is_an_error_of_both_packages(base):
    assert issubclass(UnreadableError, base)
