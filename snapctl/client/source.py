"""List and watch over HTTP, for informers."""

import random
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from informers import Event, ExpiredError, Page, Stored, WatchInterruptedError
from snapctl.client.http.decoding import TOO_DEEP, WatchDecoder, decode_page
from snapctl.client.http.transport import JSON, Request, Transport
from snapctl.client.paths import collection_path
from snapctl.errors import ApiError, ConfigError, UnreachableError
from snapctl.model.kind import Kind, is_metadata_only, pack

T = TypeVar("T")

_METADATA = f"{JSON};as=PartialObjectMetadata{{}};g=meta.k8s.io;v=v1,{JSON}"


@dataclass(frozen=True)
class ApiSource(Generic[T]):
    transport: Transport
    kind: Kind[T]
    namespace: str | None = None
    labels: str = ""
    fields: str = ""

    @property
    def group_version_resource(self) -> tuple[str, str, str]:
        return self.kind.group, self.kind.api_version.rpartition("/")[2], self.kind.plural

    async def list(self, *, limit: int | None, token: str) -> Page:
        # With no resourceVersion the answer is never stale, and the limit is honoured.
        request = self._request("list", {"limit": str(limit or ""), "continue": token})
        try:
            return decode_page(self.kind, await self.transport.send(request))
        except ApiError as error:
            if error.code == 410:
                raise ExpiredError(str(error)) from None
            raise

    async def watch(self, resource_version: str) -> AsyncGenerator[Sequence[Event], None]:
        # The server ends a watch well within the deadline, so silence for that long means a dead connection.
        seconds = max(1, int(self.transport.deadline * random.uniform(0.6, 0.8)))
        params = {"resourceVersion": resource_version, "timeoutSeconds": str(seconds)}
        request = self._request("watch", {"watch": "true", "allowWatchBookmarks": "true", **params})
        decoder = WatchDecoder(self.kind)
        connected = False
        try:
            async with aclosing(self.transport.stream(request)) as chunks:
                async for chunk in chunks:
                    connected = True
                    events: list[Event] = []
                    try:
                        events.extend(decoder.feed(chunk))
                    except ApiError:
                        if events:
                            yield events
                        raise
                    yield events
        except (UnreachableError, ConfigError) as error:
            raise WatchInterruptedError(str(error)) from error
        except ApiError as error:
            if error.code == 410:
                raise ExpiredError(str(error)) from None
            if error.code == 429 or (not connected and error.code in (401, 403, 500, 502, 503)):
                raise WatchInterruptedError(str(error)) from error
            raise

    def unpack(self, stored: Any) -> T:
        try:
            return self.kind.unpack(stored)
        except RecursionError:
            raise ValueError(TOO_DEEP) from None

    def pack(self, obj: Any) -> Stored:
        return pack(self.kind, obj)

    def _request(self, verb: str, params: dict[str, str]) -> Request:
        params = {**params, "labelSelector": self.labels, "fieldSelector": self.fields}
        return Request(
            "GET",
            collection_path(self.kind, self.namespace),
            f"{verb} {self.kind.plural}{f' in {self.namespace}' if self.namespace else ''}",
            {name: value for name, value in params.items() if value},
            accept=_METADATA.format("List" if verb == "list" else "") if is_metadata_only(self.kind) else JSON,
        )

    def __str__(self) -> str:
        selectors = ",".join(filter(None, (self.labels, self.fields)))
        scope = f" in {self.namespace}" if self.namespace else ""
        return f"{self.kind.plural}{scope}{f' with {selectors}' if selectors else ''}"
