"""`ctx.prune`: deleting the children that a pass did not apply."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

from informers import Key
from snapctl.client.client import Client
from snapctl.model.kind import Kind, metadata_of, metadata_only, type_of
from snapctl.model.resource import ObjectMeta, Resource
from snapctl.runtime.cache import Cache, Index
from snapctl.runtime.ownership import confirm_owner, controller_of


class WantedChildren:
    """The children that one pass has applied, or has tried to."""

    def __init__(self) -> None:
        self._names: set[tuple[str, str, Key]] = set()  # by group and kind

    def add(self, child: Any, default_namespace: str) -> None:
        """Note a child. It asks the server nothing, so it also works for one whose apply is about to fail."""
        with suppress(AttributeError, LookupError, TypeError, ValueError):  # it has no name, as its apply will say
            (api_version, kind), key = type_of(child), Key.of(child)
            for namespace in (key.namespace or default_namespace, ""):  # its kind may be cluster-scoped
                self._names.add((api_version.rpartition("/")[0], kind, Key(namespace, key.name)))

    async def prune(self, by_owner: Mapping[Kind[Any], Index[Any]], owner: Any, client: Client, cache: Cache) -> None:
        """Delete the other children that `owner` controls, of the kinds in `by_owner`."""
        uid = metadata_of(owner).uid
        surplus = [child for kind, index in by_owner.items() for child in self._surplus(kind, index, uid, cache)]
        if surplus:
            await confirm_owner(owner, client)
        for child in surplus:
            await client.delete(child, guard=True)  # it may have changed hands since the cache saw it

    def _surplus(self, kind: Kind[Any], index: Index[Any], owner_uid: str, cache: Cache) -> Iterator[Resource]:
        for key in cache[kind].keys_by(index, owner_uid):
            if (kind.group, kind.name, key) not in self._names and (found := cache[kind]._newest(key)):
                metadata = cast(ObjectMeta, found[1].metadata)
                controller = controller_of(metadata)
                if controller and controller[0] == owner_uid and not metadata.deletion_timestamp:
                    yield metadata_only(kind)(metadata=metadata)
