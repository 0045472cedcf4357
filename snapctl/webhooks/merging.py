"""Carrying an edit from a partial copy of an object over to the whole object.

A typed view lacks fields, and has defaults that the real object lacks. Mutators and conversions both edit such a copy.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

ABSENT: Any = object()
"""Stands for a key that an object does not have."""

# The fields by which Kubernetes tells the items of a list apart. The first that an item has counts.
_ITEM_KEYS = ("mountPath", "name", "type", "key", "containerPort", "port", "ip", "uid")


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
    is_parallel = len(whole) == len(before) and not _is_reordered(whole, before)
    sources = dict(enumerate(range(len(whole)))) if is_parallel else _pairs(whole, before)
    origins, merged = _pairs(before, after), []
    for place, item in enumerate(after):
        origin = origins.get(place)
        if origin is None:
            merged.append(item)
        elif origin in sources:
            merged.append(carry_over(whole[sources[origin]], before[origin], item))
        elif not same(before[origin], item):
            merged.append(item)
    for place in sorted(set(range(len(whole))) - set(sources.values())):
        merged.insert(place, whole[place])
    return merged


def _is_reordered(one: Sequence[Any], other: Sequence[Any]) -> bool:
    names = [[item.get("name") for item in items if isinstance(item, dict)] for items in (one, other)]
    return names[0] != names[1] and sorted(map(str, names[0])) == sorted(map(str, names[1]))


def _pairs(old: Sequence[Any], new: Sequence[Any]) -> dict[int, int]:
    """For each place in `new`, the place in `old` of the same item, even if that was edited or moved."""
    pairs: dict[int, int] = {}
    free = dict.fromkeys(range(len(old)))

    def match(is_same_item: Callable[[Any, Any], bool], candidates: Callable[[int], Iterator[int]]) -> None:
        for place in (each for each in range(len(new)) if each not in pairs):
            for origin in candidates(place):
                if origin in free and is_same_item(old[origin], new[place]):
                    pairs[place] = origin
                    del free[origin]
                    break

    if len(old) == len(new):  # of equal items, each is the one in its own place
        match(same, lambda place: iter([place]))
    match(same, lambda _: iter(free))
    match(_has_same_key, lambda _: iter(free))
    left = [place for place in range(len(new)) if place not in pairs]
    if len(left) != len(free):
        match(_is_alike, lambda _: iter(free))
        left = [place for place in left if place not in pairs]
    if len(left) >= len(free):  # as far as can be told, items were edited, and perhaps more were appended
        in_order = dict(zip(left, free, strict=False))
        match(_may_be_an_edit, lambda place: iter([in_order[place]] if place in in_order else []))
    return pairs


def _key_of(item: Any) -> str | None:
    return next((key for key in _ITEM_KEYS if key in item), None) if isinstance(item, dict) else None


def _has_same_key(old: Any, new: Any) -> bool:
    key = _key_of(old)
    return key is not None and key == _key_of(new) and old[key] == new[key]


def _may_be_an_edit(old: Any, new: Any) -> bool:
    """Whether an item in the place of another is that one, edited. With another name, nothing else may differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return type(old) is type(new)
    return "name" not in old or same(old, {**new, "name": old["name"]}) or _key_of(old) != "name"


def _is_alike(old: Any, new: Any) -> bool:
    """Whether two items that have no key agree in most of their fields."""
    if not (isinstance(old, dict) and isinstance(new, dict)) or _key_of(old):
        return False
    return 2 * sum(same(value, new.get(key, ABSENT)) for key, value in old.items()) >= max(len(old), 1)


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
