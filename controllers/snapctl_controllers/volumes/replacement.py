"""Replacing claims that exist: checking that no data is lost with nothing in its place, and deleting the old ones."""

from collections.abc import AsyncIterable, AsyncIterator, Collection, Mapping, Sequence
from typing import Any

from snapctl import ApiError, Client, Context, ForbiddenError, Key, untyped
from snapctl_controllers.api.backups import ResourceEntry
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.volumes.filling import ClaimToFill

_POD = untyped("v1", "Pod")

Identity = tuple[str, str, str]


async def check_replacement(
    objects: AsyncIterable[Manifest],
    namespace_mapping: Mapping[str, str],
    refilled: Collection[Key],
    workloads: Sequence[ResourceEntry],
    restore_uid: str,
    catalog: Catalog,
    client: Client,
) -> None:
    """Raise `FatalError` if replacing would delete a claim and put none in its place.

    That happens if a pod that the restore does not stop uses a claim in `refilled`, or if one of the backup's `objects`
    owns a claim that is not restored.
    """
    stopped = {(each.kind, each.namespace, each.name) for each in workloads}
    kept_claims_by_owner: dict[Identity, Key] = {}
    for namespace in namespace_mapping.values():
        replaced = set()
        async for claim in client.iterate(kinds.CLAIM, namespace):
            metadata = claim["metadata"]
            if metadata.get("deletionTimestamp") or metadata.get("annotations", {}).get(RESTORED_BY) == restore_uid:
                continue
            if Key.of(claim) in refilled:
                replaced.add(metadata["name"])
            else:
                kept_claims_by_owner |= {owner: Key.of(claim) async for owner in _ancestors(claim, catalog, client)}
        if replaced:
            await _check_pods(namespace, replaced, stopped, catalog, client)
    if kept_claims_by_owner:
        async for obj in objects:
            name, namespace = obj["metadata"]["name"], namespace_mapping.get(obj["metadata"]["namespace"], "")
            if claim_key := kept_claims_by_owner.get((obj["kind"], namespace, name)):
                raise FatalError(
                    f"replacing {obj['kind']} {name} would delete its claim {claim_key}, which is not restored; "
                    "remove the claim's owner reference, or delete the claim"
                )


async def _check_pods(
    namespace: str, claims: set[str], stopped: set[Identity], catalog: Catalog, client: Client
) -> None:
    """Raise `FatalError` if a pod uses one of the claims, and belongs to no workload in `stopped`.

    Its deleted claim would outlast the restore, and then disappear with nothing in its place.
    """
    async for pod in client.iterate(_POD, namespace):
        sources = (each.get("persistentVolumeClaim", {}) for each in pod["spec"].get("volumes", ()))
        used = claims & {each.get("claimName") for each in sources}
        if used and not pod["metadata"].get("deletionTimestamp"):
            owners = {owner async for owner in _ancestors(pod, catalog, client)}
            if not owners & stopped:
                raise FatalError(
                    f"pod {Key.of(pod)} uses claim {min(used)}, and no workload of the backup owns it; "
                    "stop it, and restore again"
                )


async def _ancestors(obj: Manifest, catalog: Catalog, client: Client) -> AsyncIterator[Identity]:
    """Yield the object's owners, their owners, and so on. It stops at a pod, whose claims are meant to go with it."""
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


async def delete_old_claims(
    old: list[tuple[Claim, ClaimToFill]], workloads: Sequence[ResourceEntry], ctx: Context
) -> None:
    """Delete the claims to replace, and the given workloads in their namespaces, after a dry run of each new claim."""
    old = [(claim, to_fill) for claim, to_fill in old if claim.metadata.deletion_timestamp is None]
    for _, to_fill in old:
        await _dry_run_claim(to_fill, ctx)
    namespaces = {claim.metadata.namespace for claim, _ in old}
    for entry in workloads:
        kind = untyped(f"{entry.group}/{entry.version}", entry.kind, plural=f"{entry.kind.lower()}s")
        if entry.namespace in namespaces and (workload := await ctx.client.find(kind, entry.name, entry.namespace)):
            await ctx.client.delete(workload)
    for claim, _ in old:
        await ctx.client.delete(claim)


async def _dry_run_claim(to_fill: ClaimToFill, ctx: Context) -> None:
    """Have the server validate a new claim without creating it, and raise if it is rejected.

    Two errors are expected, and end when the old claim is deleted: that the name is taken, and that a quota is full.
    """
    try:
        await ctx.client.create(to_fill.claim, dry_run=True)
    except ApiError as error:
        # A full quota is a plain Forbidden, so only the API server's own words tell it from a missing right.
        over_quota = isinstance(error, ForbiddenError) and "exceeded quota" in str(error)
        if error.code != 409 and not over_quota:
            raise
