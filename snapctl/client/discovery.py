"""What the server says that it serves."""

from typing import Any

import msgspec
from cachetools import TTLCache

from snapctl.client.http.transport import Request, Transport
from snapctl.client.paths import version_path
from snapctl.errors import MissingKindError
from snapctl.model.builtin_kinds import BUILT_IN
from snapctl.model.kind import Kind, untyped


class _Served(msgspec.Struct):
    name: str
    kind: str
    namespaced: bool


class _ServedList(msgspec.Struct):
    resources: list[_Served] = []


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._kinds: TTLCache[tuple[str, str], Kind[dict[str, Any]]] = TTLCache(maxsize=1024, ttl=300)

    async def kind(self, api_version: str, name: str) -> Kind[dict[str, Any]]:
        if (api_version.rpartition("/")[0], name) in BUILT_IN:
            return untyped(api_version, name)
        if (known := self._kinds.get((api_version, name))) is not None:
            return known
        for served in await self._served(api_version, name):
            if served.kind == name and "/" not in served.name:
                kind = self._kinds[api_version, name] = Kind(api_version, name, served.name, served.namespaced, dict)
                return kind
        raise MissingKindError(f"the server does not serve {name} in {api_version}; install its CRD", 404)

    async def has_status(self, kind: Kind[Any]) -> bool:
        served = await self._served(kind.api_version, kind.name)
        return any(resource.name == f"{kind.plural}/status" for resource in served)

    async def _served(self, api_version: str, name: str) -> list[_Served]:
        request = Request("GET", version_path(api_version), f"look up {name} in {api_version}")
        return msgspec.json.decode(await self._transport.send(request), type=_ServedList).resources
