"""Moving a kind's stored objects to its storage version, so that older versions can be dropped."""

import asyncio
from typing import Any

from informers import Key
from snapctl.client.client import Client
from snapctl.errors import ApiError, ConfigError, SnapctlError
from snapctl.model.kind import Kind, metadata_only
from snapctl.webhooks.configurations import CRD

_WORKERS = 8
# An API server goes on storing the old version until it has seen the CRD change, and none says when it has.
_TIME_TO_SWITCH = 2.0


async def migrate_kind(kind: Kind[Any], client: Client) -> int | None:
    """Rewrite every object, and then trim `storedVersions`. Returns how many there were, or None if none needed it."""
    version = kind.api_version.rpartition("/")[2]
    before = await client.find(CRD, kind.resource)
    if before is None or not any(each["storage"] and each["name"] == version for each in before["spec"]["versions"]):
        raise ConfigError(f"the cluster does not store {kind.resource} as {version}; apply what snapctl crds prints")
    if before["status"]["storedVersions"] == [version]:
        return None
    await asyncio.sleep(_TIME_TO_SWITCH)
    objects = await client.list(metadata_only(kind))
    pending, failures = iter(objects), []

    async def rewrite() -> None:
        for obj in pending:
            try:
                await client.patch(obj, {})
            except ApiError as error:
                if await _is_still_there(obj, client):
                    failures.append(error)

    await asyncio.gather(*(rewrite() for _ in range(_WORKERS)))
    if failures:
        raise SnapctlError(
            f"{len(failures)} of {len(objects)} {kind.plural} could not be rewritten, so storedVersions stays as it "
            f"is; correct them, and run this again. The first: {failures[0]}"
        )
    after = await client.get(CRD, kind.resource)
    if (after["metadata"]["uid"], after["spec"]["versions"]) != (before["metadata"]["uid"], before["spec"]["versions"]):
        raise SnapctlError(f"the versions of {kind.resource} were changed meanwhile; run this again")
    await client.patch(after, {"status": {"storedVersions": [version]}}, subresource="status")
    return len(objects)


async def _is_still_there(obj: Any, client: Client) -> bool:
    live = await client.find(type(obj), Key.of(obj))
    return live is not None and live.metadata.uid == obj.metadata.uid
