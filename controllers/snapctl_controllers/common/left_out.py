"""Summing up, in a few words for a status, which objects a backup or restore left out."""

from collections import Counter
from collections.abc import Sequence

from snapctl import Key, printable
from snapctl_controllers.common.kinds import Manifest

_NAMED = 3


class LeftOut:
    """Counts the objects that were left out for each cause, and names the first few. Causes must be few."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._names: dict[str, list[str]] = {}

    def add(self, obj: Manifest, cause: str) -> None:
        self._counts[cause] += 1
        if self._counts[cause] <= _NAMED:
            self._names.setdefault(cause, []).append(describe(obj))

    @property
    def summary(self) -> str:
        """Such as "left out Job shop/import (not asked for)", or "" if nothing was left out."""
        parts = [f"{first_few(names, self._counts[cause])} ({cause})" for cause, names in self._names.items()]
        return f"left out {', '.join(parts)}" if parts else ""


def describe(obj: Manifest) -> str:
    """The object's kind, namespace and name, as safe and short text."""
    return printable(f"{obj['kind']} {Key.of(obj)}"[:200])


def first_few(names: Sequence[str], count: int = 0) -> str:
    """The first names, and how many more there are. `count` is needed only if `names` does not have them all."""
    more = max(count, len(names)) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {more} more" if more > 0 else "")
