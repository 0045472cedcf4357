"""Computing the patches that change a status, and applying a merge patch locally."""

from collections.abc import Mapping, Sequence
from typing import Any


def difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The merge patch that turns `old` into `new`. It does not touch a field that neither of them has."""
    patch: dict[str, Any] = {key: None for key, was in old.items() if was is not None and new.get(key) is None}
    for key, value in new.items():
        was = old.get(key)
        if isinstance(value, Mapping) and isinstance(was, Mapping):
            if inner := difference(was, value):
                patch[key] = inner
        elif value is not None and (value != was or isinstance(value, bool) != isinstance(was, bool)):
            patch[key] = value
    return patch


def conditions_patch(
    present: Sequence[Mapping[str, Any]], wanted: Sequence[Mapping[str, Any]]
) -> dict[str, Any] | list[dict[str, Any]]:
    """The patch that sets the `wanted` conditions in a status, which is empty if they are set already.

    The other conditions are not sent back, since our decoded copy of them may lack fields.
    """
    by_type = {condition["type"]: condition for condition in wanted}
    if by_type and not present:
        return {"status": {"conditions": list(by_type.values())}}
    places = {condition.get("type"): place for place, condition in enumerate(present)}
    steps = []
    for name, condition in by_type.items():
        if name not in places:
            steps.append({"op": "add", "path": "/status/conditions/-", "value": condition})
        elif _filled(present[places[name]]) != _filled(condition):
            steps.append({"op": "replace", "path": f"/status/conditions/{places[name]}", "value": condition})
    return steps


def _filled(condition: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in condition.items() if value}


def with_condition_of(present: Mapping[str, Any], type: str, wanted: dict[str, Any]) -> dict[str, Any]:
    """The status `wanted`, with the `present` status's condition of this type unless it has its own."""
    conditions = wanted.get("conditions") or []
    kept = [each for each in present.get("conditions") or () if each.get("type") == type]
    if not kept or any(each.get("type") == type for each in conditions):
        return wanted
    return {**wanted, "conditions": [*conditions, *kept]}


def merged(target: Any, patch: Any) -> Any:
    """The result of applying a JSON merge patch (RFC 7386) to `target`, which is left unchanged."""
    if not isinstance(patch, Mapping):
        return patch
    result = dict(target) if isinstance(target, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def includes(whole: Any, part: Any) -> bool:
    """Whether `whole` says all that `part` says, apart from descriptions."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(
            (key == "description" and isinstance(value, str)) or (key in whole and includes(whole[key], value))
            for key, value in part.items()
        )
    if isinstance(whole, list) and isinstance(part, list):
        return all(any(includes(each, item) for each in whole) for item in part)
    return bool(whole == part)
