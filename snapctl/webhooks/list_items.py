"""Finding the same item in two versions of a list, so that it keeps the fields that one of them lacks.

Each result maps a place in the second list to a place in the first.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import msgspec

# The fields by which Kubernetes tells the items of a list apart, the most telling first.
_KEYS = ("mountPath", "name", "type", "key", "containerPort", "port", "ip", "uid")

_Test = Callable[[Any, Any], bool]


def match_copy(whole: Sequence[Any], copy: Sequence[Any]) -> dict[int, int]:
    """Match the items of a partial copy, which may be sorted, filtered or rounded, to those of the whole list."""
    matching = _Matching(whole, copy)
    matching.in_place(_agree)
    matching.by_value(_as_json)
    matching.by_keys()
    matching.by_search(_agree)
    if len(whole) == len(copy):
        matching.in_order(lambda *_: True)
    else:
        matching.by_search(_are_alike)
        matching.in_order(_may_be_an_edit)
    return matching.pairs


def match_edited(before: Sequence[Any], after: Sequence[Any]) -> dict[int, int]:
    """Match the items of an edited list to those that it had before, even if they were changed or moved."""
    matching = _Matching(before, after)
    matching.in_place(lambda old, new: _as_json(old) == _as_json(new))
    matching.by_value(_as_json)
    matching.by_keys()
    if len(before) != len(after):
        matching.by_search(_are_alike)
    matching.in_order(_may_be_an_edit)
    # Nothing tells equal items apart, so they stay in the order that they had.
    equal: dict[bytes, list[int]] = defaultdict(list)
    for place in sorted(matching.pairs):
        equal[_as_json(after[place])].append(place)
    for places in equal.values():
        matching.pairs |= zip(places, sorted(matching.pairs[place] for place in places), strict=True)
    return matching.pairs


class _Matching:
    """The pairs found so far. Each method adds more, among the items that are left."""

    def __init__(self, old: Sequence[Any], new: Sequence[Any]) -> None:
        self.pairs: dict[int, int] = {}
        self._old, self._new = dict(enumerate(old)), dict(enumerate(new))

    def in_place(self, fits: _Test) -> None:
        """Pair items that have the same place, if both lists have the same length."""
        for place in list(self._new) if self._old.keys() == self._new.keys() else ():
            if fits(self._old[place], self._new[place]):
                self._pair(place, place)

    def by_value(self, value_of: Callable[[Any], Hashable], fits: _Test = lambda *_: True) -> None:
        """Pair items for which a function gives the same value, other than None."""
        origins: dict[Hashable, deque[int]] = defaultdict(deque)
        for origin, item in self._old.items():
            if (value := value_of(item)) is not None:
                origins[value].append(origin)
        for place, item in list(self._new.items()):
            candidates = origins[value_of(item)]
            if (found := next((each for each in candidates if fits(self._old[each], item)), None)) is not None:
                candidates.remove(found)
                self._pair(place, found)

    def by_keys(self) -> None:
        """Pair objects that have the same key. Only a mount is still the same under another name."""
        self.by_value(partial(_field, "mountPath"))
        for key in _KEYS[1:]:
            self.by_value(partial(_field, key), _have_one_name)

    def by_search(self, fits: _Test) -> None:
        """Pair each object with the first that fits."""
        for place, item in list(self._new.items()):
            fitting = (each for each, old in self._old.items() if isinstance(old, dict) and fits(old, item))
            if isinstance(item, dict) and (found := next(fitting, None)) is not None:
                self._pair(place, found)

    def in_order(self, fits: _Test) -> None:
        """Pair what is left as if it had been edited, and perhaps more had been appended."""
        if len(self._new) >= len(self._old):
            for place, origin in list(zip(self._new, self._old, strict=False)):
                if fits(self._old[origin], self._new[place]):
                    self._pair(place, origin)

    def _pair(self, place: int, origin: int) -> None:
        self.pairs[place] = origin
        del self._new[place], self._old[origin]


def _as_json(item: Any) -> bytes:
    return msgspec.json.encode(item, order="sorted")


def _field(key: str, item: Any) -> bytes | None:
    return _as_json(item[key]) if isinstance(item, dict) and key in item else None


def _have_one_name(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return "name" not in old or "name" not in new or old["name"] == new["name"]


def _agree(one: Any, other: Any) -> bool:
    """Whether two values are equal in every field that both have."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_agree(value, other[key]) for key, value in one.items() if key in other)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_agree, one, other))
    return bool(one == other)


def _are_alike(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether two objects that have no key are equal in most of their fields."""
    shared = sum(key in new and value == new[key] for key, value in old.items())
    return 2 * shared >= max(len(old), 1) and old.keys().isdisjoint(_KEYS)


def _may_be_an_edit(old: Any, new: Any) -> bool:
    """Whether an item in the place of another is that one, edited. With another name, nothing else may differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return type(old) is type(new)
    return "name" not in old or old == {**new, "name": old["name"]}
