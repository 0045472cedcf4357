"""Noticing that a reconciler changed an object of the shared cache."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from informers import Informer, Key, Stored
from snapctl.model.resource import Resource

# A pass may still hold a version that the cache has replaced, so recent ones stay under watch.
_REPLACED_KEPT = 10_000

_fingerprint = msgspec.json.Encoder(enc_hook=repr).encode


class MutationDetector:
    """Remembers each cached object as it arrived, so that `check` can tell if one was changed in place."""

    def __init__(self, informers: Iterable[Informer[Any]]) -> None:
        self._originals: dict[tuple[Informer[Any], Key], tuple[Resource, bytes]] = {}
        self._replaced = deque[tuple[Resource, bytes]]()
        self._changed: set[str] = set()
        for informer in informers:
            self.attach(informer)

    def attach(self, informer: Informer[Any]) -> None:
        """Watch an informer. Do so before any other listener does, so that each object is seen untouched."""
        informer.add_listener(partial(self._on_change, informer), resync=0)

    def check(self) -> None:
        for obj, original in chain(self._originals.values(), self._replaced):
            self._compare(obj, original)
        if self._changed:
            raise AssertionError(
                f"cached objects were changed in place: {', '.join(sorted(self._changed))}; "
                "they are shared, so copy a list or dict before changing it"
            )

    def _on_change(self, informer: Informer[Any], old: Stored | None, new: Stored | None, initial: bool) -> None:
        slot = informer, Key.of(new or old)
        if slot in self._originals:
            self._replaced.append(self._originals.pop(slot))
        if len(self._replaced) > _REPLACED_KEPT:
            self._compare(*self._replaced.popleft())
        if isinstance(new, Resource):  # other forms are decoded afresh for each reader
            self._originals[slot] = new, _fingerprint(new)

    def _compare(self, obj: Resource, original: bytes) -> None:
        if _fingerprint(obj) != original:
            self._changed.add(f"{type(obj).__name__} {Key.of(obj)}")
