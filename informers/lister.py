"""Reading objects from an informer's store: by key, by label or by index."""

import builtins
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import structlog

from informers.errors import UnreadableError
from informers.key import Key
from informers.selectors import Labels, Selector
from informers.source import Source, Stored, Unreadable
from informers.store import KeyIndex, Store

T = TypeVar("T")

_log = structlog.get_logger()


def warn_unreadable(source: Source[object], stored: Unreadable) -> None:
    _log.warning(f"{source}: {Key.of(stored)} cannot be read and is set aside: {stored.reason}")


class Lister(Generic[T]):
    """Read access to an informer's store. No read waits for the server. The objects are shared: never change them.

        pod = informer.lister.get(Key("default", "web-0"))
        web_pods = informer.lister.list("default", labels="app=web")

    An unreadable object never looks absent. A read whose answer it may belong to raises
    `UnreadableError`, unless `skip_unreadable` is set.
    """

    def __init__(self, source: Source[T], store: Callable[[], Store]) -> None:
        self._source = source
        self._store = store

    def __len__(self) -> int:
        return len(self._store())

    def get(self, key: Key) -> T | None:
        """The object, or None if the store has none of that name."""
        stored = self._store().get(key.namespace, key.name)
        return None if stored is None else self.unpack(stored)

    def list(
        self, namespace: str | None = None, *, labels: Labels = None, skip_unreadable: bool = False
    ) -> builtins.list[T]:
        """The objects in a namespace (or in all) that match a label selector."""
        return self._unpack_all(self._select(namespace, labels), skip_unreadable)

    def keys(self, namespace: str | None = None, *, labels: Labels = None) -> builtins.list[Key]:
        """The keys of what `list` selects, unreadable objects included."""
        return [Key(s.metadata.namespace, s.metadata.name) for s in self._select(namespace, labels)]

    def by(
        self, index: Hashable, value: Hashable, *, namespace: str | None = None, skip_unreadable: bool = False
    ) -> builtins.list[T]:
        """The objects that an index files under `value`, in the order of their keys.

        An object that could not be indexed might belong under any value, so it makes this raise. With
        `namespace`, only the objects of that namespace count.
        """
        if not skip_unreadable:
            for key, reason in self._index(index).unknown.items():
                if namespace in (None, key.namespace):
                    raise UnreadableError(f"{self._source}: {key} cannot be indexed: {reason}")
        keys = self.keys_by(index, value, namespace=namespace)
        return self._unpack_all(filter(None, map(self.stored, keys)), skip_unreadable)

    def keys_by(self, index: Hashable, value: Hashable, *, namespace: str | None = None) -> builtins.list[Key]:
        """The keys that an index is known to file under `value`, in order, in one namespace or in all."""
        keys = self._index(index).keys.get(value, ())
        return sorted(keys if namespace is None else (key for key in keys if key.namespace == namespace))

    def stored(self, key: Key) -> Stored | None:
        """The stored form of an object, whose metadata can be read without decoding the rest."""
        return self._store().get(key.namespace, key.name)

    def unpack(self, stored: Stored) -> T:
        """Decode a stored form into its object. Raises `UnreadableError`."""
        if type(stored) is Unreadable:
            reason = stored.reason
        else:
            try:
                return self._source.unpack(stored)
            except ValueError as error:
                reason = str(error)
                unreadable = Unreadable(stored.metadata, reason)
                if self._store().set_aside(stored, unreadable):
                    warn_unreadable(self._source, unreadable)
        raise UnreadableError(
            f"{self._source}: {Key.of(stored)} cannot be read: {reason}; correct the object or its type"
        )

    def _index(self, name: Hashable) -> KeyIndex:
        try:
            return self._store().indexes[name]
        except KeyError:
            raise LookupError(f"{self._source} has no index {name!r}; add it with add_index") from None

    def _select(self, namespace: str | None, labels: Labels) -> Iterable[Stored]:
        selector = Selector(labels)
        everything = self._store().values(namespace)
        return (s for s in everything if selector.matches(s.metadata.labels)) if selector else everything

    def _unpack_all(self, found: Iterable[Stored], skip_unreadable: bool) -> builtins.list[T]:
        objects = []
        for stored in found:
            try:
                objects.append(self.unpack(stored))
            except UnreadableError:
                if not skip_unreadable:
                    raise
        return objects
