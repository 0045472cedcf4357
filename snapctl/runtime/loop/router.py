"""Routing changes in the cache to the keys that need a pass."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from informers import Key, Selector, Stored, Subscription, UnreadableError
from snapctl.errors import ConfigError
from snapctl.model.resource import ObjectMeta
from snapctl.runtime.controller import Controller
from snapctl.runtime.loop.caches import ControllerCaches, Scope
from snapctl.runtime.loop.observer import is_observed
from snapctl.runtime.ownership import owners
from snapctl.runtime.shard_informer import home_of

Cause = tuple[str, str] | None
"""The UID and version behind a wake-up, which tell a pass's own writes from others'."""

Wake = Callable[[Key, Cause, bool, str], None]
_Route = Callable[[Scope, Stored | None, Stored | None, bool], None]


class EventRouter:
    """Listens to a controller's informers, and calls `wake(key, cause, unchanged, why)` for each key that needs a pass.

    `why` is for the log, and empty if nobody reads it. `forget(key)` is called when an object of the controller's own
    kind is gone, and `on_error` when a `when` or a `to` raises.
    """

    def __init__(
        self,
        controller: Controller[Any],
        caches: ControllerCaches,
        wake: Wake,
        forget: Callable[[Key], None],
        on_error: Callable[[Key, BaseException], None],
    ) -> None:
        self._controller = controller
        self._caches = caches
        self._wake = wake
        self._forget = forget
        self._on_error = on_error
        self._selector = Selector(controller.labels)
        self._own_scopes = [scope for scope in caches.scopes if scope.watch is controller._all_watches[0]]
        self._cache = caches.cache._partial()  # each replica wakes the keys of its own shards
        self._subscriptions: list[Subscription] = []
        self._replays: list[Subscription] = []

    def selects(self, metadata: ObjectMeta) -> bool:
        """Whether an object has the labels that the controller asks for."""
        return not self._selector or self._selector.matches(metadata.labels)

    def start(self, resync: float, *, wake_all: bool) -> None:
        def on_change(scope: Scope, old: Stored | None, new: Stored | None, initial: bool) -> None:
            if not initial:
                self._on_primary(scope, old, new, initial)

        for scope in self._caches.scopes:
            if scope in self._own_scopes:
                self._subscriptions.append(self._listen(scope, self._on_primary if wake_all else on_change, resync))
            elif scope.watch.to is not None or any(scope.watch is owned for owned in self._controller.owns):
                self._subscriptions.append(self._listen(scope, self._on_secondary, 0))

    def wake_all(self, only: Callable[[Key], bool] | None = None) -> None:
        """Give every object a pass, as at the start, or `only` some."""

        def replay(scope: Scope, old: Stored | None, new: Stored | None, initial: bool) -> None:
            if initial and (only is None or only(Key.of(new))):
                self._on_primary(scope, old, new, initial)

        # A new listener hears of every object, in slices that do not hold up the event loop.
        unfinished = [each for each in self._replays if only is not None and not each.has_synced]
        for subscription in self._replays:
            if subscription not in unfinished:
                subscription.remove()
        self._replays = [*unfinished, *(self._listen(scope, replay, 0) for scope in self._own_scopes)]

    def stop(self) -> None:
        for subscription in (*self._subscriptions, *self._replays):
            subscription.remove()

    def _listen(self, scope: Scope, route: _Route, resync: float) -> Subscription:
        def listener(old: Stored | None, new: Stored | None, initial: bool) -> None:
            try:
                route(scope, old, new, initial)
            except Exception as error:
                self._on_error(Key.of(old if new is None else new), error)
                raise  # for the informer to log

        return scope.informer.add_listener(listener, resync=resync)

    def _on_primary(self, scope: Scope, old: Stored | None, new: Stored | None, initial: bool) -> None:
        if new is None:
            self._forget(Key.of(old))
            return
        metadata = cast(ObjectMeta, new.metadata)
        finalizer = self._controller.finalizer
        cleanup_due = finalizer and metadata.deletion_timestamp and finalizer.name in metadata.finalizers
        if old is not None and not self.selects(cast(ObjectMeta, old.metadata)):
            old = None  # to a filter, gaining the label is an add, as it is when the server selects
        if cleanup_due or (self.selects(metadata) and _passes_filter(scope, old, new)):
            cause = (metadata.uid, metadata.resource_version)
            why = _described(scope, old, new, initial) if is_observed() else ""
            self._wake(Key(metadata.namespace, metadata.name), cause, initial or old is new, why)

    def _on_secondary(self, scope: Scope, old: Stored | None, new: Stored | None, initial: bool) -> None:
        # At the start, every object of the controller's own kind gets a pass anyway.
        if initial or not _passes_filter(scope, old, new):
            return
        sides = [stored for stored in (old, new) if stored is not None]
        last = sides[-1].metadata
        cause = (last.uid, last.resource_version if new is not None else "")
        keys = {key for stored in sides for key in self._keys(scope, stored)}
        why = _described(scope, old, new, False) if keys and is_observed() else ""
        for key in keys:
            self._wake(key, cause, False, why)
        if scope.pooled.is_divided and (far := [key for key in keys if home_of(key) != last.namespace]):
            raise ConfigError(
                f"controller {self._controller.name} is sharded by namespace, but {scope.kind} {Key.of(sides[-1])} "
                f"wakes {min(far)}, which another replica may hold; give that Watch sharded=False"
            )

    def _keys(self, scope: Scope, stored: Stored) -> Iterable[Key]:
        if scope.watch.to is None:
            return self._owner_keys(cast(ObjectMeta, stored.metadata))
        try:
            obj = scope.informer.lister.unpack(stored)
        except UnreadableError:
            return ()
        keys = scope.watch.to(obj, self._cache)
        return [require_key(key) for key in ([keys] if isinstance(keys, (Key, str)) else keys or ())]

    def _owner_keys(self, child: ObjectMeta) -> Iterable[Key]:
        for uid, key in owners(child):
            if not self._controller.kind.namespaced:
                key = Key("", key.name)
            found = self._caches.primary._newest(key)
            if found is not None and found[1].metadata.uid == uid:
                yield key


def _described(scope: Scope, old: Stored | None, new: Stored | None, initial: bool) -> str:
    if initial or old is new:
        return "the first list" if initial else "a resync"
    change = "added" if old is None else "deleted" if new is None else "changed"
    return f"{scope.kind} {Key.of(old if new is None else new)} was {change}"


def require_key(key: object) -> Key:
    if not isinstance(key, Key):
        raise TypeError(f"a {type(key).__name__} is no key; give Key(namespace, name) or Key.of(obj)")
    return key


def _passes_filter(scope: Scope, old: Stored | None, new: Stored | None) -> bool:
    if scope.watch.when is None:
        return True
    try:
        after = None if new is None else scope.informer.lister.unpack(new)
        before = after if old is new else None if old is None else scope.informer.lister.unpack(old)
    except UnreadableError:
        return True
    return scope.watch.when(before, after)
