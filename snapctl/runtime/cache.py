"""A controller's window on the shared informers."""

import builtins
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import informers
from informers import Informer, Key, Stored
from informers.selectors import Labels
from snapctl.errors import ConfigError
from snapctl.model.kind import Kind, UnreadableError

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Index(Generic[T]):
    """Files each object of `kind` under the value, or values, that `values` returns for it.

    List it in a controller's `indexes=`, and look objects up with `ctx.cache[kind].by(index, value)`.
    """

    kind: type[T] | Kind[T]
    values: Callable[[T], Iterable[Hashable] | Key | None]

    def __repr__(self) -> str:
        return f"Index({Kind.of(self.kind)}, {getattr(self.values, '__name__', self.values)})"


class CachedKind(Generic[T]):
    """The cached objects of one kind, in all the scopes that a controller declared for it.

    They are shared: never change them. An unreadable object never looks absent: a read whose answer it
    may belong to raises `UnreadableError`, unless `skip_unreadable` is set.
    """

    def __init__(self, kind: Kind[T], informers: Sequence[Informer[T]], cache: "Cache") -> None:
        self._kind = kind
        self._informers = informers
        self._cache = cache

    def get(self, name: str, namespace: str | None = None) -> T | None:
        """The object, or None if the cache has none. In a reconciler, the namespace defaults to its object's."""
        namespace = (namespace or self._cache._namespace) if self._kind.namespaced else ""
        if self._kind.namespaced and not namespace:
            raise TypeError(f"{self._kind} {name} needs a namespace: call get(name, namespace)")
        found = self._newest(Key(namespace, name))
        return None if found is None else _read(found[0].lister.unpack, found[1])

    def list(
        self, namespace: str | None = None, *, labels: Labels = None, skip_unreadable: bool = False
    ) -> builtins.list[T]:
        """The objects in a namespace (or in all) that match a label selector."""
        return self._union(lambda i: i.lister.list(namespace, labels=labels, skip_unreadable=skip_unreadable))

    def keys(self, namespace: str | None = None, *, labels: Labels = None) -> builtins.list[Key]:
        """The keys of what `list` selects. It decodes nothing and never raises."""
        return sorted({key for i in self._informers for key in i.lister.keys(namespace, labels=labels)})

    def by(self, index: Index[T], value: Hashable, *, skip_unreadable: bool = False) -> builtins.list[T]:
        """The objects that `index` files under `value`."""
        self._cache._require(index)
        return self._union(lambda i: i.lister.by(index, value, skip_unreadable=skip_unreadable))

    def keys_by(self, index: Index[T], value: Hashable) -> builtins.list[Key]:
        """The keys that `index` files under `value`: what a `Watch` usually returns."""
        self._cache._require(index)
        return sorted({key for i in self._informers for key in i.lister.keys_by(index, value)})

    @property
    def informers(self) -> Sequence[Informer[T]]:
        """The informers behind it, one for each scope, to add handlers to."""
        return self._informers

    def _newest(self, key: Key) -> tuple[Informer[T], Stored] | None:
        newest = None
        for informer in self._informers:
            stored = informer.lister.stored(key)
            if stored is not None and (
                newest is None or reached(stored.metadata.resource_version, newest[1].metadata.resource_version)
            ):
                newest = informer, stored
        return newest

    def _union(self, read: Callable[[Informer[T]], builtins.list[T]]) -> builtins.list[T]:
        if len(self._informers) == 1:
            return _read(read, self._informers[0])
        found = {}
        for informer in self._informers:
            for obj in _read(read, informer):
                newest = self._newest(key := Key.of(obj))
                if key not in found or (newest is not None and newest[0] is informer):
                    found[key] = obj
        return builtins.list(found.values())


class Cache:
    """`cache[Kind]` reads a kind that the controller declared, locally and at once."""

    def __init__(
        self,
        controller: str,
        informers: Mapping[Kind[Any], Sequence[Informer[Any]]],
        indexes: Sequence[Index[Any]],
        namespace: str = "",
    ) -> None:
        self._controller = controller
        self._informers = informers
        self._indexes = indexes
        self._namespace = namespace

    def __getitem__(self, kind: type[T] | Kind[T]) -> CachedKind[T]:
        of = Kind.of(kind)
        if of not in self._informers:
            name = "untyped(...)" if of.form is dict else of.form.__name__
            raise ConfigError(
                f"controller {self._controller} does not cache {name}; "
                f"add reads=[{name}] to it, or read live with ctx.client"
            )
        return CachedKind(of, self._informers[of], self)

    def _in(self, namespace: str) -> "Cache":
        return Cache(self._controller, self._informers, self._indexes, namespace)

    def _require(self, index: Index[Any]) -> None:
        if index not in self._indexes:
            raise ConfigError(f"controller {self._controller} has no {index!r}; add it to its indexes=[...]")


def _read(read: Callable[[Any], T], source: object) -> T:
    try:
        return read(source)
    except informers.UnreadableError as error:
        raise UnreadableError(str(error)) from None


def reached(version: str, wanted: str) -> bool:
    """Whether a resourceVersion is `wanted` or later. Those that are not numbers can only be equal."""
    if version.isdecimal() and wanted.isdecimal():
        return (len(version), version) >= (len(wanted), wanted)
    return version == wanted
