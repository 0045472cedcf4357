"""Turning the names and descriptions of a schema, which can be any text, into Python."""

import json
import keyword
import re
import textwrap
from collections.abc import Container
from itertools import count

from snapctl.model.text import one_line

_WIDTH = 120
_LONGEST_DOCSTRING = 400
# The plural of an acronym is one word, as in podIPs.
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|IPv\d|[A-Z]+\d*(?![a-z])|[A-Z]?[a-z][a-z\d]*|\d+")
# A field of one of these names would hide it from the annotations and defaults below it.
_USED_IN_CLASSES = frozenset(("bool", "bytes", "datetime", "field", "float", "int", "str"))


def attribute_name(json_name: str, taken: Container[str]) -> str:
    """The snake_case name for a field, such as `pod_ips` for podIPs and `from_` for from."""
    name = "_".join(_WORD.findall(json_name)).lower()
    if not name[:1].isalpha():
        name = f"field_{name}"
    if keyword.iskeyword(name) or name in _USED_IN_CLASSES:
        name += "_"
    return _unused(name, "_", taken)


def class_name(text: str, taken: Container[str]) -> str:
    """The name for a class: `text`, if that can be one."""
    name = "".join(map(capitalised, re.findall(r"[A-Za-z0-9]+", text)))
    return _unused(name if name[:1].isalpha() and not keyword.iskeyword(name) else f"Kind{name}", "", taken)


def capitalised(word: str) -> str:
    return word[:1].upper() + word[1:]


def needs_explicit_name(attribute: str, json_name: str) -> bool:
    """Whether a model would give this attribute another JSON name."""
    first, *others = attribute.split("_")
    return attribute.endswith("_") or first + "".join(word.title() for word in others) != json_name


def literal(text: str) -> str:
    """Text as a Python string literal."""
    return json.dumps(text) if text.isascii() else ascii(text)


def docstring(description: object) -> list[str]:
    """The first paragraph of a description, as the indented lines of a docstring."""
    text = one_line(description.strip().partition("\n\n")[0]) if isinstance(description, str) else ""
    if not text:
        return []
    # A line is never broken inside a word, and so never inside an escape.
    text = textwrap.shorten(text, _LONGEST_DOCSTRING, placeholder=" ...").replace("\\", "\\\\").replace('"', "'")
    options = {"initial_indent": '    """', "subsequent_indent": "    "}
    lines = textwrap.TextWrapper(_WIDTH - 3, **options, break_long_words=False, break_on_hyphens=False).wrap(text)  # type: ignore[arg-type]
    return [f'{lines[0]}"""'] if len(lines) == 1 else [*lines, '    """']


def _unused(name: str, separator: str, taken: Container[str]) -> str:
    numbered = (f"{name.rstrip('_')}{separator}{number}" for number in count(2))
    return name if name not in taken else next(each for each in numbered if each not in taken)
