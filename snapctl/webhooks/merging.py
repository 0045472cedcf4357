"""Carrying an edit from a partial copy of an object over to the whole object.

A typed view lacks fields, and has defaults that the real object lacks. Mutators and conversions both edit such a copy.
"""

from collections.abc import Iterator
from typing import Any

from snapctl.webhooks.list_items import match_copy, match_edited

ABSENT: Any = object()
"""Stands for a key that an object does not have."""


def same(one: Any, other: Any) -> bool:
    """Whether two values are equal as JSON, in which true is not 1."""
    if one != other:
        return False
    if isinstance(one, dict):
        return all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list):
        return all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def carry_over(whole: Any, before: Any, after: Any) -> Any:
    """`whole` with the changes that turned `before`, a partial copy of it, into `after`. Any may be `ABSENT`."""
    if same(before, after):
        return whole
    for container, merge in ((dict, _merged_fields), (list, _merged_items)):
        if isinstance(after, container):
            if before is not ABSENT and not isinstance(before, container):
                return after
            known = container() if before is ABSENT else before
            if container is list and not isinstance(whole, list):
                return after
            return merge(whole if isinstance(whole, container) else container(), known, after)
    return after


def _merged_fields(whole: Any, before: Any, after: Any) -> Any:
    merged = {
        key: carry_over(whole.get(key, ABSENT), before.get(key, ABSENT), after.get(key, ABSENT))
        for key in {**whole, **before, **after}
    }
    return {key: value for key, value in merged.items() if value is not ABSENT}


def _merged_items(whole: Any, before: Any, after: Any) -> Any:
    """Each item that stays keeps its unseen fields, wherever it moves. So do the items that the copy never had."""
    sources, origins, merged = match_copy(whole, before), match_edited(before, after), []
    places = list(range(len(after)))
    staying = [place for place in places if origins.get(place) in sources]
    if staying == sorted(staying, key=origins.__getitem__):  # the edit moved nothing, so the whole's order stays
        for slot, place in zip(staying, sorted(staying, key=lambda each: sources[origins[each]]), strict=True):
            places[slot] = place
    for place in places:
        item, origin = after[place], origins.get(place)
        if origin is None:
            merged.append(item)
        elif origin in sources:
            merged.append(carry_over(whole[sources[origin]], before[origin], item))
        elif not same(before[origin], item):
            merged.append(item)
    for place in sorted(set(range(len(whole))) - set(sources.values())):
        merged.insert(place, whole[place])
    return merged


def json_patch(old: Any, new: Any, path: str = "") -> Iterator[dict[str, Any]]:
    """The steps of a JSON patch (RFC 6902) that turns `old` into `new`."""
    if old is new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            inner = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": inner}
            elif key not in old:
                yield {"op": "add", "path": inner, "value": new[key]}
            else:
                yield from json_patch(old[key], new[key], inner)
    elif isinstance(old, list) and isinstance(new, list) and len(old) <= len(new):
        for place, item in enumerate(old):
            yield from json_patch(item, new[place], f"{path}/{place}")
        yield from ({"op": "add", "path": f"{path}/-", "value": item} for item in new[len(old) :])
    elif not same(old, new):
        yield {"op": "replace", "path": path, "value": new}
