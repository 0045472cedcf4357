"""The local copy, and its indexes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from traceback import format_exc
from typing import Any

import structlog

from informers.key import Key
from informers.source import Stored, Unreadable

IndexFunction = Callable[[Any], Iterable[Hashable] | Key | None]

_LONE = (str, Key)

_log = structlog.get_logger()


def _each(values: str | Key | tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    return values if isinstance(values, tuple) else (values,)


class KeyIndex:
    """A lookup table from each value that an index function returns to the keys of the objects that have it."""

    def __init__(self, function: IndexFunction) -> None:
        self.function = function
        # Dicts, not sets, and no tuple around a lone string: the garbage collector skips those.
        self.keys: dict[Hashable, dict[Key, None]] = {}
        # Objects that the function failed on: they could belong under any value.
        self.unknown: dict[Key, str] = {}
        self._values: dict[Key, str | Key | tuple[Hashable, ...]] = {}

    def put(self, key: Key, obj: Any) -> None:
        try:
            result = self.function(obj)
            values = result if isinstance(result, _LONE) else tuple(set(result or ()))
        except Exception as error:
            self.remove(key)
            if isinstance(obj, Unreadable):
                self.unknown[key] = obj.reason
            else:
                self.unknown[key] = f"the index function raised {type(error).__name__}"
                _log.error("an index function failed", key=str(key), exception=format_exc())
            return
        if values == self._values.get(key):
            return
        self.remove(key)
        if values != ():
            self._values[key] = values
            for value in _each(values):
                self.keys.setdefault(value, {})[key] = None

    def remove(self, key: Key) -> None:
        self.unknown.pop(key, None)
        for value in _each(self._values.pop(key, ())):
            keys = self.keys[value]
            del keys[key]
            if not keys:
                del self.keys[value]


class Store:
    """An informer's objects and their indexes. Objects are kept by namespace, so listing one needs no index."""

    def __init__(self, unpack: Callable[[Any], Any], functions: Mapping[Hashable, IndexFunction]) -> None:
        self._unpack = unpack
        self._namespaces: dict[str, dict[str, Stored]] = {}
        self.indexes = {name: KeyIndex(function) for name, function in functions.items()}
        self.unreadable: set[Key] = set()

    def __len__(self) -> int:
        return sum(map(len, list(self._namespaces.values())))

    def count(self, namespace: str | None) -> int:
        return len(self) if namespace is None else len(self._namespaces.get(namespace, ()))

    def get(self, namespace: str, name: str) -> Stored | None:
        names = self._namespaces.get(namespace)
        return None if names is None else names.get(name)

    def namespaces(self) -> list[str]:
        return list(self._namespaces)

    def values(self, namespace: str | None = None) -> Iterator[Stored]:
        if namespace is None:
            for names in self._namespaces.values():
                yield from names.values()
        else:
            yield from self._namespaces.get(namespace, {}).values()

    def put(self, stored: Stored) -> Stored | None:
        """Keep `stored`, and return what it replaced."""
        metadata = stored.metadata
        names = self._namespaces.get(metadata.namespace)
        if names is None:
            names = self._namespaces[metadata.namespace] = {}
        old = names.get(metadata.name)
        names[metadata.name] = stored
        if type(stored) is Unreadable:
            self.unreadable.add(Key(metadata.namespace, metadata.name))
        elif type(old) is Unreadable:
            self.unreadable.remove(Key(metadata.namespace, metadata.name))
        if self.indexes:
            self._index(stored, self.indexes.values())
        return old

    def remove(self, namespace: str, name: str) -> Stored | None:
        names = self._namespaces.get(namespace)
        if names is None or name not in names:
            return None
        old = names.pop(name)
        if not names:
            del self._namespaces[namespace]
        key = Key(namespace, name)
        self.unreadable.discard(key)
        for index in self.indexes.values():
            index.remove(key)
        return old

    def set_aside(self, stored: Stored, unreadable: Unreadable) -> bool:
        """Mark a stored object as unreadable. Returns False if the store has since replaced it.

        An object that is kept as JSON turns out to be unreadable only when it is first decoded.
        """
        metadata = stored.metadata
        if self.get(metadata.namespace, metadata.name) is not stored:
            return False
        self._namespaces[metadata.namespace][metadata.name] = unreadable
        self.unreadable.add(Key(metadata.namespace, metadata.name))
        return True

    def add_index(self, name: Hashable, function: IndexFunction) -> None:
        index = self.indexes[name] = KeyIndex(function)
        for stored in self.values():
            self._index(stored, [index])

    def set_indexes(self, functions: Mapping[Hashable, IndexFunction]) -> None:
        """Add and drop indexes until they are those of `functions`."""
        self.indexes = {name: index for name, index in self.indexes.items() if functions.get(name) is index.function}
        for name in functions.keys() - self.indexes.keys():
            self.add_index(name, functions[name])

    def _index(self, stored: Stored, indexes: Iterable[KeyIndex]) -> None:
        key = Key(stored.metadata.namespace, stored.metadata.name)
        try:
            # A function that needs only metadata still works on an unreadable object.
            obj = stored if isinstance(stored, Unreadable) else self._unpack(stored)
        except ValueError as error:
            obj = Unreadable(stored.metadata, str(error))
        for index in indexes:
            index.put(key, obj)
