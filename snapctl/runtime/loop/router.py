"""From changes in the cache to the keys that they wake."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

from informers import Key, Selector, SharedInformerFactory, Stored, Subscription, UnreadableError
from snapctl.model.kind import Kind
from snapctl.model.resource import ObjectMeta
from snapctl.runtime.cache import Cache, Index
from snapctl.runtime.controller import Controller, namespaces_of
from snapctl.runtime.loop.own_writes import Scope
from snapctl.runtime.ownership import owner_uids, owners
from snapctl.runtime.watch import Watch

Cause = tuple[str, str] | None
"""The UID and version behind a wake-up, which tell a pass's own writes from others'."""

Wake = Callable[[Key, Cause, bool], None]

_BY_OWNER: dict[Kind[Any], Index[Any]] = {}


class EventRouter:
    """Asks the factory for a controller's informers, and later listens to them."""

    def __init__(self, controller: Controller[Any], factory: SharedInformerFactory, namespaces: Sequence[str]) -> None:
        self._controller = controller
        self._subscriptions: list[Subscription] = []
        # With a finalizer, an object that loses its label must stay in sight, or it could never be deleted.
        self._selector = Selector(controller.all_watches[0].labels)
        self._scopes: list[tuple[Watch[Any], Scope]] = []
        informers: dict[Kind[Any], list[Any]] = {}
        for watch in controller.all_watches:
            kind = Kind.of(watch.kind)
            labels = Selector(None if watch is controller.all_watches[0] and controller.finalizer else watch.labels)
            for namespace in namespaces_of(watch, controller, namespaces):
                informer = factory.informer(kind, namespace=namespace, labels=labels)
                self._scopes.append((watch, Scope(informer, kind.resource, namespace, labels)))
                if informer not in informers.setdefault(kind, []):
                    informers[kind].append(informer)

        owned = [Kind.of(watch.kind) for watch in controller.owns]
        self.by_owner = {kind: _BY_OWNER.setdefault(kind, Index(kind, owner_uids)) for kind in owned}
        indexes = [*controller.indexes, *self.by_owner.values()]
        for index in indexes:
            for informer in informers[Kind.of(index.kind)]:
                with suppress(ValueError):  # another controller shares it
                    informer.add_index(index, index.values)
        self.cache = Cache(controller.name, informers, indexes)
        primary = [scope.informer for watch, scope in self._scopes if watch is controller.all_watches[0]]
        self.primary = Cache(controller.name, {controller.kind: primary}, ())[controller.kind]

    @property
    def scopes(self) -> set[Scope]:
        return {scope for _, scope in self._scopes}

    def selects(self, metadata: ObjectMeta) -> bool:
        return not self._selector or self._selector.matches(metadata.labels)

    def start(self, wake: Wake, forget: Callable[[Key], None], resync: float) -> None:
        for watch, scope in self._scopes:
            if watch is self._controller.all_watches[0]:
                listener = partial(self._on_primary, scope, wake, forget)
                self._subscriptions.append(scope.informer.add_listener(listener, resync=resync))
            elif watch.to is not None or any(watch is owned for owned in self._controller.owns):
                listener = partial(self._on_secondary, watch, scope, wake)
                self._subscriptions.append(scope.informer.add_listener(listener, resync=0))

    def stop(self) -> None:
        for subscription in self._subscriptions:
            subscription.remove()

    def _on_primary(
        self,
        scope: Scope,
        wake: Wake,
        forget: Callable[[Key], None],
        old: Stored | None,
        new: Stored | None,
        initial: bool,
    ) -> None:
        if new is None:
            forget(Key.of(old))
            return
        metadata = cast(ObjectMeta, new.metadata)
        finalizer = self._controller.finalizer
        cleanup_due = finalizer and metadata.deletion_timestamp and finalizer.name in metadata.finalizers
        if old is not None and not self.selects(cast(ObjectMeta, old.metadata)):
            old = None  # to a filter, gaining the label is an add, as it is when the server selects
        if cleanup_due or (self.selects(metadata) and _passes(self._controller.all_watches[0], scope, old, new)):
            cause = (metadata.uid, metadata.resource_version)
            wake(Key(metadata.namespace, metadata.name), cause, initial or old is new)

    def _on_secondary(
        self,
        watch: Watch[Any],
        scope: Scope,
        wake: Wake,
        old: Stored | None,
        new: Stored | None,
        initial: bool,
    ) -> None:
        # At the start, every object of the controller's own kind gets a pass anyway.
        if initial or not _passes(watch, scope, old, new):
            return
        sides = [stored for stored in (old, new) if stored is not None]
        last = sides[-1].metadata
        cause = (last.uid, last.resource_version if new is not None else "")
        for key in {key for stored in sides for key in self._keys(watch, scope, stored)}:
            wake(key, cause, False)

    def _keys(self, watch: Watch[Any], scope: Scope, stored: Stored) -> Iterable[Key]:
        if watch.to is None:
            return self._owner_keys(cast(ObjectMeta, stored.metadata))
        try:
            obj = scope.informer.lister.unpack(stored)
        except UnreadableError:
            return ()
        keys = watch.to(obj, self.cache)
        return [require_key(key) for key in ([keys] if isinstance(keys, Key | str) else keys or ())]

    def _owner_keys(self, child: ObjectMeta) -> Iterable[Key]:
        for uid, key in owners(child):
            if not self._controller.kind.namespaced:
                key = Key("", key.name)
            found = self.primary._newest(key)
            if found is not None and found[1].metadata.uid == uid:
                yield key


def require_key(key: object) -> Key:
    if not isinstance(key, Key):
        raise TypeError(f"a {type(key).__name__} is no key; give Key(namespace, name) or Key.of(obj)")
    return key


def _passes(watch: Watch[Any], scope: Scope, old: Stored | None, new: Stored | None) -> bool:
    if watch.when is None:
        return True
    try:
        after = None if new is None else scope.informer.lister.unpack(new)
        before = after if old is new else None if old is None else scope.informer.lister.unpack(old)
    except UnreadableError:
        return True
    return watch.when(before, after)
