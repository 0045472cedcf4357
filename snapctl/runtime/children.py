"""Server-side apply of an object's children."""

import hashlib
from collections.abc import Container
from contextlib import suppress
from typing import Any, cast

import msgspec
from cachetools import LRUCache

from informers import Key, UnreadableError
from snapctl.client.client import Client
from snapctl.client.writes import NO_SUCH_VERSION, applicable
from snapctl.errors import ApiError, ConfigError, ConflictError, OwnershipError, SnapctlError
from snapctl.model.kind import Kind, metadata_of, metadata_only, type_of
from snapctl.model.resource import ObjectMeta
from snapctl.runtime.cache import Cache
from snapctl.runtime.ownership import confirm_owner, controller_of, mark_owned, owner_uids, owners
from snapctl.runtime.recreation import delete_for_recreation, may_be_immutable, require_recreatable
from snapctl.runtime.shard_informer import home_of
from snapctl.telemetry import pass_log


class ApplyOptions(msgspec.Struct, frozen=True):
    """The keyword arguments of `ctx.apply`."""

    adopt: bool
    recreate: bool
    block_owner_deletion: bool


class Children:
    """Does `ctx.apply` for one controller: checks who owns a child, and skips an apply that would change nothing.

    `transformed` are the kinds whose cached objects are not whole, and `divided` the resources of which only this
    replica's shards are cached.
    """

    def __init__(self, transformed: Container[Kind[Any]], divided: Container[str]) -> None:
        self._divided = divided
        self._transformed = transformed
        # By UID: what was last applied, and the version that came of it.
        self._applied = LRUCache[str, tuple[bytes, str]](maxsize=65536)
        # By UID: what was applied to a child that `recreate` made.
        self._recreated = LRUCache[str, bytes](maxsize=65536)

    def forget(self, uid: str) -> None:
        """Make the next apply of an object go to the server, since it was written and the cache may not show it."""
        self._applied.pop(uid, None)

    async def apply(self, child: Any, owner: Any, options: ApplyOptions, client: Client, cache: Cache) -> Any:
        kind, body = await client._kind_of(child), applicable(child)
        metadata = body["metadata"]
        if not kind.namespaced:
            metadata.pop("namespace", None)
        elif not metadata.setdefault("namespace", metadata_of(owner).namespace):
            raise ValueError(f"cannot apply {kind} {metadata['name']}: its owner has no namespace to give it")
        key = Key(metadata.get("namespace", ""), metadata["name"])
        if kind.resource in self._divided and key.namespace != home_of(Key.of(owner)):
            raise ConfigError(
                f"cannot apply {kind} {key}: the controller is sharded by namespace, so another replica may cache it; "
                "in owns=, give its kind as Watch(..., sharded=False)"
            )
        if options.recreate:
            require_recreatable(kind, key)
        mark_owned(metadata, owner, block_owner_deletion=options.block_owner_deletion)
        digest = hashlib.sha256(msgspec.json.encode(body, order="sorted")).digest()

        async def apply(**precondition: str) -> Any:
            try:
                applied = await client._apply(kind, {**body, "metadata": metadata | precondition}, None, True)
            except ApiError as error:
                if not (options.recreate and may_be_immutable(error) and "uid" in precondition):
                    raise
                if self._recreated.get(precondition["uid"]) == digest:
                    raise SnapctlError(
                        f"{error}. Creating it again did not help, since an admission webhook or the server changes "
                        "that field in a new object; apply the value that it gets, or leave the field out"
                    ) from None
                await delete_for_recreation(kind, body, precondition["uid"], owner, client)
                created = await apply(resourceVersion=NO_SUCH_VERSION)
                self._recreated[metadata_of(created).uid] = digest
                return created
            result = metadata_of(applied)
            self._applied[result.uid] = (digest, result.resource_version)
            return applied

        view, known = _cached(kind, key, cache)
        with suppress(ConflictError):
            if known is None:
                return await apply(resourceVersion=NO_SUCH_VERSION)
            if any(uid == metadata_of(owner).uid for uid, _ in owners(known)):
                # Some applies, such as one with an empty list, get a new version each time, and would loop for ever.
                if self._applied.get(known.uid) == (digest, known.resource_version):
                    with suppress(UnreadableError):
                        whole = view == kind and kind not in self._transformed
                        current = (
                            cache._partial()[kind].get(key)
                            if whole
                            else await client.find(kind, key.name, key.namespace)
                        )
                        if whole or (current and metadata_of(current).resource_version == known.resource_version):
                            if pass_log.is_on:
                                pass_log.skipped(f"apply {kind} {key}", "it is as it was last applied")
                            return current
                # By version too: it may have changed hands since the cache saw it.
                return await apply(uid=known.uid, resourceVersion=known.resource_version)
        live = await client.find(metadata_only(kind), key.name, key.namespace)
        if live is None:
            return await apply(resourceVersion=NO_SUCH_VERSION)
        if metadata_of(owner).uid in owner_uids(live):
            return await apply(uid=live.metadata.uid)
        await _require_adoptable(kind, live.metadata, owner, options.adopt, client)
        return await apply(uid=live.metadata.uid, resourceVersion=live.metadata.resource_version)


async def _require_adoptable(kind: Kind[Any], live: ObjectMeta, owner: Any, adopt: bool, client: Client) -> None:
    """Raise `OwnershipError` unless `owner` may take over an object that is not its own."""
    controller = controller_of(live)
    if controller:
        advice = f"{controller[1]} controls it; delete it, or choose another name"
    elif not adopt:
        advice = "delete it, choose another name, or take it over with adopt=True"
    elif live.deletion_timestamp:
        advice = "it is being deleted, and will be created once it is gone"
    elif (await confirm_owner(owner, client)).deletion_timestamp:  # as after kubectl delete --cascade=orphan
        advice = "an owner that is being deleted adopts nothing, so return early for it"
    else:
        return
    raise OwnershipError(
        f"cannot apply {kind} {Key(live.namespace, live.name)}: it exists and does not belong to {type_of(owner)[1]} "
        f"{Key.of(owner)}; {advice}"
    )


def _cached(kind: Kind[Any], key: Key, cache: Cache) -> tuple[Kind[Any], ObjectMeta | None]:
    """An object's cached metadata, from any view of its kind, and the view that has it."""
    views = [view for view in cache._informers if view.resource == kind.resource]
    for view in sorted(views, key=lambda view: view != kind) if len(views) > 1 else views:
        if found := cache[view]._newest(key):
            return view, cast(ObjectMeta, found[1].metadata)
    return kind, None
