"""JSON merge patches: making one, and applying one."""

from collections.abc import Mapping
from typing import Any


def difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The patch from `old` to `new`. It does not touch what neither of them mentions."""
    patch: dict[str, Any] = {key: None for key, was in old.items() if was is not None and new.get(key) is None}
    for key, value in new.items():
        was = old.get(key)
        if isinstance(value, Mapping) and isinstance(was, Mapping):
            if inner := difference(was, value):
                patch[key] = inner
        elif value is not None and (value != was or isinstance(value, bool) != isinstance(was, bool)):
            patch[key] = value
    return patch


def merged(target: Any, patch: Any) -> Any:
    if not isinstance(patch, Mapping):
        return patch
    result = dict(target) if isinstance(target, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result
