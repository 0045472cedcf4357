"""Deleting a child so that it can be created again, after a change to an immutable field."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from informers import Key
from snapctl.client.client import Client
from snapctl.errors import AlreadyExistsError, ApiError, OwnershipError, SnapctlError
from snapctl.model.kind import Kind, metadata_of, metadata_only
from snapctl.runtime.ownership import confirm_owner, controller_of

_HOLD_DATA = frozenset(
    (
        "persistentvolumeclaims",
        "persistentvolumes",
        "namespaces",
        "customresourcedefinitions.apiextensions.k8s.io",
        "volumesnapshots.snapshot.storage.k8s.io",
        "volumesnapshotcontents.snapshot.storage.k8s.io",
        "volumegroupsnapshots.groupsnapshot.storage.k8s.io",
        "volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io",
        "applicationbackups.stork.libopenstorage.org",
    )
)
_PATIENCE = 10.0
_FIRST_POLL, _LAST_POLL = 0.02, 0.5


def require_recreatable(kind: Kind[Any], key: Key) -> None:
    """Raise ValueError for a kind whose deletion destroys data."""
    if kind.resource in _HOLD_DATA:
        raise ValueError(f"cannot apply {kind} {key} with recreate=True: deleting it would lose data; leave that out")


def may_be_immutable(error: ApiError) -> bool:
    """Whether a refusal is of the sort that an immutable field gets. That of a policy or a size limit is not."""
    return error.code == 422 and not {"FieldValueInvalid", "FieldValueForbidden"}.isdisjoint(error.causes)


async def delete_for_recreation(
    kind: Kind[Any], manifest: dict[str, Any], uid: str, owner: Any, client: Client
) -> None:
    """Delete the object of this UID but not its dependents, and wait until it is gone.

    If the server would refuse `manifest` as a new object too, this raises that error and deletes nothing.
    """
    with suppress(AlreadyExistsError):  # which the server checks last
        await client.create(manifest, dry_run=True)
    key, view = Key.of(manifest), metadata_only(kind)
    deadline, pause = time.monotonic() + _PATIENCE, _FIRST_POLL
    while (live := await client.find(view, key)) and metadata_of(live).uid == uid:
        if not live.metadata.deletion_timestamp:
            await _require_deletable(kind, live, owner, client)
            await client.delete(live, guard=True, propagation="Orphan")
        elif time.monotonic() > deadline:
            raise SnapctlError(
                f"cannot create {kind} {key} again until the old one is gone; "
                f"it waits for the finalizers {', '.join(live.metadata.finalizers)}"
            )
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LAST_POLL)


async def _require_deletable(kind: Kind[Any], child: Any, owner: Any, client: Client) -> None:
    """Raise unless no other owner controls the child, and its owner is up to date and is not being deleted."""
    controller, problem = controller_of(child.metadata), f"cannot create {kind} {Key.of(child)} again"
    if controller and controller[0] != metadata_of(owner).uid:
        raise OwnershipError(f"{problem}: {controller[1]} controls it; choose another name")
    if (await confirm_owner(owner, client)).deletion_timestamp:
        raise SnapctlError(f"{problem}: its owner is being deleted; return early for such an owner")
