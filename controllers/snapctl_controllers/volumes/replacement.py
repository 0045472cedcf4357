"""Refusing a replacement that would cost a claim its data and give nothing back."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

from snapctl import Client, Key, untyped
from snapctl_controllers.api.backups import ResourceEntry
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.common.progress import Failure
from snapctl_controllers.restore.source import Source

_POD = untyped("v1", "Pod")

Identity = tuple[str, str, str]


async def check_replacement(
    source: Source,
    refilled: Collection[Key],
    workloads: Sequence[ResourceEntry],
    restore_uid: str,
    catalog: Catalog,
    client: Client,
) -> None:
    stopped = {(each.kind, each.namespace, each.name) for each in workloads}
    bystanders: dict[Identity, Key] = {}
    for namespace in source.mapping.values():
        doomed = set()
        async for claim in client.iterate(kinds.CLAIM, namespace):
            metadata = claim["metadata"]
            if metadata.get("deletionTimestamp") or metadata.get("annotations", {}).get(RESTORED_BY) == restore_uid:
                continue
            if Key.of(claim) in refilled:
                doomed.add(metadata["name"])
            else:
                bystanders |= {owner: Key.of(claim) async for owner in _ancestors(claim, catalog, client)}
        if doomed:
            await _check_pods(namespace, doomed, stopped, catalog, client)
    if bystanders:
        async for obj in source.objects():
            name, namespace = obj["metadata"]["name"], source.mapping.get(obj["metadata"]["namespace"], "")
            if claim_key := bystanders.get((obj["kind"], namespace, name)):
                raise Failure(
                    f"replacing {obj['kind']} {name} would delete its claim {claim_key}, which is not restored; "
                    "remove the claim's owner reference, or delete the claim"
                )


async def _check_pods(
    namespace: str, claims: set[str], stopped: set[Identity], catalog: Catalog, client: Client
) -> None:
    """A deleted claim outlasts the restore while a pod uses it, and then goes with nothing in its place."""
    async for pod in client.iterate(_POD, namespace):
        sources = (each.get("persistentVolumeClaim", {}) for each in pod["spec"].get("volumes", ()))
        used = claims & {each.get("claimName") for each in sources}
        if used and not pod["metadata"].get("deletionTimestamp"):
            owners = {owner async for owner in _ancestors(pod, catalog, client)}
            if not owners & stopped:
                raise Failure(
                    f"pod {Key.of(pod)} uses claim {min(used)}, and no workload of the backup owns it; "
                    "stop it, and restore again"
                )


async def _ancestors(obj: Manifest, catalog: Catalog, client: Client) -> AsyncIterator[Identity]:
    """Its owners and theirs. The search stops at a pod, whose claims are meant to go with it."""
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
