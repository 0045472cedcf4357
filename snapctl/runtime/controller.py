"""Declaring a controller. A declaration holds no state, so any number of managers can run it."""

import re
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from informers import Key
from informers.selectors import LABEL_NAME, Labels
from snapctl.model.functions import require_async
from snapctl.model.kind import AnyKind, Kind, shows_conditions
from snapctl.model.official import is_official
from snapctl.model.official_schema import has_conditions
from snapctl.model.permissions import Permission
from snapctl.runtime.cache import Index
from snapctl.runtime.context import Context, Runtime
from snapctl.runtime.watch import Filter, Watch
from snapctl.webhooks.admission import Mutate, Validate

T = TypeVar("T")

Trigger = AsyncIterable[Key] | Callable[[], AsyncIterable[Key]]

# The terms of a field selector that an object goes on matching once it has. A pod's node is set once.
_LASTING_TERM = re.compile(r"metadata\.name(space)?\s*!?=.*|spec\.nodeName\s*==?\s*[^=\s].*")


@dataclass(frozen=True)
class Finalizer(Generic[T]):
    """A finalizer that a controller manages for you, and the function that cleans up before it is removed.

        async def cleanup(site: Site, ctx: Context) -> None:
            await dns.delete_record(site.spec.host)

        Controller(Site, reconcile, finalizer=Finalizer("example.com/dns", cleanup))

    1. The finalizer is stored on the object before the reconciler first sees it.
    2. Once the object is deleted, `cleanup` is called in place of the reconciler.
    3. The finalizer is removed when `cleanup` returns without an error and without `ctx.requeue_after`.

    `cleanup` may run more than once, and for an object that the reconciler never finished.
    """

    name: str
    cleanup: Callable[[T, Context], Awaitable[None]]

    def __post_init__(self) -> None:
        require_async(self.cleanup, "cleanup")
        if "/" not in self.name:
            raise ValueError(f"the finalizer {self.name!r} needs a domain, as in example.com/{self.name}")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Controller(Generic[T]):
    """A reconciler, and the kinds that wake it. It is a frozen declaration, which a `Manager` runs.

        async def reconcile(site: Site, ctx: Context) -> None:
            await ctx.apply(deployment_for(site))

        controller = Controller(Site, reconcile, owns=[V1Deployment])

    `reconcile(obj, ctx)` is called for each object of `kind`, whenever it or what it depends on changes. One such
    call is a pass. A pass that raises is retried with backoff, and one object never has two passes at once.

    - `name` shows in logs, metrics, events and managedFields. By default it is the kind's, in lower case.
    - `owns`: kinds whose changes wake their owner.
    - `watches`: kinds whose changes are mapped to keys.
    - `reads`: kinds that are only cached. The kinds of `indexes` are cached too.
    - `labels`, `fields`, `namespaces`, `when`: as in `Watch`, for `kind` itself. `namespaces` is also the default
      for the other kinds.
    - `triggers`: async iterators of keys from outside Kubernetes, or functions that return one.
    - `finalizer` is stored before the first pass, and a deleted object goes to its cleanup alone.
    - `lifespan(runtime)`: an async context manager that is open while this replica runs the controller.
    - `timeout`: seconds after which a pass is cancelled. `workers`, `resync`: by default the manager's.
    - `leader_only=False` runs it on every replica.
    - `optional=True` leaves it idle while its own kind's CRD is missing or RBAC forbids it, and fails no probe.
    - `webhooks`: each a `Validate` or a `Mutate`, which every replica serves.
    - `report_errors`: the type of a condition that is False with the error of a failed pass, and True after a good one.
    - `sharded`: with `LeaderElection(shards=)`, replicas divide its passes, by "namespace" or by "object". By namespace
      they divide its cache too, and a pass can read only its own namespace there.

    Each argument can be read back as an attribute, and `dataclasses.replace` makes a changed copy.
    """

    kind: Kind[T]
    reconcile: Callable[[T, Context], Awaitable[None]]
    name: str
    owns: Sequence[Watch[Any]]
    watches: Sequence[Watch[Any]]
    reads: Sequence[Watch[Any]]
    indexes: Sequence[Index[Any]]
    labels: Labels
    fields: str
    namespaces: Sequence[str] | None
    when: Filter[T] | None
    triggers: Sequence[Trigger]
    finalizer: Finalizer[T] | None
    lifespan: Callable[[Runtime], AbstractAsyncContextManager[object]] | None
    permissions: Sequence[Permission]
    timeout: float
    workers: int | None
    resync: float | None
    leader_only: bool
    optional: bool
    event_source: str | None
    report_errors: str | None
    webhooks: Sequence[Validate[Any] | Mutate[Any]]
    sharded: Literal["namespace", "object"] | None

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
        fields: str = "",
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
        optional: bool = False,
        event_source: str | None = None,
        report_errors: str | None = None,
        webhooks: Sequence[Validate[Any] | Mutate[Any]] = (),
        sharded: Literal["namespace", "object"] | None = None,
    ) -> None:
        require_async(reconcile, "reconciler")
        vars(self).update(
            kind=Kind.of(kind),
            reconcile=reconcile,
            name=name or Kind.of(kind).name.lower(),
            owns=_as_watches(owns),
            watches=tuple(watches),
            reads=_as_watches(reads),
            indexes=tuple(indexes),
            labels=labels,
            fields=fields,
            namespaces=namespaces if isinstance(namespaces, str | None) else tuple(namespaces),
            when=when,
            triggers=tuple(triggers),
            finalizer=finalizer,
            lifespan=lifespan,
            permissions=tuple(permissions),
            timeout=timeout,
            workers=workers,
            resync=resync,
            leader_only=leader_only,
            optional=optional,
            event_source=event_source,
            report_errors=report_errors,
            webhooks=tuple(webhooks),
            sharded=sharded,
        )
        _validate(self)

    @cached_property
    def _all_watches(self) -> Sequence[Watch[Any]]:
        """A `Watch` for everything that it caches. The first is for its own kind."""
        own = Watch(
            self.kind,
            labels=self.labels,
            fields=self.fields,
            namespaces=self.namespaces,
            when=self.when,
            optional=self.optional,
        )
        declared = (own, *self.owns, *self.watches, *self.reads)
        cached = {Kind.of(watch.kind) for watch in declared}
        indexed = dict.fromkeys(Kind.of(index.kind) for index in self.indexes)
        return (*declared, *(Watch(kind) for kind in indexed if kind not in cached))

    @property
    def kinds(self) -> list[Kind[Any]]:
        """Every kind that it caches, its own first."""
        return list(dict.fromkeys(Kind.of(watch.kind) for watch in self._all_watches))

    def __repr__(self) -> str:
        return f"Controller({self.kind}, name={self.name!r})"


def namespaces_of(watch: Watch[Any], controller: Controller[Any], default: Sequence[str]) -> Sequence[str | None]:
    """The namespaces that a watch covers, or `[None]` for all.

    The innermost choice wins: the watch's, then the controller's, then the manager's. An empty list means all.
    """
    if not Kind.of(watch.kind).namespaced:
        return [None]
    chosen = next(each for each in (watch.namespaces, controller.namespaces, default) if each is not None)
    return list(dict.fromkeys(chosen)) or [None]


def _as_watches(kinds: Sequence[AnyKind | Watch[Any]]) -> tuple[Watch[Any], ...]:
    return tuple(each if isinstance(each, Watch) else Watch(each) for each in kinds)


def _validate(controller: Controller[Any]) -> None:
    name = controller.name
    if not LABEL_NAME.fullmatch(name):
        raise ValueError(f"a controller cannot be named {name!r}; use up to 63 letters, digits and dashes")
    if not controller.timeout > 0 or (controller.workers is not None and controller.workers < 1):
        raise ValueError(f"controller {name} needs a timeout above 0 and at least one worker")
    if controller.sharded not in (None, "namespace", "object"):
        raise ValueError(f'controller {name}: sharded= takes "namespace" or "object", not {controller.sharded!r}')
    if controller.sharded and not controller.leader_only:
        raise ValueError(f"controller {name} cannot both be sharded and run on every replica; leave leader_only= out")
    if any(not isinstance(watch, Watch) or watch.to is None for watch in controller.watches):
        raise TypeError(f"controller {name}: watches= takes Watch(kind, to); to only cache, use reads=")
    if any(watch.to is not None for watch in (*controller.owns, *controller.reads)):
        raise TypeError(f"controller {name}: a Watch that maps to keys belongs in watches=")
    if not all(isinstance(each, Validate | Mutate) for each in controller.webhooks):
        raise TypeError(f"controller {name}: webhooks= takes Validate(kind, handler) and Mutate(kind, handler)")
    if (condition := controller.report_errors) is not None:
        if not isinstance(condition, str) or not LABEL_NAME.fullmatch(condition.rpartition("/")[2]):
            raise ValueError(f'controller {name}: report_errors= takes the type of a condition, such as "Reconciled"')
        if not shows_conditions(controller.kind):
            raise ValueError(
                f"controller {name} has report_errors=, but {controller.kind.form.__name__} has no status.conditions; "
                "add conditions: Sequence[Condition] = () to its status"
            )
        if is_official(form := controller.kind.form) and not has_conditions(form):
            raise ValueError(f"controller {name}: a {controller.kind} has no conditions; leave report_errors= out")
    transforms: dict[Kind[Any], object] = {}
    for watch in controller._all_watches:
        if transforms.setdefault(Kind.of(watch.kind), watch.transform) != watch.transform:
            raise ValueError(
                f"controller {name} caches {Kind.of(watch.kind)} with two different transforms, but has one cache "
                "of it; give each Watch the same transform, or declare a second view of the kind"
            )
    terms = filter(None, map(str.strip, controller.fields.split(",")))
    if controller.finalizer is not None and (changing := [each for each in terms if not _LASTING_TERM.fullmatch(each)]):
        raise ValueError(
            f"controller {name} has a finalizer and selects by {changing[0]}: an object that stopped matching "
            "could never be deleted; select with labels= or when="
        )
