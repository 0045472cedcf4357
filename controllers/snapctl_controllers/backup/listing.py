"""Listing the objects of one kind for a backup, so that a kind that cannot be listed costs only itself."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass

from snapctl import ApiError, Client, Kind, UnreachableError, metadata_only
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.common.progress import describe_error

_PAUSES = (0.0, 0.5, 1.5)


class UnlistableError(Exception):
    """A kind cannot be listed in any version, although the API server works."""


@dataclass(frozen=True)
class _Definition:
    """What a backup needs to know of a CRD."""

    stored_version: str
    with_status_subresource: frozenset[str]


class Lister:
    """Lists namespaced kinds. Where the preferred version fails, it tries the stored one, which needs no conversion."""

    def __init__(self, catalog: Catalog, client: Client) -> None:
        self._catalog, self._client = catalog, client
        self._definitions: dict[str, _Definition] = {}
        self._working: dict[str, Kind[Manifest]] = {}
        self._failures: dict[str, ApiError | UnreachableError] = {}

    async def objects(self, kind: Kind[Manifest], namespace: str) -> AsyncIterator[Manifest]:
        """Yield each object of the kind once. Raises `UnlistableError`, perhaps after it has yielded some."""
        seen: set[str] = set()
        async for version in self._attempts(kind):
            try:
                async for obj in self._client.iterate(version, namespace):
                    if obj["metadata"]["name"] not in seen:
                        seen.add(obj["metadata"]["name"])
                        yield obj
            except (ApiError, UnreachableError) as error:
                # If this fails too, the fault is the whole server's, and the backup is tried again.
                await self._client.find(metadata_only(kinds.NAMESPACE), namespace)
                self._failures[kind.resource] = error
            else:
                self._working[kind.resource] = version
                self._failures.pop(kind.resource, None)
                return
        if kind == kinds.CLAIM:  # no volume could be restored without them
            raise self._failures[kind.resource]
        raise UnlistableError(describe_error(self._failures[kind.resource])[:300])

    async def has_plain_status(self, kind: Kind[Manifest], obj: Manifest) -> bool:
        """Whether the object is a custom resource whose status is an ordinary field, and no subresource."""
        if kinds.built_in_kind(obj) or "status" not in obj:
            return False
        return obj["apiVersion"] not in (await self._definition(kind)).with_status_subresource

    async def _attempts(self, kind: Kind[Manifest]) -> AsyncIterator[Kind[Manifest]]:
        """Yield the version to try next. A kind that has just failed in another namespace gets fewer tries, or none."""
        earlier = self._failures.get(kind.resource)
        if isinstance(earlier, UnreachableError):  # each try would wait for its deadline
            return
        first, served = self._working.get(kind.resource, kind), self._catalog.versions(kind)
        for pause in _PAUSES[:1] if earlier else _PAUSES:
            await asyncio.sleep(pause)
            yield first
            if len(served) > 1:
                stored = (await self._definition(kind)).stored_version
                for version in sorted(served, key=lambda each: each.api_version != stored):
                    if version != first:
                        yield version

    async def _definition(self, kind: Kind[Manifest]) -> _Definition:
        if kind.resource not in self._definitions:
            found = await self._client.find(kinds.CRD, kind.resource)
            versions = {f"{kind.group}/{each['name']}": each for each in (found["spec"]["versions"] if found else ())}
            self._definitions[kind.resource] = _Definition(
                next((name for name, each in versions.items() if each["storage"]), ""),
                frozenset(name for name, each in versions.items() if "status" in each.get("subresources", {})),
            )
        return self._definitions[kind.resource]
