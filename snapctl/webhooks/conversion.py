"""Converting objects between the versions of a kind, so that a round trip loses nothing.

After each conversion the result is converted back, and whatever then differs from the original is parked in an
annotation. The way back restores it, except where a client has edited the object in between.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import structlog

from snapctl.errors import SnapctlError, traceback_of
from snapctl.model.codec import from_json, to_json
from snapctl.model.kind import Kind
from snapctl.model.resource import Resource
from snapctl.model.schema import schema_of
from snapctl.model.text import one_line
from snapctl.webhooks import parking, partial
from snapctl.webhooks.merging import carry_over

Manifest = dict[str, Any]

_TIME_SLICE = 0.01
_OWN_METADATA = ("labels", "annotations")  # all of it that a conversion may change

_log = structlog.get_logger()


class _Request(msgspec.Struct):
    """The part of a ConversionReview that we read."""

    uid: str
    desired: str = msgspec.field(name="desiredAPIVersion")
    objects: list[Manifest]


class _ConversionReview(msgspec.Struct):
    """The body of a request from the API server."""

    request: _Request


class _Step:
    """One of the user's functions, on plain data: an object without its apiVersion, kind and fixed metadata."""

    def __init__(self, source: type[Resource], target: type[Resource], function: Callable[[Any], Any] | None) -> None:
        self.source, self.target, self._function = source, target, function
        self._schema, self._target_schema = schema_of(source), schema_of(target)

    def is_partial(self, content: Manifest) -> bool:
        """Whether a field that is required or has a default is absent, as happens in a server-side apply."""
        return bool(partial.completed(content, self._schema) != content)

    def can_read(self, content: Manifest, metadata: Manifest) -> bool:
        try:
            self._read(partial.completed(content, self._schema), metadata)
        except (ValueError, TypeError):
            return False
        return True

    def __call__(self, content: Manifest, metadata: Manifest) -> Manifest:
        if self._function is None:
            return content
        if not self.is_partial(content):
            return self._typed(content, metadata)
        try:
            return partial.convert(lambda it: self._typed(it, metadata), content, self._schema, self._target_schema)
        except Exception as error:
            empty: Manifest = {key: {} for key in content} | {"metadata": content["metadata"]}
            if partial.covers(partial.completed(empty, self._schema), content):
                return {"metadata": content["metadata"]}  # it has only defaults, so nothing is lost
            raise SnapctlError(
                f"the object is partial, and the values made up for it led to a {type(error).__name__}; "
                f"give the required fields of {self.source.__name__} Meta(examples=[...])"
            ) from error

    def _read(self, content: Manifest, metadata: Manifest) -> Resource:
        return from_json(self.source, {**content, "metadata": metadata | content["metadata"]})

    def _typed(self, content: Manifest, metadata: Manifest) -> Manifest:
        assert self._function is not None
        result = self._function(self._read(content, metadata))
        if not isinstance(result, self.target):
            name = getattr(self._function, "__name__", "a conversion")
            raise SnapctlError(f"{name} must return a {self.target.__name__}, not a {type(result).__name__}")
        # The server sorts the keys of a map. The way back must be tried on what it will really get.
        return _split(msgspec.json.decode(msgspec.json.encode(to_json(result), order="sorted")))[0]


@dataclass(frozen=True)
class _Pair:
    """The steps between an older version and the stored one."""

    up: _Step
    down: _Step


class Converter:
    """Converts the objects of one kind between any two of its versions, by way of the stored one."""

    def __init__(self, stored: type[Resource]) -> None:
        self.kind = Kind.of(stored)
        self._pairs = {
            Kind.of(each.resource).api_version: _Pair(
                _Step(each.resource, stored, each.up), _Step(stored, each.resource, each.down)
            )
            for each in stored.__declaration__.also_serves
        }

    async def answer(self, body: bytes) -> Manifest:
        """The review to send back. Raises `msgspec.DecodeError` if the body is no ConversionReview."""
        request = msgspec.json.decode(body, type=_ConversionReview).request
        converted: list[Manifest] = []
        result, pause_at = {"status": "Success"}, time.monotonic() + _TIME_SLICE
        for obj in request.objects:
            try:
                converted.append(self.convert(obj, request.desired))
            except Exception as error:
                converted, result = [], {"status": "Failure", "message": self._report(obj, request.desired, error)}
                break
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + _TIME_SLICE
        response = {"uid": request.uid, "result": result, "convertedObjects": converted}
        return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response}

    def convert(self, obj: Manifest, api_version: str) -> Manifest:
        """The object in another version. Raises what the user's functions raise."""
        source = obj["apiVersion"]
        for each in {source, api_version} - {self.kind.api_version, *self._pairs}:
            raise SnapctlError(f"{each} is not among its versions; add it to also_serves=")
        if source == api_version:
            return obj
        content, metadata = _split(obj)
        annotations = dict(content["metadata"].pop("annotations", {}))
        is_stored = source == self.kind.api_version
        if annotations.get(parking.PARKED) == parking.TOO_LARGE and not is_stored:
            raise self._too_large(source)
        parked = parking.take(annotations)
        content["metadata"] |= {"annotations": annotations} if annotations else {}
        if pair := self._pairs.get(source):
            content = _move(content, metadata, parked, pair.up, pair.down, is_lenient=False)
        if pair := self._pairs.get(api_version):
            content = _move(content, metadata, parked, pair.down, pair.up, is_lenient=True)
        annotations = dict(content["metadata"].get("annotations", {}))
        parking.put(annotations, parked)
        if is_stored and not parking.fit(annotations):
            annotations[parking.PARKED] = parking.TOO_LARGE  # an error would fail every list in that version
        if not parking.fit(annotations):
            raise self._too_large(api_version)
        metadata |= content["metadata"] | ({"annotations": annotations} if annotations else {})
        return {**content, "apiVersion": api_version, "kind": self.kind.name, "metadata": metadata}

    def _too_large(self, api_version: str) -> SnapctlError:
        remedy = "make it smaller" if api_version == self.kind.api_version else f"write it as {self.kind.api_version}"
        return SnapctlError(f"what {api_version} cannot hold exceeds the 256 KiB of its annotations; {remedy}")

    def _report(self, obj: Manifest, api_version: str, error: Exception) -> str:
        """Log a failure, and return the message for the API server."""
        metadata = found if isinstance(found := obj.get("metadata"), dict) else {}
        key = f"{metadata.get('namespace', '')}/{metadata.get('name', '')}".lstrip("/")
        cause = str(error) if isinstance(error, SnapctlError) else f"{type(error).__name__}; see the controller's log"
        message = one_line(f"cannot convert {self.kind} {key} to {api_version}: {cause}")
        _log.error(message, exception=traceback_of(error))
        return message


def _move(
    content: Manifest,
    metadata: Manifest,
    parked: dict[str, parking.Parked],
    there: _Step,
    back: _Step,
    *,
    is_lenient: bool,
) -> Manifest:
    """Convert by one step. What was parked for its target is restored, and what its source would lose is parked.

    If the restored fields do not fit the target, `is_lenient` leaves them out. That suits the way from the stored
    version, on which an error would fail every list. On the way there, an error refuses one write.
    """
    source, target = (Kind.of(each).api_version for each in (there.source, there.target))
    result = there(content, metadata)
    if (kept := parked.pop(target, None)) is not None:
        restored = {"metadata": {}} | carry_over(kept.original, kept.converted, result)
        if not is_lenient or back.can_read(restored, metadata):
            result = restored
    parked.pop(source, None)
    returned = back(result, metadata)
    if there.is_partial(content):
        returned = partial.narrowed(returned, content)  # that a field is absent is nothing to keep
    if (lost := parking.difference(content, returned)) is not None:
        parked[source] = lost
    return result


def _split(obj: Manifest) -> tuple[Manifest, Manifest]:
    """What a conversion may change of an object, and the rest of its metadata."""
    metadata = dict(obj.get("metadata") or {})
    own = {key: value for key in _OWN_METADATA if (value := metadata.pop(key, None))}
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
    return {**content, "metadata": own}, metadata
