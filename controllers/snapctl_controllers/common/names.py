"""Checking and building the names of Kubernetes objects."""

import hashlib
import re

NAMESPACE_NAME = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def uid_tail(uid: str) -> str:
    return uid.rpartition("-")[2]


def fitted_name(name: str, limit: int, *, salt: str = "") -> str:
    """`name` if it can name an object and no `salt` is given; else a valid name that stays distinct."""
    label = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
    if not salt and len(name) <= limit and re.fullmatch(rf"{label}(\.{label})*", name):
        return name
    digest = hashlib.sha256(f"{name}/{salt}".encode()).hexdigest()[:8]
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[: limit - 9].strip('-')}-{digest}".lstrip("-")
