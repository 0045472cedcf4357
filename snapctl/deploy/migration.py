"""Moving a kind's stored objects to its storage version, so that older versions can be dropped."""

import asyncio
from typing import Any

from informers import Key
from snapctl.client.client import Client
from snapctl.errors import ApiError, ConfigError, ConflictError, SnapctlError
from snapctl.model.kind import Kind, untyped
from snapctl.model.patches import merged
from snapctl.webhooks.configurations import CRD
from workqueue import parallelize

Manifest = dict[str, Any]

_WORKERS = 8
_ATTEMPTS = 5
_MAX_NAMED = 10
# An API server goes on storing the old version until it has seen the CRD change, and none says when it has.
_TIME_TO_SWITCH = 2.0


async def migrate_kind(kind: Kind[Any], client: Client) -> int:
    """Rewrite each object that may depend on an older version, and then trim `storedVersions`. Returns their number."""
    version = kind.api_version.rpartition("/")[2]
    before = await client.find(CRD, kind.resource)
    if before is None or not any(each["storage"] and each["name"] == version for each in before["spec"]["versions"]):
        raise ConfigError(f"the cluster does not store {kind.resource} as {version}; apply what snapctl crds prints")
    is_trimmed = before["status"]["storedVersions"] == [version]
    if not is_trimmed:
        await asyncio.sleep(_TIME_TO_SWITCH)
    raw = untyped(kind.api_version, kind.name, plural=kind.plural, namespaced=kind.namespaced)
    objects = [obj for obj in await client.list(raw) if not is_trimmed or _relabelled(obj)]
    failures: list[str] = []

    async def rewrite(obj: Manifest) -> None:
        try:
            await _rewrite(raw, obj, client)
        except ApiError as error:
            failures.append(str(error))

    await parallelize(rewrite, objects, workers=_WORKERS)
    if failures:
        summary = (
            f"{len(failures)} of {len(objects)} {kind.plural} could not be rewritten; correct them, and run this again"
        )
        raise SnapctlError("\n  ".join([summary, *sorted(failures)[:_MAX_NAMED]]))
    if not is_trimmed:
        await _trim_stored_versions(before, version, client)
    return len(objects)


async def _rewrite(kind: Kind[Manifest], obj: Manifest, client: Client) -> None:
    """Write an object, which stores it in the storage version. It is no failure if it is gone."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        entries = _relabelled(obj)
        try:
            await client.patch(obj, {"metadata": {"managedFields": entries}} if entries else {}, guard=bool(entries))
            return
        except ApiError as error:
            if (live := await client.find(kind, Key.of(obj))) is None:
                return
            if not (attempts_left and isinstance(error, ConflictError)):
                raise
            obj = live


def _relabelled(obj: Manifest) -> list[Manifest] | None:
    """The object's managedFields with its own version in every entry, or None if they have no other.

    Every server-side apply of an object fails while an entry names a version that the CRD no longer has. A manager
    goes on owning the fields that have kept their names.
    """
    entries, api_version = obj["metadata"].get("managedFields", ()), obj["apiVersion"]
    if all(each.get("apiVersion") == api_version for each in entries):
        return None
    by_manager: dict[tuple[str, ...], Manifest] = {}
    for each in entries:
        manager = tuple(each.get(key, "") for key in ("manager", "operation", "subresource"))
        by_manager[manager] = merged(by_manager.get(manager), {**each, "apiVersion": api_version})
    return list(by_manager.values())


async def _trim_stored_versions(before: Manifest, version: str, client: Client) -> None:
    after = await client.get(CRD, name := before["metadata"]["name"])
    if (after["metadata"]["uid"], after["spec"]["versions"]) != (before["metadata"]["uid"], before["spec"]["versions"]):
        raise SnapctlError(f"the versions of {name} were changed meanwhile; run this again")
    await client.patch(after, {"status": {"storedVersions": [version]}}, subresource="status")
