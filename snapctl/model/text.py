"""Helpers for text: making it safe to print, and checking and making Kubernetes names."""

import re

DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
"""The pattern of a namespace's name, and of one part of an API group's."""


def printable(text: str) -> str:
    r"""The text with each non-printable character escaped, so that a line break becomes `\n`.

    Use it on text from the cluster before it goes to a terminal or a log. Control characters could otherwise
    move the cursor or forge a line, and bidirectional controls could reorder one.
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def one_line(text: str) -> str:
    """The text made `printable`, with each run of white space as one space."""
    return printable(" ".join(text.split()))


def dashed(name: str) -> str:
    """The name in lower case, with a dash for each run of characters that a Kubernetes name cannot have."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())
