"""The annotation in which a converted object keeps what its version cannot hold."""

import base64
import zlib
from typing import Any, Literal

import msgspec

from snapctl.webhooks.merging import same

PARKED = "snapctl.io/parked"
TOO_LARGE = '{"version":1,"tooLarge":true}'
"""The annotation's value if what had to be parked did not fit. Such an object must not be converted back."""

_COMPRESS_FROM = 8 * 2**10
_MAX_ANNOTATIONS = 256 * 2**10
_MAX_UNPACKED = 16 * 2**20


class Parked(msgspec.Struct, frozen=True):
    """Where converting an object back to one version would differ from what it was in that version.

    If a client edits the object, `converted` tells that edit from the loss.
    """

    original: dict[str, Any]
    converted: dict[str, Any]


class _Annotation(msgspec.Struct, omit_defaults=True):
    """The annotation's value. Large content is in `zlib`: the JSON of `versions`, compressed and in base64."""

    version: Literal[1]
    versions: dict[str, Parked] = {}
    zlib: str = ""


def difference(original: dict[str, Any], converted: dict[str, Any]) -> Parked | None:
    """The two objects without the fields in which they agree, or None if that is all of them."""
    left, right = {}, {}
    for key in {**original, **converted}:
        if isinstance(original.get(key), dict) and isinstance(converted.get(key), dict):
            if inner := difference(original[key], converted[key]):
                left[key], right[key] = inner.original, inner.converted
        elif not (key in original and key in converted and same(original[key], converted[key])):
            left |= {key: original[key]} if key in original else {}
            right |= {key: converted[key]} if key in converted else {}
    return Parked(left, right) if left or right else None


def take(annotations: dict[str, str]) -> dict[str, Parked]:
    """Remove the annotation, and return what it holds for each apiVersion.

    One that someone has damaged counts as empty, since a conversion that fails would fail every list of the kind.
    """
    try:
        found = msgspec.json.decode(annotations.pop(PARKED, "null"), type=_Annotation)
        if not found.zlib:
            return found.versions
        unpacked = zlib.decompressobj().decompress(base64.b64decode(found.zlib), _MAX_UNPACKED)
        return msgspec.json.decode(unpacked, type=dict[str, Parked])
    except (msgspec.DecodeError, ValueError, zlib.error):
        return {}


def put(annotations: dict[str, str], versions: dict[str, Parked]) -> None:
    """Add the annotation, if there is anything to park. It may not fit."""
    if not versions:
        return
    record, plain = _Annotation(1, versions), msgspec.json.encode(versions, order="sorted")
    if len(plain) >= _COMPRESS_FROM:
        record = _Annotation(1, zlib=base64.b64encode(zlib.compress(plain)).decode())
    annotations[PARKED] = msgspec.json.encode(record, order="sorted").decode()


def fit(annotations: dict[str, str]) -> bool:
    """Whether the API server takes annotations of this size."""
    return sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) <= _MAX_ANNOTATIONS
