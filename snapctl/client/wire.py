"""Decoding lists and watch lines: all at once where that works, else item by item."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Generic, Literal, TypeVar, cast

import msgspec

from informers import Event, Page
from snapctl.client.refusals import refusal
from snapctl.errors import SnapctlError
from snapctl.model.codec import decode_official
from snapctl.model.kind import Kind, decode, is_typed

T = TypeVar("T")

# The server takes bodies of 3 MiB, and JSON escaping can make six bytes of one.
MAX_LINE = 64 * 2**20


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct, Generic[T]):
    metadata: _ListMeta
    items: list[T] | None = None


class _Change(msgspec.Struct, Generic[T], gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]
    object: T


class _Line(msgspec.Struct, gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


class _Code(msgspec.Struct):
    code: int = 500


@cache
def _decoder(envelope: Any, form: Any) -> Callable[[Any], Any]:
    return msgspec.json.Decoder(envelope[form], dec_hook=decode_official).decode


def decode_page(kind: Kind[Any], body: bytes) -> Page:
    if is_typed(kind):
        try:
            page = _decoder(_List, cast(Any, kind.form))(body)
            return Page(page.items or (), page.metadata.resource_version, page.metadata.token)
        except msgspec.ValidationError:
            pass
    try:
        page = _decoder(_List, msgspec.Raw)(body)
        items = [decode(kind, raw) for raw in page.items or ()]
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise SnapctlError(f"the answer to a list of {kind.plural} is no list; check for a proxy") from None
    return Page(items, page.metadata.resource_version, page.metadata.token)


class WatchDecoder:
    """Turns the chunks of one watch into events."""

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self._decode_typed = _decoder(_Change, cast(Any, kind.form)) if is_typed(kind) else None
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """The events that `chunk` completes. Raises at an ERROR line, after those before it."""
        start = 0
        view = memoryview(chunk)
        while (end := chunk.find(b"\n", start)) >= 0:
            line: memoryview | bytearray = view[start:end]
            start = end + 1
            if self._unfinished:
                self._unfinished += line
                line, self._unfinished = self._unfinished, bytearray()
            if len(line) > 1:
                yield self._decode(line)
        if start < len(chunk):
            self._unfinished += view[start:]
            if len(self._unfinished) > MAX_LINE:
                raise SnapctlError(
                    f"a watch of {self._kind.plural} sent a line of over {MAX_LINE >> 20} MiB, "
                    "more than any object takes; check for a proxy"
                )

    def _decode(self, line: memoryview | bytearray) -> Event:
        try:
            if self._decode_typed is not None:
                try:
                    return cast(Event, self._decode_typed(line))
                except msgspec.ValidationError:
                    pass
            event = msgspec.json.decode(line, type=_Line)
            if event.type != "ERROR":
                return Event(event.type, decode(self._kind, event.object))
            code = msgspec.json.decode(event.object, type=_Code).code
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise SnapctlError(
                f"a watch of {self._kind.plural} sent a line that is no event; check for a proxy"
            ) from None
        raise refusal(f"watch {self._kind.plural}", code, bytes(event.object))
