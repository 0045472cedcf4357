"""`ctx.cache`: reading the kinds that a controller declared from the informers, without a request."""

import builtins
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import informers
from informers import Informer, Key, Stored
from informers.selectors import Labels
from informers.source import is_older
from snapctl.errors import ConfigError
from snapctl.model.kind import Kind, UnreadableError
from snapctl.runtime.live_index import by_live, covering

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Index(Generic[T]):
    """A way to look cached objects up by something other than their name.

        BY_SECRET = Index(Site, lambda site: Key(site.metadata.namespace, site.spec.secret_name))

        sites = ctx.cache[Site].by(BY_SECRET, Key.of(secret))

    Each object of `kind` is filed under the value, or values, that `values` returns for it. List the index in the
    controller's `indexes=`.
    """

    kind: type[T] | Kind[T]
    values: Callable[[T], Iterable[Hashable] | Key | None]

    def __repr__(self) -> str:
        return f"Index({Kind.of(self.kind)}, {getattr(self.values, '__name__', self.values)})"


@dataclass(slots=True)
class KindInformers:
    """The informers from which a controller reads one kind: one for each namespace and selector."""

    all: Sequence[Informer[Any]]
    readable: Sequence[Informer[Any]]
    """Without those of an optional kind that is not served, whose stores are out of date."""
    served: bool = True
    holds: Callable[[str | None], bool] | None = None
    """If some keep only this replica's shards: whether they have all of a namespace, or with None, of every one."""


class CachedKind(Generic[T]):
    """The cached objects of one kind, in all the namespaces and selectors that a controller declared for it.

    They are shared: never change them. An unreadable object never looks absent: a read whose answer it
    may belong to raises `UnreadableError`, unless `skip_unreadable` is set.
    """

    def __init__(self, kind: Kind[T], informers: KindInformers, cache: "Cache") -> None:
        self._kind = kind
        self._informers = informers
        self._cache = cache

    @property
    def served(self) -> bool:
        """Whether the kind can be read. An optional kind whose CRD is missing, or that RBAC forbids, cannot."""
        return self._informers.served

    def get(self, name: str | Key, namespace: str | None = None) -> T | None:
        """The object of that name or `Key`, or None if the cache has none.

        In a reconciler, the namespace defaults to that of its object.
        """
        if isinstance(name, Key):
            if namespace is not None:
                raise TypeError(f"the key {name} has its own namespace: call get(key), or get(name, namespace)")
            namespace, name = name.namespace, name.name
        namespace = (namespace or self._cache._namespace) if self._kind.namespaced else ""
        if self._kind.namespaced and not namespace:
            raise TypeError(f"{self._kind} {name} needs a namespace: call get(name, namespace)")
        if self._informers.holds is not None:
            self._require_held(namespace)
        found = self._newest(Key(namespace, name))
        return None if found is None else _read(found[0].lister.unpack, found[1])

    def list(
        self, namespace: str | None = None, *, labels: Labels = None, skip_unreadable: bool = False
    ) -> builtins.list[T]:
        """The objects in a namespace (or in all) that match a label selector."""
        self._require_held(namespace)
        return self._union(lambda i: i.lister.list(namespace, labels=labels, skip_unreadable=skip_unreadable))

    def keys(self, namespace: str | None = None, *, labels: Labels = None) -> builtins.list[Key]:
        """The keys of what `list` selects. It decodes nothing, so an unreadable object does no harm."""
        self._require_held(namespace)
        return sorted({key for i in self._informers.readable for key in i.lister.keys(namespace, labels=labels)})

    def by(
        self, index: Index[T], value: Hashable, *, namespace: str | None = None, skip_unreadable: bool = False
    ) -> builtins.list[T]:
        """The objects that `index` files under `value`.

        An object that could not be indexed might belong under any value, so it makes this raise. With `namespace`,
        only the objects of that namespace count, and a broken object elsewhere does no harm.
        """
        self._cache._require(index)
        within = self._scope(namespace)
        return self._union(lambda i: i.lister.by(index, value, namespace=within, skip_unreadable=skip_unreadable))

    async def by_live(self, index: Index[T], value: Hashable, *, namespace: str | None = None) -> builtins.list[T]:
        """What `by` would return if the cache were up to date. Use it before a step that cannot be undone.

        It asks the API server. With many objects it reads only those that have changed, which takes a second or two.
        """
        self._cache._require(index)
        within = self._scope(namespace)
        found: dict[Key, T] = {}
        for informer in covering(self._informers.all, within):
            try:
                found |= {Key.of(each): each for each in await by_live(informer, index, value, within)}
            except informers.UnreadableError as error:
                raise UnreadableError(str(error)) from None
        return [found[key] for key in sorted(found)]

    def keys_by(self, index: Index[T], value: Hashable, *, namespace: str | None = None) -> builtins.list[Key]:
        """The keys that `index` files under `value`: what a `Watch` usually returns."""
        self._cache._require(index)
        within = self._scope(namespace)
        return sorted(
            {key for i in self._informers.readable for key in i.lister.keys_by(index, value, namespace=within)}
        )

    @property
    def informers(self) -> Sequence[Informer[T]]:
        """The informers behind it, one for each namespace and selector, to add handlers to."""
        return self._informers.all

    def _scope(self, namespace: str | None) -> str | None:
        self._require_held(namespace)
        return (namespace or None) if self._kind.namespaced else None

    def _require_held(self, namespace: str | None) -> None:
        """Raise if a read could miss objects that only other replicas cache."""
        holds = self._informers.holds
        if holds is None or self._cache._is_partial or holds(namespace or None):
            return
        name = _name_of(self._kind)
        what, fix = (f"in {namespace}", "") if namespace else ("of every namespace", "give the read a namespace, ")
        raise ConfigError(
            f"controller {self._cache._controller} is sharded by namespace, and this replica does not cache the "
            f"{self._kind.plural} {what}; {fix}declare Watch({name}, sharded=False), or read live with ctx.client"
        )

    def _newest(self, key: Key) -> tuple[Informer[T], Stored] | None:
        """The latest stored form of an object, which several informers may hold, and the informer that has it."""
        newest = None
        for informer in self._informers.readable:
            stored = informer.lister.stored(key)
            if stored is not None and (
                newest is None or reached(stored.metadata.resource_version, newest[1].metadata.resource_version)
            ):
                newest = informer, stored
        return newest

    def _union(self, read: Callable[[Informer[T]], builtins.list[T]]) -> builtins.list[T]:
        if len(self._informers.readable) == 1:
            return _read(read, self._informers.readable[0])
        found = {}
        for informer in self._informers.readable:
            for obj in _read(read, informer):
                newest = self._newest(key := Key.of(obj))
                if key not in found or (newest is not None and newest[0] is informer):
                    found[key] = obj
        return builtins.list(found.values())


class Cache:
    """A controller's local copies of the kinds that it declared. Reading them sends no request.

    secret = ctx.cache[V1Secret].get("db-password")
    pods = ctx.cache[V1Pod].list(ctx.namespace, labels="app=web")
    """

    def __init__(
        self,
        controller: str,
        informers: Mapping[Kind[Any], KindInformers],
        indexes: Sequence[Index[Any]],
        namespace: str = "",
    ) -> None:
        self._controller = controller
        self._informers = informers
        self._indexes = indexes
        self._namespace = namespace
        self._is_partial = False

    def __getitem__(self, kind: type[T] | Kind[T]) -> CachedKind[T]:
        of = Kind.of(kind)
        if (found := self._informers.get(of)) is None:
            name = _name_of(of)
            raise ConfigError(
                f"controller {self._controller} does not cache {name}; "
                f"add reads=[{name}] to it, or read live with ctx.client"
            )
        return CachedKind(of, found, self)

    def _in(self, namespace: str) -> "Cache":
        return Cache(self._controller, self._informers, self._indexes, namespace)

    def _partial(self) -> "Cache":
        """A copy that answers for this replica's shards alone, where this one would raise."""
        partial = self._in(self._namespace)
        partial._is_partial = True
        return partial

    def _require(self, index: Index[Any]) -> None:
        if index not in self._indexes:
            raise ConfigError(f"controller {self._controller} has no {index!r}; add it to its indexes=[...]")


def _name_of(kind: Kind[Any]) -> str:
    return "untyped(...)" if kind.form is dict else kind.form.__name__


def _read(read: Callable[[Any], T], source: object) -> T:
    try:
        return read(source)
    except informers.UnreadableError as error:
        raise UnreadableError(str(error)) from None


def reached(version: str, wanted: str) -> bool:
    """Whether a resourceVersion is `wanted` or later. Those that are not numbers can only be equal."""
    return version == wanted or is_older(wanted, version)
