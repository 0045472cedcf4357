"""Declaring a kind that a controller follows."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from informers import Key, Labels, Selector
from snapctl.model.kind import Kind, metadata_of
from snapctl.runtime.cache import Cache

T = TypeVar("T")

Filter = Callable[[T | None, T | None], bool]


def generation_changed(old: Any, new: Any) -> bool:
    """A filter for `when=` that ignores changes of status and metadata. Adds, deletes and resyncs still count."""
    if old is None or new is None or old is new:
        return True
    return metadata_of(old).generation != metadata_of(new).generation


@dataclass(frozen=True)
class Watch(Generic[T]):
    """A kind that a controller caches, and how its changes wake the controller's own objects.

        Controller(
            Site,
            reconcile,
            owns=[Watch(ServiceMonitor, optional=True)],
            watches=[Watch(V1Secret, lambda secret, cache: cache[Site].keys_by(BY_SECRET, Key.of(secret)))],
        )

    - `to(obj, cache)` returns the keys to reconcile when `obj` changes. In `owns=` and `reads=` there is no `to`.
    - `labels`, `fields` and `namespaces` limit what is cached. `fields` is a field selector, such as
      `"status.phase=Running"`.
    - `when(old, new)` says whether a change counts. `old` is None for an add, and `new` for a delete.
    - `transform(obj)` returns what to cache in place of `obj`, usually a smaller copy. It must keep the name,
      namespace, UID and resourceVersion, and in `owns=` the owners.
    - With `optional`, the controller also runs while the kind's CRD is not installed, or RBAC forbids it.
      `ctx.cache[kind].served` is then False, and the cache is empty. When that changes, every object gets a pass.
    - `sharded=False` keeps all its namespaces in the cache of a controller that is `sharded="namespace"`.
    """

    kind: type[T] | Kind[T]
    to: Callable[[T, Cache], Iterable[Key] | Key | None] | None = None
    _: KW_ONLY
    labels: Labels = None
    namespaces: Sequence[str] | None = None
    when: Filter[T] | None = None
    fields: str = ""
    transform: Callable[[T], T] | None = None
    optional: bool = False
    sharded: bool = True

    def __post_init__(self) -> None:
        Kind.of(self.kind)
        Selector(self.labels)
        if isinstance(self.namespaces, str):
            raise TypeError(f"namespaces takes a list: write [{self.namespaces!r}]")
        if not isinstance(self.sharded, bool):
            raise TypeError("a Watch takes sharded=False; how to shard is an argument of the Controller")
        if not isinstance(self.fields, str):
            raise TypeError('fields takes the text of a field selector, such as "spec.nodeName=node-1"')
        for function in (self.to, self.when, self.transform):
            if inspect.iscoroutinefunction(function):
                raise TypeError(f"{function.__name__} must be a plain def: it can read the cache, but not wait")
