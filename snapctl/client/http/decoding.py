"""Decoding the server's answers: objects, lists and watch lines.

A list is decoded in one step. If that fails, it is decoded item by item, so one bad object spoils no other.
"""

import re
import secrets
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Generic, Literal, TypeVar, cast

import msgspec

from informers import Event, Page, Stored, Unreadable
from snapctl.client.http.api_errors import api_error
from snapctl.errors import SnapctlError
from snapctl.model.codec import TOO_DEEP as TOO_DEEP
from snapctl.model.kind import Kind, decode, is_typed
from snapctl.model.official import decode_official
from snapctl.model.sharing import sharer

T = TypeVar("T")
_Bytes = bytes | bytearray | memoryview
_Decode = Callable[[Kind[Any], msgspec.Raw], Stored]

# The server takes bodies of 3 MiB, and JSON escaping can make six bytes of one.
MAX_LINE = 64 * 2**20

# The server stores JSON 10,000 levels deep, which is more than Python's stack can even skip.
_SERVER_DEPTH = 10_010
_SAFE_DEPTH = 128
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])', re.DOTALL)
_UNDECODABLE = (ValueError, msgspec.DecodeError, RecursionError)
_CUT = f'"{secrets.token_hex(16)}"'.encode()


class _ListMeta(msgspec.Struct, rename="camel"):
    """The metadata of a list's page."""

    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct, Generic[T]):
    """One page of a list."""

    metadata: _ListMeta
    items: list[T] | None  # required: taking some other answer for an empty list would empty a store


class _Change(msgspec.Struct, Generic[T], gc=False):
    """A watch event, decoded together with its object."""

    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]
    object: T


class _Line(msgspec.Struct, gc=False):
    """A watch event whose object is still JSON: an error, or an object that may not fit its type."""

    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


class _Code(msgspec.Struct):
    """The HTTP code in a watch's error event."""

    code: int = 500


_decode_line = msgspec.json.Decoder(_Line).decode


@cache
def _decoder(envelope: Any, form: Any) -> Callable[[Any], Any]:
    return msgspec.json.Decoder(envelope[form], dec_hook=decode_official).decode


def decode_object(kind: Kind[Any], body: bytes) -> Stored:
    """Decode the answer to a request for one object. One that does not fit its type is `Unreadable`."""
    try:
        return decode(kind, body)
    except RecursionError:
        return _decode_pruned(kind, msgspec.Raw(_pruned(body)))


def decode_page(kind: Kind[Any], body: bytes, *, for_cache: bool = True) -> Page:
    """Decode one page of a list. Objects `for_cache` share what they repeat, so they must never be changed."""
    if is_typed(kind):
        decode_typed = _decoder(_List, cast(Any, kind.form))
        try:
            page = decode_typed(body)
            if for_cache:
                share = sharer(cast(Any, kind.form))
                for item in page.items or ():
                    share(item)
            return Page(page.items or (), page.metadata.resource_version, page.metadata.token)
        except Exception:  # a `__post_init__` can raise anything; going item by item finds the object
            pass
    try:
        return _at_any_depth(_read_page, kind, body)
    except _UNDECODABLE:
        raise SnapctlError(f"the answer to a list of {kind.plural} is no list; check for a proxy") from None


class WatchDecoder:
    """Turns the chunks of one watch into events."""

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self._decode_typed: Callable[[_Bytes], Event] | None = (
            _decoder(_Change, cast(Any, kind.form)) if is_typed(kind) else None
        )
        self._share = sharer(cast(Any, kind.form if is_typed(kind) else object))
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
        if self._decode_typed is not None:
            try:
                event = self._decode_typed(line)
                self._share(event.object)
                return event
            except Exception:  # a `__post_init__` can raise anything; the slow way sets the object aside
                pass
        try:
            return _at_any_depth(_read_line, self._kind, line)
        except _UNDECODABLE:
            raise SnapctlError(
                f"a watch of {self._kind.plural} sent a line that is no event; check for a proxy"
            ) from None


def _read_page(kind: Kind[Any], body: _Bytes, decode_item: _Decode) -> Page:
    page = _decoder(_List, msgspec.Raw)(body)
    items = [decode_item(kind, raw) for raw in page.items or ()]
    return Page(items, page.metadata.resource_version, page.metadata.token)


def _read_line(kind: Kind[Any], line: _Bytes, decode_item: _Decode) -> Event:
    event = _decode_line(line)
    if event.type == "ERROR":
        raise api_error(f"watch {kind.plural}", msgspec.json.decode(event.object, type=_Code).code, bytes(event.object))
    return Event(event.type, decode_item(kind, event.object))


def _at_any_depth(read: Callable[[Kind[Any], _Bytes, _Decode], T], kind: Kind[Any], data: _Bytes) -> T:
    """Call `read` on JSON and, if that is nested too deeply for Python, on a copy without the deepest parts."""
    try:
        return read(kind, data, decode)
    except RecursionError:
        return read(kind, _pruned(bytes(data)), _decode_pruned)


def _decode_pruned(kind: Kind[Any], raw: msgspec.Raw) -> Stored:
    """Decode an object from `_pruned` JSON. It is `Unreadable` if a part of it was cut off."""
    stored = decode(kind, raw)
    return Unreadable(stored.metadata, TOO_DEEP) if _CUT in bytes(raw) else stored


def _pruned(data: bytes) -> bytes:
    """The same JSON with a marker in place of each part that lies too deep."""
    kept = []
    depth = start = 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token.lastgroup == "open":
            depth += 1
            if depth == _SAFE_DEPTH:
                kept += [data[start : token.start()], _CUT]
            elif depth > _SERVER_DEPTH:
                raise ValueError(TOO_DEEP)
        elif token.lastgroup == "close":
            if depth == _SAFE_DEPTH:
                start = token.end()
            depth -= 1
    return b"".join([*kept, data[start:]])
