"""The URL paths of API groups, kinds and objects."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from snapctl.errors import NotFoundError
from snapctl.model.kind import Kind

_PLAIN = re.compile(r"[a-z0-9][a-z0-9.-]*").fullmatch


def group_path(group: str) -> str:
    return f"/apis/{_segment(group)}"


def version_path(api_version: str) -> str:
    group, _, version = api_version.rpartition("/")
    return f"{group_path(group)}/{_segment(version)}" if group else f"/api/{_segment(version)}"


@lru_cache(maxsize=1024)
def collection_path(kind: Kind[Any], namespace: str | None) -> str:
    scope = f"/namespaces/{_segment(namespace)}" if namespace and kind.namespaced else ""
    return f"{version_path(kind.api_version)}{scope}/{_segment(kind.plural)}"


def object_path(kind: Kind[Any], namespace: str, name: str, subresource: str = "") -> str:
    path = f"{collection_path(kind, namespace)}/{_segment(name)}"
    return f"{path}/{_segment(subresource)}" if subresource else path


def _segment(name: str) -> str:
    """A name, escaped as one segment of a path. One that could lead to another path raises `NotFoundError`."""
    if _PLAIN(name):
        return name
    if name in ("", ".", "..") or "/" in name or "%" in name or not _is_unicode(name):
        raise NotFoundError(f"nothing can be named {name!r}; check the name", 404, "NotFound")
    return quote(name, safe=":")


def _is_unicode(name: str) -> bool:
    """Whether the name has no lone surrogates, which is how a command line's non-UTF-8 bytes arrive."""
    return name.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in name)
