"""List and watch over HTTP, for informers."""

import random
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import structlog

from informers import Event, ExpiredError, Page, Stored, WatchInterruptedError
from informers.source import is_older
from snapctl.client.http.decoding import TOO_DEEP, WatchDecoder, decode_page
from snapctl.client.http.messages import JSON, Request
from snapctl.client.http.transport import Transport
from snapctl.client.paths import collection_path
from snapctl.errors import ApiError, ConfigError, UnreachableError
from snapctl.model.kind import Kind, is_metadata_only, metadata_only, pack

T = TypeVar("T")

_METADATA = f"{JSON};as=PartialObjectMetadata{{}};g=meta.k8s.io;v=v1,{JSON}"


# A watch that shows nothing for this many seconds may be waiting for a version that the server has yet to reach.
SUSPECT_SILENCE = 120.0

_log = structlog.get_logger()


@dataclass(slots=True)
class _WatchHistory:
    """What earlier watches tell of whether the server could have been restored from a backup."""

    server_was_lost: bool = False
    version_confirmed_at: float = field(default_factory=time.monotonic)

    @property
    def is_suspect(self) -> bool:
        return self.server_was_lost or time.monotonic() - self.version_confirmed_at > SUSPECT_SILENCE

    def confirm(self) -> None:
        self.server_was_lost, self.version_confirmed_at = False, time.monotonic()


@dataclass(frozen=True)
class ApiSource(Generic[T]):
    """The objects of one kind on the API server, within a namespace and selectors. Equal sources share an informer."""

    transport: Transport
    kind: Kind[T]
    namespace: str | None = None
    labels: str = ""
    fields: str = ""
    _history: _WatchHistory = field(default_factory=_WatchHistory, init=False, compare=False)

    @property
    def group_version_resource(self) -> tuple[str, str, str]:
        return self.kind.group, self.kind.api_version.rpartition("/")[2], self.kind.plural

    async def list(self, *, limit: int | None, token: str) -> Page:
        # With no resourceVersion the answer is never stale, and the limit is honoured.
        request = self._request("list", {"limit": str(limit or ""), "continue": token})
        try:
            page = decode_page(self.kind, await self.transport.send(request))
        except ApiError as error:
            if error.code == 410:
                raise ExpiredError(str(error)) from None
            raise
        self._history.confirm()
        return page

    async def watch(self, resource_version: str) -> AsyncGenerator[Sequence[Event], None]:
        # The server ends a watch well within the deadline, so silence for that long means a dead connection.
        seconds = max(1, int(self.transport.deadline * random.uniform(0.6, 0.8)))
        if self._history.is_suspect:
            seconds = 1  # if it shows nothing in that time, the server is asked for its version
        request = self.watch_request(resource_version, seconds)
        decoder = WatchDecoder(self.kind)
        connected = False
        try:
            async with aclosing(self.transport.stream(request)) as chunks:
                async for chunk in chunks:
                    connected = True
                    if chunk:
                        self._history.confirm()
                    events: list[Event] = []
                    try:
                        events.extend(decoder.feed(chunk))
                    except ApiError:
                        if events:
                            yield events
                        raise
                    yield events
            if self._history.is_suspect:
                await self._require_server_at(resource_version)
        except (UnreachableError, ConfigError) as error:
            self._history.server_was_lost = True  # it may be back before the next attempt, and then none fails
            raise WatchInterruptedError(str(error)) from error
        except ApiError as error:
            if error.code == 410:
                raise ExpiredError(str(error)) from None
            if error.code == 405:
                raise NotImplementedError(str(error)) from error
            self._history.server_was_lost |= not connected and error.code in (502, 503)
            if error.code == 429 or (not connected and error.code in (401, 500, 502, 503)):
                raise WatchInterruptedError(str(error)) from error
            raise  # after a 403 too it lists again, so that a paused controller does not resume on an old cache

    def watch_request(self, resource_version: str, seconds: int) -> Request:
        params = {"resourceVersion": resource_version, "timeoutSeconds": str(seconds)}
        return self._request("watch", {"watch": "true", "allowWatchBookmarks": "true", **params})

    def probe_request(self) -> Request:
        """A list of one object's metadata, which tells the server's resourceVersion."""
        # Without labels the first object ends the list. The fields stay, since RBAC may allow only one name.
        probe = ApiSource(self.transport, Kind.of(metadata_only(self.kind)), self.namespace, fields=self.fields)
        return probe._request("list", {"limit": "1"})

    def unpack(self, stored: Any) -> T:
        try:
            return self.kind.unpack(stored)
        except RecursionError:
            raise ValueError(TOO_DEEP) from None

    def pack(self, obj: Any) -> Stored:
        return pack(self.kind, obj)

    async def _require_server_at(self, version: str) -> None:
        """Raise `ExpiredError` if the server is behind `version`, as it is after etcd was restored from a backup.

        The server accepts a watch from a version that it has not reached, and sends nothing until it gets there.
        """
        body = await self.transport.send(self.probe_request())
        latest = decode_page(Kind.of(metadata_only(self.kind)), body).resource_version
        if is_older(latest, version):
            problem = f"the server is back at version {latest} of {self}, behind {version}; was etcd restored?"
            _log.warning(f"{problem} Listing again")
            raise ExpiredError(problem)
        self._history.confirm()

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
