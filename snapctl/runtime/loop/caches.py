"""The informers that one controller needs: getting them from the pool, waiting for them, and their health."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from informers import Informer, Selector
from snapctl.client.client import Client
from snapctl.errors import SnapctlError
from snapctl.model.kind import Kind
from snapctl.runtime.cache import Cache, Index, KindInformers
from snapctl.runtime.controller import Controller, namespaces_of
from snapctl.runtime.health import Problem
from snapctl.runtime.informer_pool import Availability, InformerPool, PooledInformer
from snapctl.runtime.ownership import OWNER_ANNOTATION, owner_uids
from snapctl.runtime.shard_informer import ShardInformer
from snapctl.runtime.watch import Watch

# In connection deadlines. One silent connection is replaced within the first, and fails no probe.
UNREADY_AFTER = 1.2
DEAD_AFTER = 5.0

_ERROR_POLL = 0.1
_BY_OWNER: dict[Kind[Any], Index[Any]] = {}


@dataclass(frozen=True, slots=True, eq=False)
class Scope:
    """One `Watch` in one namespace (or in all, with None), and the informer that caches it."""

    watch: Watch[Any]
    kind: Kind[Any]
    namespace: str | None
    labels: Selector
    pooled: PooledInformer

    @property
    def informer(self) -> Informer[Any]:
        return self.pooled.informer

    @property
    def is_served(self) -> bool:
        return self.pooled.availability is Availability.SERVED

    @property
    def is_off(self) -> bool:
        """Whether it is optional and not served, so that the controller runs without it."""
        return self.watch.optional and not self.is_served


@dataclass(frozen=True)
class _KeepingOwners:
    """A transform for a kind in `owns=`. It fails if it drops an object's owners, who would never be woken."""

    transform: Callable[[Any], Any]

    def __call__(self, obj: Any) -> Any:
        owners, result = owner_uids(obj), self.transform(obj)
        if owner_uids(result) != owners:
            raise ValueError(
                f"a transform in owns= must keep the owner references and the annotation {OWNER_ANNOTATION}"
            )
        return result


class ControllerCaches:
    """The informers and indexes of one controller, from `__init__` until `release`."""

    def __init__(
        self, controller: Controller[Any], pool: InformerPool, client: Client, namespaces: Sequence[str]
    ) -> None:
        self.on_change: Callable[[], None] = lambda: None
        """Called when a kind becomes available or unavailable."""
        self.scopes: list[Scope] = []
        self._pool = pool
        self._deadline = client._transport.deadline
        self._changed = asyncio.Event()
        self._released = False
        own, owned = controller._all_watches[0], [Kind.of(watch.kind) for watch in controller.owns]
        by_namespace = bool(pool.shard_count) and controller.sharded == "namespace"
        for watch in controller._all_watches:
            kind = Kind.of(watch.kind)
            # With a finalizer, an object that loses its label must stay in sight, or it could never be deleted.
            labels = Selector(None if watch is own and controller.finalizer else watch.labels)
            for namespace in namespaces_of(watch, controller, namespaces):
                source = client.source(kind, namespace=namespace, labels=str(labels), fields=watch.fields)
                transform = _KeepingOwners(watch.transform) if watch.transform and kind in owned else watch.transform
                divided = by_namespace and kind.namespaced and watch.sharded
                pooled = pool.acquire(source, transform, self._refresh, optional=watch.optional, divided=divided)
                self.scopes.append(Scope(watch, kind, namespace, labels, pooled))

        self.by_owner = {kind: _BY_OWNER.setdefault(kind, Index(kind, owner_uids)) for kind in owned}
        indexes = [*controller.indexes, *self.by_owner.values()]
        self._indexed = [(s.pooled, index) for index in indexes for s in self.scopes if s.kind == Kind.of(index.kind)]
        for pooled, index in self._indexed:
            pooled.add_index(index)

        self._by_kind = {kind: KindInformers(self._informers_of(kind), ()) for kind in controller.kinds}
        for kind in {scope.kind for scope in self.scopes if scope.pooled.is_divided}:
            self._by_kind[kind].holds = partial(_holds, [scope for scope in self.scopes if scope.kind == kind])
        self.divided_children = {scope.kind for scope in self.scopes if scope.pooled.is_divided} & {
            Kind.of(watch.kind) for watch in controller.owns if watch.sharded
        } - {Kind.of(watch.kind) for watch in controller.owns if not watch.sharded}
        """The kinds in `owns=` of which it would not see a child in another namespace."""
        self.cache = Cache(controller.name, self._by_kind, indexes)
        primary = [scope.informer for scope in self.scopes if scope.watch is own]
        self.primary = Cache(controller.name, {controller.kind: KindInformers(primary, primary)}, ())[controller.kind]
        """The objects that get passes. `cache` may hold more of their kind, from other watches."""
        self.is_complete = False
        """Whether every kind that is not optional is served."""
        self._missing_in: set[str | None] = set()  # the namespaces that lack a kind; None stands for all
        self._refresh()

    def serves(self, namespace: str) -> bool:
        """Whether objects of this namespace can have passes. A refusal in one namespace holds up no other."""
        return self.is_complete or self._missing_in.isdisjoint((None, namespace))

    async def wait_until_synced(self, deadline: float) -> None:
        """Wait until every kind is cached, or is optional and known to be unavailable.

        Raises if a required kind still fails at the monotonic time `deadline`. A list that is merely long is waited
        for: each of its requests has a deadline of its own.
        """
        while not self._released:
            pending = [scope for scope in self.scopes if not scope.is_served]
            overdue = time.monotonic() >= deadline
            for scope in pending:
                if overdue and not scope.watch.optional and (error := scope.informer.error):
                    raise SnapctlError(str(error)) from error
            if all(_can_start_without(scope, overdue) for scope in pending):
                return
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_ERROR_POLL):
                    await self._changed.wait()

    @property
    def is_current(self) -> bool:
        """Whether every cache comes from a list that began after the replica last took a shard."""
        return self._released or all(scope.pooled.is_current for scope in self.scopes)

    async def wait_until_current(self) -> None:
        while not self.is_current:
            behind = next(scope.pooled for scope in self.scopes if not scope.pooled.is_current)
            with suppress(TimeoutError):
                async with asyncio.timeout(_ERROR_POLL):  # an informer that is released wakes nobody
                    await behind.informer.wait_until(lambda: behind.is_current)  # noqa: B023

    def problems(self) -> list[Problem]:
        return [problem for scope in self.scopes if not scope.is_off for problem in self._problems_of(scope)]

    async def release(self) -> None:
        """Give the informers back. Returns once those that nobody else uses have stopped."""
        self._released = True
        for pooled, index in self._indexed:
            pooled.remove_index(index)
        stopping = []
        for scope in self.scopes:
            stopping += self._pool.release(scope.pooled, self._refresh, optional=scope.watch.optional)
        if stopping:
            await asyncio.wait(stopping)

    def _informers_of(self, kind: Kind[Any]) -> list[Informer[Any]]:
        return list(dict.fromkeys(scope.informer for scope in self.scopes if scope.kind == kind))

    def _refresh(self) -> None:
        for kind, informers in self._by_kind.items():
            scopes = [scope for scope in self.scopes if scope.kind == kind]
            informers.readable = list(dict.fromkeys(scope.informer for scope in scopes if not scope.is_off))
            informers.served = all(scope.is_served for scope in scopes)
        served = {id(scope.watch) for scope in self.scopes if scope.is_served}
        missing = [scope for scope in self.scopes if not (scope.is_served or scope.watch.optional)]
        self._missing_in = {scope.namespace if id(scope.watch) in served else None for scope in missing}
        self.is_complete = not missing
        self._changed.set()
        self.on_change()

    def _problems_of(self, scope: Scope) -> list[Problem]:
        informer, required = scope.informer, not scope.watch.optional
        error, age = informer.error, informer.watch_age
        problems = [Problem(str(error))] if error is not None and required else []
        if age is None:
            return problems or [Problem(f"{informer.source} are not cached yet")]
        # A restart brings no CRD back, and would stop the controllers that do not need it.
        if scope.is_served and age > self._deadline * UNREADY_AFTER:
            text = f"the watch of {informer.source} is stale: nothing for {age:.0f} s{f' ({error})' if error else ''}"
            problems.append(Problem(text, needs_restart=required and age > self._deadline * DEAD_AFTER))
        return problems


def _can_start_without(scope: Scope, overdue: bool) -> bool:
    unavailable = scope.pooled.availability is Availability.UNAVAILABLE
    return scope.watch.optional and (unavailable or (overdue and scope.informer.error is not None))


def _holds(scopes: Sequence[Scope], namespace: str | None) -> bool:
    """Whether the scopes of one kind have all that they select in a namespace, or with None, in every one."""

    def is_whole_in(scope: Scope, within: str | None) -> bool:
        return not scope.pooled.is_divided or (within is not None and cast(ShardInformer, scope.informer).holds(within))

    def is_covered(scope: Scope, within: str | None) -> bool:
        return any(
            is_whole_in(other, within)
            and other.namespace in (None, within)
            and str(other.labels) in ("", str(scope.labels))
            and other.watch.fields in ("", scope.watch.fields)
            for other in scopes
        )

    concerned = (
        each for each in scopes if not each.is_off and (namespace is None or each.namespace in (None, namespace))
    )
    return all(is_covered(each, namespace or each.namespace) for each in concerned)
