"""Checking and building the names of Kubernetes objects."""

import hashlib
import re

NAMESPACE_NAME = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
MAX_NAME_LENGTH = 253

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def is_namespace_name(name: str) -> bool:
    """Whether a namespace can have this name: a DNS label."""
    return re.fullmatch(NAMESPACE_NAME, name) is not None


def is_object_name(name: str) -> bool:
    """Whether an object of a usual kind can have this name: a DNS subdomain."""
    return len(name) <= MAX_NAME_LENGTH and re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name) is not None


def uid_tail(uid: str) -> str:
    """The last 12 characters of a UID, for use in generated names."""
    return uid.rpartition("-")[2]


def valid_name(name: str, limit: int = MAX_NAME_LENGTH, *, salt: str = "") -> str:
    """Turn any text into a valid object name of at most `limit` characters.

    A name that is valid already stays as it is, unless `salt` is given. Any other gets a hash, so that it stays
    distinct.
    """
    if not salt and len(name) <= limit and is_object_name(name):
        return name
    digest = hashlib.sha256(f"{name}/{salt}".encode()).hexdigest()[:8]
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[: limit - 9].strip('-')}-{digest}".lstrip("-")
