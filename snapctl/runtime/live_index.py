"""`by_live`: what an index would answer if its informer were up to date, at a cost that does not grow with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from informers import Informer, Key, Lister, Stored
from informers.reflector import PAGE_SIZE
from informers.store import Store
from snapctl.client.catching_up import changes_since
from snapctl.client.listing import pages
from snapctl.client.source import ApiSource

T = TypeVar("T")

# Up to so many objects, a list costs the server about as much as asking for the changes, and it answers sooner.
FEW = 50


def covering(informers: Sequence[Informer[T]], namespace: str | None) -> Sequence[Informer[T]]:
    """The informers to ask about a namespace. One that none watches is listed, and not taken for empty."""
    watching = [each for each in informers if cast(ApiSource[T], each.source).namespace in (None, namespace)]
    return watching if namespace and watching else informers


async def by_live(informer: Informer[T], index: Any, value: Any, namespace: str | None) -> list[T]:
    """The objects that the index files under `value`, as the server has them now."""
    whole = cast(ApiSource[T], informer.source)
    source = replace(whole, namespace=namespace or whole.namespace)
    count = informer._store.count(namespace)
    if count > FEW and informer.error is None and not (source.labels or source.fields):  # which no server counts by
        matches = _Matches(informer, index, value)
        matches.take_cached(namespace)
        if (changes := await changes_since(source, informer.resource_version, count)) is not None:
            for event in changes:
                matches.note(event.object, is_gone=event.type == "DELETED")
            return matches.objects()
    matches = _Matches(informer, index, value)
    async for page in pages(source.transport, source.kind, source.namespace, source.labels, source.fields, PAGE_SIZE):
        for stored in page.items:
            matches.note(stored)
    return matches.objects()


class _Matches:
    """A store of the objects that an index files under one value, and of those that it cannot file."""

    def __init__(self, informer: Informer[Any], index: Any, value: Any) -> None:
        self._informer, self._index, self._value = informer, index, value
        self._store = Store(informer.source.unpack, {index: index.values})

    def take_cached(self, namespace: str | None) -> None:
        store = self._informer._store
        filed = store.indexes[self._index]
        for key in (*filed.keys.get(self._value, ()), *filed.unknown):
            if namespace in (None, key.namespace) and (stored := store.get(key.namespace, key.name)) is not None:
                self._store.put(stored)

    def note(self, stored: Stored, *, is_gone: bool = False) -> None:
        key, filed = Key.of(stored), self._store.indexes[self._index]
        if not is_gone:
            self._store.put(self._informer._admit(stored))
        if is_gone or not (key in filed.keys.get(self._value, ()) or key in filed.unknown):
            self._store.remove(key.namespace, key.name)

    def objects(self) -> list[Any]:
        return Lister(self._informer.source, lambda: self._store).by(self._index, self._value)
