"""API discovery: asking the server which kinds it serves, and at which URLs."""

import asyncio
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec
from cachetools import TTLCache

from snapctl.client.http.messages import Request
from snapctl.client.http.transport import Transport
from snapctl.client.paths import group_path, version_path
from snapctl.errors import MissingKindError, NotFoundError, SnapctlError, UnreachableError
from snapctl.model.builtin_kinds import BUILT_IN
from snapctl.model.kind import Kind, untyped

T = TypeVar("T")

_PARALLEL_REQUESTS = 8


class _ApiResource(msgspec.Struct):
    """One resource or subresource in discovery."""

    name: str
    kind: str
    namespaced: bool
    verbs: list[str] | None = None


class _ApiResourceList(msgspec.Struct):
    """The resources of one group version."""

    resources: list[_ApiResource] | None = None


class _GroupVersion(msgspec.Struct, rename="camel"):
    """One version of an API group."""

    group_version: str


class _ApiGroup(msgspec.Struct, rename="camel"):
    """The versions of one API group."""

    versions: list[_GroupVersion] | None
    preferred_version: _GroupVersion | None = None

    def api_versions(self) -> list[str]:
        """The group's versions, such as `apps/v1`, with the preferred one first."""
        ordered = sorted(self.versions or (), key=lambda each: each != self.preferred_version)
        return [each.group_version for each in ordered]


class _ApiGroupList(msgspec.Struct):
    """All the API groups but the core one."""

    groups: list[_ApiGroup] | None


class Discovery:
    """Looks kinds up in the server's discovery documents. Only `kind` remembers its answers."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._kinds: TTLCache[tuple[str, str], Kind[dict[str, Any]]] = TTLCache(maxsize=1024, ttl=300)

    async def kind(self, api_version: str, name: str) -> Kind[dict[str, Any]]:
        """The `Kind` for a manifest's apiVersion and kind. Raises `MissingKindError`."""
        if (api_version.rpartition("/")[0], name) in BUILT_IN:
            return untyped(api_version, name)
        if (known := self._kinds.get((api_version, name))) is not None:
            return known
        for served in await self._resources(api_version, name):
            if served.kind == name and "/" not in served.name:
                kind = self._kinds[api_version, name] = Kind(api_version, name, served.name, served.namespaced, dict)
                return kind
        raise MissingKindError(f"the server does not serve {name} in {api_version}; install its CRD", 404)

    async def has_status(self, kind: Kind[Any]) -> bool:
        """Whether the server serves a status subresource for the kind."""
        served = await self._resources(kind.api_version, kind.name)
        return any(resource.name == f"{kind.plural}/status" for resource in served)

    async def kinds(self, group: str | None, verbs: Collection[str]) -> list[Kind[dict[str, Any]]]:
        """The kinds of one API group, or of all, that support every one of `verbs`."""
        slots = asyncio.Semaphore(_PARALLEL_REQUESTS)

        async def kinds_in(api_version: str) -> list[Kind[dict[str, Any]]]:
            try:
                async with slots:
                    resources = await self._resources(api_version, "the kinds")
            except (MissingKindError, NotFoundError):  # its last CRD has just been deleted
                return []
            return [
                Kind(api_version, each.kind, each.name, each.namespaced, dict)
                for each in resources
                if "/" not in each.name and all(verb in (each.verbs or ()) for verb in verbs)
            ]

        kinds = []
        for answer in await asyncio.gather(*map(kinds_in, await self._api_versions(group)), return_exceptions=True):
            if isinstance(answer, BaseException):
                raise answer
            kinds += answer
        return kinds

    async def _api_versions(self, group: str | None) -> list[str]:
        if group is None:
            groups = (await self._get("/apis", "look up the API groups", _ApiGroupList)).groups or ()
            return ["v1", *(version for each in groups for version in each.api_versions())]
        if not group:
            return ["v1"]
        try:
            return (await self._get(group_path(group), f"look up the API group {group}", _ApiGroup)).api_versions()
        except (MissingKindError, NotFoundError):
            return []

    async def _resources(self, api_version: str, wanted: str) -> list[_ApiResource]:
        action = f"look up {wanted} in {api_version}"
        return (await self._get(version_path(api_version), action, _ApiResourceList)).resources or []

    async def _get(self, path: str, action: str, document: type[T]) -> T:
        """Read a discovery document. Every failure names it: one group can fail while the others work."""
        try:
            return msgspec.json.decode(await self._transport.send(Request("GET", path, action)), type=document)
        except UnreachableError as error:
            raise UnreachableError(f"cannot {action}: {error}") from None
        except msgspec.DecodeError:
            raise SnapctlError(f"cannot {action}: the answer is no discovery document; check for a proxy") from None
