"""Declaring a controller. A declaration holds no state, so any number of managers can run it."""

import inspect
import re
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from informers import Key, Selector
from informers.selectors import Labels
from snapctl.model.kind import Kind, metadata_of
from snapctl.runtime.cache import Cache, Index
from snapctl.runtime.context import Context, Runtime, require_async

T = TypeVar("T")

AnyKind = type[Any] | Kind[Any]
Filter = Callable[[T | None, T | None], bool]
Trigger = AsyncIterable[Key] | Callable[[], AsyncIterable[Key]]

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")


def generation_changed(old: Any, new: Any) -> bool:
    """A filter that passes adds, deletes, resyncs and changes of the spec, but not of status or metadata."""
    if old is None or new is None or old is new:
        return True
    return metadata_of(old).generation != metadata_of(new).generation


@dataclass(frozen=True)
class Finalizer(Generic[T]):
    """Keeps a deleted object until `cleanup` has returned without an error and without asking to requeue."""

    name: str
    cleanup: Callable[[T, Context], Awaitable[None]]

    def __post_init__(self) -> None:
        require_async(self.cleanup, "cleanup")
        if "/" not in self.name:
            raise ValueError(f"the finalizer {self.name!r} needs a domain, as in example.com/{self.name}")


@dataclass(frozen=True)
class Watch(Generic[T]):
    """A kind to follow. `to(obj, cache)` names the keys to reconcile when one of its objects changes.

    `labels` and `namespaces` limit what is cached; `when(old, new)` limits which changes count, with None
    for the missing side of an add or a delete. In `owns=` and `reads=`, a Watch has no `to`.
    """

    kind: type[T] | Kind[T]
    to: Callable[[T, Cache], Iterable[Key] | Key | None] | None = None
    _: KW_ONLY
    labels: Labels = None
    namespaces: Sequence[str] | None = None
    when: Filter[T] | None = None

    def __post_init__(self) -> None:
        Kind.of(self.kind)
        Selector(self.labels)
        if isinstance(self.namespaces, str):
            raise TypeError(f"namespaces takes a list: write [{self.namespaces!r}]")
        for function in (self.to, self.when):
            if inspect.iscoroutinefunction(function):
                raise TypeError(f"{function.__name__} must be a plain def: it can read the cache, but not wait")


@dataclass(frozen=True)
class Permission:
    """Verbs that a controller needs beyond those that its declaration implies, for `snapctl manifests`."""

    kind: AnyKind
    verbs: Sequence[str]
    _: KW_ONLY
    subresource: str = ""

    def __post_init__(self) -> None:
        Kind.of(self.kind)
        if isinstance(self.verbs, str) or not self.verbs:
            raise TypeError(f'verbs takes a list, such as ["{_VERBS[0]}", "{_VERBS[-2]}"]')


class Controller(Generic[T]):
    """Calls `reconcile(obj, ctx)` for each object of `kind`, whenever it or what it depends on changes.

    A pass that raises is retried with backoff. One object never has two passes at once.

    - `owns`: kinds whose changes wake their owner. `watches`: kinds whose changes are mapped to keys.
      `reads`: kinds that are only cached. `indexes` also cache their kinds.
    - `labels`, `namespaces`, `when`: as in `Watch`, for `kind` itself. `namespaces` is also the default
      for the other kinds.
    - `triggers`: async iterators of keys from outside Kubernetes, or functions that return one.
    - `finalizer` is stored before the first pass, and a deleted object goes to its cleanup alone.
    - `lifespan(runtime)`: an async context manager that is open while this replica runs the controller.
    - `timeout`: seconds after which a pass is cancelled. `workers`, `resync`: by default the manager's.
    - `leader_only=False` runs it on every replica.
    """

    def __init__(
        self,
        kind: type[T] | Kind[T],
        reconcile: Callable[[T, Context], Awaitable[None]],
        *,
        name: str | None = None,
        owns: Sequence[AnyKind | Watch[Any]] = (),
        watches: Sequence[Watch[Any]] = (),
        reads: Sequence[AnyKind | Watch[Any]] = (),
        indexes: Sequence[Index[Any]] = (),
        labels: Labels = None,
        namespaces: Sequence[str] | None = None,
        when: Filter[T] | None = None,
        triggers: Sequence[Trigger] = (),
        finalizer: Finalizer[T] | None = None,
        lifespan: Callable[[Runtime], AbstractAsyncContextManager[object]] | None = None,
        permissions: Sequence[Permission] = (),
        timeout: float = 300,
        workers: int | None = None,
        resync: float | None = None,
        leader_only: bool = True,
        event_source: str | None = None,
    ) -> None:
        require_async(reconcile, "reconciler")
        self._kind = Kind.of(kind)
        self._name = name or self._kind.name.lower()
        if not _NAME.fullmatch(self._name):
            raise ValueError(f"a controller cannot be named {name!r}; use up to 63 letters, digits and dashes")
        if not timeout > 0 or (workers is not None and workers < 1):
            raise ValueError(f"controller {self._name} needs a timeout above 0 and at least one worker")
        self._reconcile = reconcile
        self._primary = Watch(self._kind, labels=labels, namespaces=namespaces, when=when)
        self._owns = [each if isinstance(each, Watch) else Watch(each) for each in owns]
        self._reads = [each if isinstance(each, Watch) else Watch(each) for each in reads]
        self._watches = list(watches)
        if any(not isinstance(watch, Watch) or watch.to is None for watch in self._watches):
            raise TypeError(f"controller {self._name}: watches= takes Watch(kind, to); to only cache, use reads=")
        if any(watch.to is not None for watch in self._owns + self._reads):
            raise TypeError(f"controller {self._name}: a Watch that maps to keys belongs in watches=")
        self._indexes = list(indexes)
        for index in indexes:
            if Kind.of(index.kind) not in self.kinds:
                self._reads.append(Watch(index.kind))
        self._triggers = list(triggers)
        self._finalizer = finalizer
        self._lifespan = lifespan
        self._permissions = list(permissions)
        self._timeout = timeout
        self._workers = workers
        self._resync = resync
        self._leader_only = leader_only
        self._event_source = event_source or self._name

    @property
    def name(self) -> str:
        """Its name in logs, metrics, events and managedFields. By default the kind's, in lower case."""
        return self._name

    @property
    def kinds(self) -> list[Kind[Any]]:
        """Every kind that it caches, its own first."""
        return list(dict.fromkeys(Kind.of(watch.kind) for watch in self._followed))

    @property
    def _followed(self) -> list[Watch[Any]]:
        return [self._primary, *self._owns, *self._watches, *self._reads]

    def __repr__(self) -> str:
        return f"Controller({self._kind}, name={self._name!r})"
