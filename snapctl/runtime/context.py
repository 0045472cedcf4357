"""The `ctx` that a reconciler gets, and the `runtime` that a lifespan gets."""

import asyncio
import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import structlog
from prometheus_client import CollectorRegistry
from structlog.typing import FilteringBoundLogger

from informers import Key, Unreadable
from snapctl.client.client import Client
from snapctl.client.writes import LastKnown, UnansweredWrite, Write
from snapctl.errors import ConfigError
from snapctl.model.codec import from_json, to_json
from snapctl.model.kind import AnyKind, Kind, field_of, is_typed, metadata_of, shows_conditions, type_of
from snapctl.model.patches import conditions_patch
from snapctl.model.resource import Condition, ObjectMeta
from snapctl.runtime.cache import Cache, Index
from snapctl.runtime.children import ApplyOptions, Children
from snapctl.runtime.events import Occurrence, Recorder, Subject
from snapctl.runtime.lasting_warnings import LastingWarnings
from snapctl.runtime.pruning import WantedChildren
from workqueue import Clock

T = TypeVar("T")

REPORT_REASONS = SUCCEEDED, FAILED, FAILED_PERMANENTLY = "Succeeded", "ReconcileError", "PermanentError"
"""The reasons of the condition of `report_errors=`."""

_VERSIONS_KEPT = 3


@dataclass(frozen=True)
class Services:
    """What all the passes of one controller share."""

    name: str
    event_source: str
    client: Client
    cache: Cache
    recorder: Recorder
    registry: CollectorRegistry
    clock: Clock
    by_owner: dict[Kind[Any], Index[Any]]
    cached_resources: Container[str]
    children: Children
    warnings: LastingWarnings
    error_condition: str | None
    fence: Callable[[], None]
    """Raises once no pass may start."""


class Runtime:
    """What a controller's `lifespan` gets: its client, cache, logger, metrics registry and clock."""

    def __init__(self, services: Services) -> None:
        self._services = services

    @cached_property
    def client(self) -> Client:
        """The client, for reads from the API server and for writes."""
        return self._services.client._scoped("", self._services.name, None)

    @cached_property
    def cache(self) -> Cache:
        """Local reads of the kinds that the controller declared."""
        return self._services.cache

    @cached_property
    def log(self) -> FilteringBoundLogger:
        """A structlog logger that names the controller."""
        return cast(FilteringBoundLogger, structlog.get_logger().bind(controller=self._services.name))

    @property
    def registry(self) -> CollectorRegistry:
        """The manager's own metrics, which are served beside prometheus-client's default ones."""
        return self._services.registry

    def now(self) -> datetime:
        """The time in UTC, from a clock that tests can advance."""
        return self._services.clock.now()

    def monotonic(self) -> float:
        """Seconds for measuring how much time has passed. Unlike `now`, it does not jump when the time is set."""
        return self._services.clock.monotonic()


class Context(Runtime):
    """A reconciler's second argument: the client, the cache, and helpers for the object being reconciled.

        async def reconcile(site: Site, ctx: Context) -> None:
            deployment = await ctx.apply(deployment_for(site))
            await ctx.set_conditions(ctx.condition("Ready", is_available(deployment), "Deployed"))
            ctx.requeue_after(300)

    It lasts for one pass. The next pass over the same object sees, in its cache, all that this one wrote.
    """

    def __init__(self, services: Services, kind: Kind[Any], obj: Any, metadata: ObjectMeta) -> None:
        super().__init__(services)
        self._kind = kind
        self._metadata = metadata
        self._versions = [obj]  # the object as the pass got it, and after each write to it
        self._writes: list[Write] = []
        self._written_uids: set[str] = set()  # also of the kinds that are not cached
        self._unanswered: list[UnansweredWrite] = []
        self._lasting: set[Occurrence] = set()
        self._requeue_at: float | None = None
        self._wanted = WantedChildren()
        self._condition_types: set[str] = set()  # those that the reconciler has built or set
        self._task: asyncio.Task[BaseException | None] | None = None
        self._cancelled_at: float | None = None  # when it was told to end, because its shard is being given up

    @property
    def namespace(self) -> str:
        """The namespace of the object, or `""` if its kind is cluster-scoped."""
        return self._metadata.namespace

    @cached_property
    def client(self) -> Client:
        """The client, for reads from the API server and for writes. Its default namespace is the object's."""
        client = self._services.client._scoped(self._metadata.namespace, self._services.name, self._on_write)
        if self._services.error_condition:
            client._kept_condition = self._metadata.uid, self._services.error_condition
        return client

    @cached_property
    def cache(self) -> Cache:
        """Local reads of the kinds that the controller declared. `get` defaults to the object's namespace."""
        return self._services.cache._in(self._metadata.namespace)

    @cached_property
    def log(self) -> FilteringBoundLogger:
        """A structlog logger that names the controller and the object."""
        names = {
            "controller": self._services.name,
            "key": str(Key(self._metadata.namespace, self._metadata.name)),
        }
        return cast(FilteringBoundLogger, structlog.get_logger().bind(**names))

    async def apply(
        self, child: T, *, adopt: bool = False, recreate: bool = False, block_owner_deletion: bool = False
    ) -> T:
        """Server-side apply a child of this object, by default in its namespace.

        Raises `OwnershipError` rather than take over a stranger's object. A child is deleted with its
        owner, unless it is outside a namespaced owner's namespace: delete those in a finalizer.

        - `adopt`: take over an object of that name if nothing else controls it.
        - `recreate`: if an immutable field differs, delete the child and create it again. What it owns stays.
          This is refused for kinds that hold data, such as claims.
        - `block_owner_deletion`: a foreground deletion of this object waits until the child is gone.
        """
        options = ApplyOptions(adopt, recreate, block_owner_deletion)
        self._wanted.add(child, self.namespace)
        return cast(T, await self._services.children.apply(child, self._latest, options, self.client, self.cache))

    async def prune(self, *kinds: AnyKind) -> None:
        """Delete this object's children of these kinds that this pass has not applied. Call it after every `apply`.

            for user in database.spec.users:
                await ctx.apply(secret_for(user))
            await ctx.prune(V1Secret)

        The kinds must be in `owns=`. A child that another owner controls stays, and so does one whose `apply` failed.
        """
        if not kinds:
            raise TypeError("name the kinds to prune, as in ctx.prune(V1ConfigMap)")
        by_owner = {Kind.of(kind): self._owner_index(kind) for kind in kinds}
        await self._wanted.prune(by_owner, self._latest, self.client, self._cache_of_children(by_owner))

    def children(self, kind: type[T] | Kind[T]) -> list[T]:
        """The cached objects of a kind in `owns=` that belong to this object."""
        index = self._owner_index(kind)
        return self._cache_of_children([Kind.of(kind)])[kind].by(index, self._metadata.uid)

    async def set_status(self, status: Any) -> None:
        """Make the object's status equal `status`. Nothing is sent if it already does."""
        if (type := self._services.error_condition) and isinstance(whole := to_json(status), dict):
            given = (each for each in whole.get("conditions") or () if each.get("type") == type)
            if any(each.get("reason") not in REPORT_REASONS for each in given):  # and not our report, passed on
                self._condition_types.add(type)
        await self.client.set_status(self._latest, status)

    def condition(self, type: str, status: bool | None, reason: str, message: str = "") -> Condition:
        """Build a condition for the object's status. None means Unknown.

        It has the object's generation, and keeps its lastTransitionTime until `status` changes.
        """
        self._condition_types.add(type)
        text: Any = "Unknown" if status is None else str(bool(status))
        previous = next((c for c in self._conditions() if (c.get("type"), c.get("status")) == (type, text)), {})
        since = from_json(Condition, previous).last_transition_time if previous else None
        return Condition(
            type=type,
            status=text,
            reason=reason,
            message=message,
            observed_generation=self._metadata.generation or None,
            last_transition_time=since or self.now().replace(microsecond=0),
        )

    async def set_conditions(self, *conditions: Condition) -> None:
        """Put conditions into the status, and leave the rest of it as it is."""
        if not shows_conditions(self._kind):  # those of others would be overwritten unseen
            raise ConfigError(
                f"{self._kind.form.__name__} has no status.conditions; "
                "add conditions: Sequence[Condition] = () to its status"
            )
        wanted = to_json(conditions)
        self._condition_types.update(each["type"] for each in wanted)
        if not is_typed(self._kind) or self._kind.form.__declaration__.view:
            wanted = [{"message": "", **each} for each in wanted]  # a CRD that is made from Go requires one
        await self.client._patch_status(self._latest, wanted, partial(conditions_patch, self._conditions()))

    async def change_finalizers(self, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        """Add and remove finalizers of the object in one write. Nothing is sent if nothing changes."""
        await self.client.change_finalizers(self._latest, add=add, remove=remove)

    def requeue_after(self, delay: float | timedelta) -> None:
        """Ask for another pass in `delay` seconds. If an earlier request or a retry is due sooner, that one counts."""
        seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay
        if math.isnan(seconds):
            raise ValueError("requeue_after got nan; give it a number of seconds, or a timedelta")
        due = self._services.clock.monotonic() + seconds
        self._requeue_at = due if self._requeue_at is None else min(self._requeue_at, due)

    def event(self, reason: str, message: str, *, on: Any = None) -> None:
        """Record a Normal event on the object, or `on` another. Repeats are counted, not piled up."""
        self._services.recorder.record(self._occurrence("Normal", reason, message, on))

    def warn(self, reason: str, message: str, *, on: Any = None, lasting: bool = False) -> None:
        """Record a Warning event on the object, or `on` another.

        Use `lasting` for a state rather than an incident, and call it in every pass that finds that state. The event
        is then sent once, and renewed before the server expires it, until a pass no longer gives it.
        """
        warning = self._occurrence("Warning", reason, message, on)
        if lasting:
            self._lasting.add(warning)
            self._services.warnings.warn(Key(self._metadata.namespace, self._metadata.name), warning)
        else:
            self._services.recorder.record(warning)

    @property
    def _latest(self) -> Any:
        return self._versions[-1]

    def _cache_of_children(self, kinds: Iterable[Kind[Any]]) -> Cache:
        """A cache with all the object's children. With shards they are in its namespace, if it has or is one."""
        home = self._metadata.name if self._kind.resource == "namespaces" else self.namespace
        for kind in kinds:
            self.cache[kind]._require_held(home)
        return self.cache._partial()

    def _owner_index(self, kind: AnyKind) -> Index[Any]:
        index = self._services.by_owner.get(Kind.of(kind))
        if index is None:
            raise ConfigError(f"controller {self._services.name} does not own {Kind.of(kind)}; add it to owns=")
        return index

    def _occurrence(self, type: str, reason: str, message: str, on: Any) -> Occurrence:
        subject = self._latest if on is None else on
        metadata = metadata_of(subject)
        reference = Subject(*type_of(subject), metadata.namespace, metadata.name, metadata.uid)
        return Occurrence(self._services.event_source, reference, type, reason, message)

    def _conditions(self) -> Sequence[dict[str, Any]]:
        return (field_of(self._latest, "status") or {}).get("conditions") or ()

    def _on_write(self, write: Write | UnansweredWrite) -> None:
        """Remember a write, so that the next pass can wait until the cache shows it."""
        if isinstance(write, Write):
            self._written_uids.add(write.stored.metadata.uid)
        if write.kind.resource not in self._services.cached_resources:
            return
        if isinstance(write, UnansweredWrite):
            self._unanswered.append(write)
            return
        metadata = cast(ObjectMeta, write.stored.metadata)
        self._writes.append(Write(write.kind, LastKnown(metadata), write.gone, write.guarded))
        self._services.children.forget(metadata.uid)
        mine = metadata.uid == self._metadata.uid and write.kind == self._kind
        if mine and not write.gone and not isinstance(write.stored, (Unreadable, LastKnown)):
            self._versions[1:] = [*self._versions[1:][-_VERSIONS_KEPT:], self._kind.unpack(write.stored)]
