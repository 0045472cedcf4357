"""Refusing to replace a claim that is used by a pod which the backup knows nothing of."""

from collections.abc import AsyncIterator, Collection
from typing import Any

from snapctl import Client, Key
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.volumes.live import LiveObjects

Identity = tuple[str, str, str]
"""The kind, namespace and name of an object."""


async def check_pods(
    claims: Collection[Key], workloads: Collection[Identity], restore_uid: str, catalog: Catalog, client: Client
) -> None:
    """Raise `FatalError` if a pod uses one of the claims, and belongs to none of the backup's `workloads`."""
    live = LiveObjects(client)
    for key in claims:
        claim = await live.claim(key)
        if claim is None or claim.metadata.deletion_timestamp or is_restored_by(claim, restore_uid):
            continue
        for pod in await live.pods_using(key):
            owners = {owner async for owner in _ancestors(pod, catalog, client)}
            if not pod["metadata"].get("deletionTimestamp") and owners.isdisjoint(workloads):
                raise FatalError(
                    f"pod {Key.of(pod)} uses claim {key.name}, and no workload of the backup owns it; "
                    "stop it, and restore again"
                )


async def _ancestors(obj: Manifest, catalog: Catalog, client: Client) -> AsyncIterator[Identity]:
    """Yield the object's owners, their owners, and so on."""
    namespace, seen = obj["metadata"]["namespace"], set()
    references: list[Any] = list(obj["metadata"].get("ownerReferences", ()))
    while references:
        reference = references.pop()
        kind = catalog.kind_of(reference)
        if reference["uid"] in seen or kind is None or not kind.namespaced:
            continue
        seen.add(reference["uid"])
        owner = await client.find(kind, reference["name"], namespace)
        if owner is not None and owner["metadata"]["uid"] == reference["uid"]:
            yield reference["kind"], namespace, reference["name"]
            references += owner["metadata"].get("ownerReferences", ())
