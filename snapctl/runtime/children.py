"""Server-side apply of an object's children."""

import hashlib
from contextlib import suppress
from typing import Any

import msgspec
from cachetools import LRUCache

from informers import Key, UnreadableError
from snapctl.client.client import Client, applicable
from snapctl.errors import ConflictError, OwnershipError
from snapctl.model.kind import Kind, metadata_of, metadata_only, type_of
from snapctl.runtime.cache import Cache
from snapctl.runtime.ownership import mark_owned, owner_uids

# No stored object has this version, so an apply that names it can create but never take over.
_NO_SUCH_VERSION = "1"


class Children:
    def __init__(self) -> None:
        # By UID: what was last applied, and the version that came of it.
        self._applied = LRUCache[str, tuple[bytes, str]](maxsize=65536)

    async def apply(self, child: Any, owner: Any, client: Client, cache: Cache) -> Any:
        kind, body = await client._kind_of(child), applicable(child)
        metadata = body["metadata"]
        if not kind.namespaced:
            metadata.pop("namespace", None)
        elif not metadata.setdefault("namespace", metadata_of(owner).namespace):
            raise ValueError(f"cannot apply {kind} {metadata['name']}: its owner has no namespace to give it")
        key = Key(metadata.get("namespace", ""), metadata["name"])
        mark_owned(metadata, owner)
        digest = hashlib.sha256(msgspec.json.encode(body, order="sorted")).digest()

        async def apply(**precondition: str) -> Any:
            applied = await client._apply(kind, {**body, "metadata": metadata | precondition}, None, True)
            result = metadata_of(applied)
            self._applied[result.uid] = (digest, result.resource_version)
            return applied

        existing = _cached(kind, key, cache)
        if existing is not None and metadata_of(owner).uid in owner_uids(existing):
            known = metadata_of(existing)
            if self._applied.get(known.uid) == (digest, known.resource_version):
                return existing
            return await apply(uid=known.uid)
        with suppress(ConflictError):
            return await apply(resourceVersion=_NO_SUCH_VERSION)
        live = await client.find(metadata_only(kind), key.name, key.namespace)
        if live is None:
            return await apply(resourceVersion=_NO_SUCH_VERSION)
        if metadata_of(owner).uid not in owner_uids(live):
            raise OwnershipError(
                f"cannot apply {kind} {key}: it exists and does not belong to {type_of(owner)[1]} "
                f"{Key.of(owner)}; delete it, or choose another name"
            )
        return await apply(uid=live.metadata.uid)


def _cached(kind: Kind[Any], key: Key, cache: Cache) -> Any:
    with suppress(UnreadableError):
        if kind in cache._informers:
            return cache[kind].get(key.name, key.namespace)
    return None
