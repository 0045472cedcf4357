"""The code blocks of a Markdown page."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]

_FENCE = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    """`marks` are the words after the language, which a browser hides: `skip` or `file=app.py`."""

    language: str
    marks: dict[str, str]
    text: str


def code_blocks(page, language=None):
    return [
        Block(its_language, dict(word.partition("=")[::2] for word in shlex.split(marks)), text)
        for its_language, marks, text in _FENCE.findall(page.read_text())
        if language in (None, its_language)
    ]
