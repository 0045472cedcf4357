"""Noticing objects that were deleted although they had our finalizer.

The API server looks at an object's finalizers before its admission webhooks run, and not again. So an object that
gets our finalizer in between is removed at once, and no pass ever sees it being deleted.
"""

from collections.abc import Collection
from typing import Generic, TypeVar

from cachetools import LRUCache
from msgspec.structs import replace

from informers import Subscription
from snapctl import Resource, Runtime

R = TypeVar("R", bound=Resource)


class UnheldObjects(Generic[R]):
    """Remembers the objects of one kind that none of these finalizers held when they were deleted."""

    def __init__(self, kind: type[R], finalizers: Collection[str]) -> None:
        self._kind, self._finalizers = kind, finalizers
        self._versions: dict[str, str] = {}  # by UID, of the live objects that have our finalizer
        self.deleted = LRUCache[str, R](maxsize=4096)
        """By UID. Whoever has finished the deletion of one removes it."""

    def watch(self, runtime: Runtime) -> list[Subscription]:
        """Start to follow the objects. The caller removes the subscriptions."""
        self._versions.clear()
        return [
            informer.add_event_handler(
                on_add=self._note_version,
                on_update=lambda _, new: self._note_version(new),
                on_delete=lambda obj: self._note_deletion(obj, runtime),
                resync=0,
            )
            for informer in runtime.cache[self._kind].informers
        ]

    def _note_version(self, obj: R) -> None:
        if self._is_held(obj):
            self._versions[obj.metadata.uid] = obj.metadata.resource_version
        else:
            self._versions.pop(obj.metadata.uid, None)

    def _note_deletion(self, obj: R, runtime: Runtime) -> None:
        """Remember a deleted object, if the watch itself showed it with our finalizer on.

        Only the watch's own event has a version that we have not seen. When a new list merely lacks the object, we
        are given our last copy of it, and nothing is known: etcd may have been restored, or the finalizer removed.
        """
        metadata = obj.metadata
        last_version = self._versions.pop(metadata.uid, metadata.resource_version)
        if last_version != metadata.resource_version and self._is_held(obj):
            self.deleted[metadata.uid] = replace(obj, metadata=replace(metadata, deletion_timestamp=runtime.now()))

    def _is_held(self, obj: R) -> bool:
        """Whether the object has our finalizer, and is not being deleted."""
        metadata = obj.metadata
        return metadata.deletion_timestamp is None and any(name in metadata.finalizers for name in self._finalizers)
