"""Writing and reading JSON arrays of any length, with one element in memory at a time."""

import codecs
import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import Any, BinaryIO

import msgspec

_CHUNK_BYTES = 2**18
# An object in Kubernetes is at most 3 MiB, but Stork's indentation makes it longer.
_MAX_ELEMENT = 16 * 2**20
_NOT_SPACE = re.compile(r"[^ \t\r\n]")


async def encode(elements: AsyncIterable[dict[str, Any]]) -> AsyncIterator[bytes]:
    """Yield the bytes of a JSON array of the elements."""
    yield b"["
    separator = b"\n"
    async for element in elements:
        yield separator + msgspec.json.encode(element)
        separator = b",\n"
    yield b"\n]\n"


def decode(file: BinaryIO) -> Iterator[dict[str, Any]]:
    """Yield the objects of the JSON array in a file. Raises ValueError. `null` is empty, as Go writes it."""
    reader = _Reader(file)
    if not reader.consume("null"):
        if not reader.consume("["):
            raise ValueError("it is not a JSON array")
        separator = ""
        while not reader.consume("]"):
            if not reader.consume(separator):
                raise ValueError("it ends too early")
            yield reader.element()
            separator = ","
    if reader.look_ahead(1):
        raise ValueError("it has text after the end of the array")


class _Reader:
    """Reads JSON tokens and objects from a file, a chunk at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._utf8 = codecs.getincrementaldecoder("utf-8-sig")()
        self._json = json.JSONDecoder()
        self._text, self._at = "", 0

    def look_ahead(self, length: int) -> bool:
        """Skip white space and buffer the next `length` characters. Returns False if the file ends first."""
        while True:
            found = _NOT_SPACE.search(self._text, self._at)
            self._at = found.start() if found else len(self._text)
            if len(self._text) - self._at >= length:
                return True
            if not self._read():
                return False

    def consume(self, word: str) -> bool:
        """Move past `word` if it comes next, and return whether it did."""
        found = self.look_ahead(len(word)) and self._text.startswith(word, self._at)
        self._at += len(word) if found else 0
        return found

    def element(self) -> dict[str, Any]:
        """Parse the next JSON object."""
        if not (self.look_ahead(1) and self._text[self._at] == "{"):
            raise ValueError("it holds something other than objects")
        while True:
            try:
                element, self._at = self._json.raw_decode(self._text, self._at)
                return dict(element)
            except (ValueError, RecursionError):
                if len(self._text) - self._at > _MAX_ELEMENT or not self._read():
                    raise ValueError("it is not valid JSON") from None

    def _read(self) -> bool:
        """Add one chunk of the file to the buffer. Returns False at the end of the file."""
        chunk = self._file.read(_CHUNK_BYTES)
        self._text, self._at = self._text[self._at :] + self._utf8.decode(chunk, final=not chunk), 0
        return bool(chunk)
