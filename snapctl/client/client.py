"""The verbs. There is no update: writing back a decoded object would drop the fields that it lacks."""

import asyncio
import builtins
import copy
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, cast

import msgspec
from cachetools import TTLCache
from msgspec.structs import replace

from informers import Key, Selector, Source, Stored, Unreadable
from informers.selectors import Labels
from snapctl.client.api_client import open_api_client
from snapctl.client.auth.credentials import Credentials
from snapctl.client.auth.kubeconfig import load_config
from snapctl.client.discovery import Discovery
from snapctl.client.http.transport import JSON, Fence, Request, Transport
from snapctl.client.paths import collection_path, object_path
from snapctl.client.source import ApiSource
from snapctl.client.writes import (
    APPLY_PATCH,
    JSON_PATCH,
    MERGE_PATCH,
    LastKnown,
    UnansweredWrite,
    Write,
    applicable,
    needs_guard,
    observing_next,
    preconditions,
    removed_last_finalizer,
    with_preconditions,
)
from snapctl.errors import (
    ApiError,
    ConfigError,
    ConflictError,
    ForbiddenError,
    MissingKindError,
    NotFoundError,
    UnreachableError,
)
from snapctl.model.codec import to_json
from snapctl.model.kind import (
    Kind,
    UnreadableError,
    decode,
    field_of,
    is_metadata_only,
    manifest_of,
    metadata_of,
    type_of,
)
from snapctl.model.patches import difference, merged
from snapctl.model.resource import ObjectMeta
from workqueue import BucketRateLimiter

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

T = TypeVar("T")

DEFAULT_DEADLINE = 25.0
_PAGE_SIZE = 500
_METADATA_ONLY = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"

OnWrite = Callable[[Write | UnansweredWrite], None]


class Client:
    """Live reads and writes; `connect` makes one. Objects come back in the form that they were asked in.

    A call that names one object and no namespace uses `namespace`.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._namespace = transport.config.namespace
        self._field_manager = "snapctl"
        self._discovery = Discovery(transport)
        self._on_write: OnWrite | None = None
        self._fence: Fence | None = None
        # Resources to which a write has to take a detour, so that the direct way is not tried each time.
        self._detours: TTLCache[tuple[str, str], bool] = TTLCache(maxsize=1024, ttl=300)

    @property
    def namespace(self) -> str:
        """The kubeconfig's namespace; in a reconciler, that of its object."""
        return self._namespace

    async def get(self, kind: type[T] | Kind[T], name: str, namespace: str | None = None) -> T:
        """Read one object. Raises `NotFoundError`."""
        of = Kind.of(kind)
        request = self._request("GET", "get", of, namespace or "", name)
        return _unpack(of, decode(of, await self._send(request)))

    async def find(self, kind: type[T] | Kind[T], name: str, namespace: str | None = None) -> T | None:
        """Read one object, or None if the server says that it does not exist."""
        try:
            return await self.get(kind, name, namespace)
        except NotFoundError:
            return None

    async def list(
        self,
        kind: type[T] | Kind[T],
        namespace: str | None = None,
        *,
        labels: Labels = None,
        fields: str = "",
    ) -> builtins.list[T]:
        """Read the objects of one namespace, or of all."""
        return [obj async for obj in self.iterate(kind, namespace, labels=labels, fields=fields)]

    async def iterate(
        self,
        kind: type[T] | Kind[T],
        namespace: str | None = None,
        *,
        labels: Labels = None,
        fields: str = "",
    ) -> AsyncIterator[T]:
        """Like `list`, holding only a page in memory."""
        of = Kind.of(kind)
        source = self.source(of, namespace=namespace, labels=str(Selector(labels)), fields=fields)
        token = ""
        while True:
            page = await source.list(limit=_PAGE_SIZE, token=token)
            for stored in page.items:
                yield _unpack(of, stored)
            if not (token := page.token):
                return

    async def create(self, obj: T) -> T:
        """Create an object. Raises `AlreadyExistsError`."""
        kind, body = await self._kind_of(obj), manifest_of(obj)
        target = self._target(kind, metadata_of(body))
        request = Request(
            "POST",
            collection_path(kind, target.namespace),
            f"create {kind} {Key(target.namespace, target.name or target.generate_name)}",
            {"fieldManager": self._field_manager},
            msgspec.json.encode(body),
        )
        return cast(T, await self._write(kind, request, target, guarded=True))

    async def apply(self, obj: T, *, field_manager: str | None = None, force: bool = False) -> T:
        """Server-side apply an object that was built for it. `force` takes fields from other managers."""
        return cast(T, await self._apply(await self._kind_of(obj), applicable(obj), field_manager, force))

    async def patch(
        self,
        obj: T,
        patch: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        subresource: str = "",
        guard: bool = False,
    ) -> T:
        """Send a merge patch (a mapping, with JSON names) or a JSON patch (a list) to this very object.

        With `guard` it raises `ConflictError` if the object changed since it was read. Patches of the
        status or of finalizers are always guarded.
        """
        kind, metadata, body = await self._kind_of(obj), metadata_of(obj), to_json(patch)
        guard = guard or subresource == "status" or needs_guard(body)
        body = with_preconditions(body, preconditions(kind, metadata, guard))
        request = self._request("PATCH", "patch", kind, metadata.namespace, metadata.name, subresource)
        request.body = msgspec.json.encode(body)
        request.content_type = JSON_PATCH if isinstance(body, list) else MERGE_PATCH
        if subresource == "scale":  # it answers with a Scale, not with the object
            scale = decode(kind, await self._send_write(kind, request, metadata))
            self._record(Write(kind, LastKnown(replace(metadata, resource_version=scale.metadata.resource_version))))
            return cast(T, await self.get(kind, metadata.name, metadata.namespace))
        if subresource or isinstance(body, list):
            return cast(T, await self._write(kind, request, metadata, guarded=guard))
        return cast(T, await self._patch_or_update(kind, request, metadata, body, guard))

    async def set_status(self, obj: T, status: Any) -> T:
        """Make the status equal `status`, leaving alone the fields that the object's type does not know.

        It is guarded, and skipped if it would change nothing.
        """

        def patch_to(wanted: Any) -> dict[str, Any]:
            changes = difference(field_of(obj, "status") or {}, wanted)
            return {"status": changes} if changes else {}

        return await self._patch_status(obj, to_json(status) or {}, patch_to)

    async def change_finalizers(self, obj: T, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> T:
        """Add and remove finalizers in one guarded write, skipped if it would change nothing."""
        if isinstance(add, str) or isinstance(remove, str):
            raise TypeError("add and remove take lists of finalizers, not one string")
        before, unwanted = metadata_of(obj).finalizers, set(remove)
        after = [name for name in dict.fromkeys([*before, *add]) if name not in unwanted]
        if set(after) == set(before):
            return obj
        return await self.patch(obj, {"metadata": {"finalizers": after}})

    async def delete(
        self,
        obj: Any,
        *,
        guard: bool = False,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> None:
        """Delete this very object, never a later one of its name. That it is already gone is no error.

        With `guard` it raises `ConflictError` if the object changed since it was read.
        """
        kind, metadata = await self._kind_of(obj), metadata_of(obj)
        if not metadata.uid:
            raise ValueError(f"{kind} {metadata.name} has no UID; get it first, and delete what you got")
        conditions = preconditions(kind, metadata, guard)
        request = self._request("DELETE", "delete", kind, metadata.namespace, metadata.name)
        request.body = msgspec.json.encode({"preconditions": conditions, "propagationPolicy": propagation})
        try:
            answer = decode(kind, await self._send_write(kind, request, metadata))
        except (NotFoundError, ConflictError) as error:
            if isinstance(error, ConflictError) and (guard or "UID in" not in str(error)):
                raise
        else:
            if metadata_of(answer).deletion_timestamp is not None:
                return self._record(Write(kind, answer, guarded=guard))
        return self._record(Write(kind, LastKnown(self._target(kind, metadata)), gone=True))

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        body: Any = None,
        content_type: str = JSON,
    ) -> Any:
        """Send JSON to any path, which must be escaped already, and return the answer as plain data."""
        if not path.startswith("/"):
            raise ValueError(f"the path {path!r} must begin with a slash")
        encoded = None if body is None else msgspec.json.encode(to_json(body))
        request = Request(method.upper(), path, f"{method} {path}", params, encoded, content_type)
        answer = await self._send(request)
        return msgspec.json.decode(answer) if answer.startswith((b"{", b"[")) else answer.decode(errors="replace")

    def api_client(self, *, websocket: bool = False) -> AbstractAsyncContextManager["ApiClient"]:
        """A kubernetes-asyncio client on the same credentials; with `websocket`, the one that exec needs."""
        return open_api_client(self._transport.config, self._transport.credentials, websocket=websocket)

    def source(
        self, kind: type[T] | Kind[T], *, namespace: str | None = None, labels: str = "", fields: str = ""
    ) -> Source[T]:
        """What an `Informer` needs to follow a kind."""
        of = Kind.of(kind)
        return ApiSource(self._transport, of, (namespace or None) if of.namespaced else None, labels, fields)

    def _scoped(self, namespace: str, field_manager: str, on_write: OnWrite | None) -> Self:
        scoped = copy.copy(self)
        scoped._namespace = namespace or self._namespace
        scoped._field_manager = field_manager
        scoped._on_write = on_write
        return scoped

    def _fenced(self, fence: Fence | None) -> Self:
        """A copy on the same connections, whose writes are sent only if `fence` does not raise."""
        fenced = copy.copy(self)
        fenced._fence = fence
        return fenced

    async def _send(self, request: Request) -> bytes:
        request.fence = self._fence
        return await self._transport.send(request)

    async def _kind_of(self, obj: Any) -> Kind[Any]:
        return await self._discovery.kind(*type_of(obj)) if isinstance(obj, Mapping) else Kind.of(type(obj))

    def _request(
        self, method: str, verb: str, kind: Kind[Any], namespace: str, name: str, subresource: str = ""
    ) -> Request:
        namespace = (namespace or self._namespace) if kind.namespaced else ""
        action = f"{verb} {f'the {subresource} of ' if subresource else ''}{kind} {Key(namespace, name)}"
        params = {"fieldManager": self._field_manager} if method in ("PATCH", "PUT") else None
        accept = _METADATA_ONLY if is_metadata_only(kind) and subresource in ("", "status") else JSON
        return Request(method, object_path(kind, namespace, name, subresource), action, params, accept=accept)

    def _target(self, kind: Kind[Any], metadata: ObjectMeta) -> ObjectMeta:
        return replace(metadata, namespace=(metadata.namespace or self._namespace) if kind.namespaced else "")

    async def _send_write(self, kind: Kind[Any], request: Request, metadata: ObjectMeta) -> bytes:
        try:
            return await self._send(request)
        except (ApiError, UnreachableError, asyncio.CancelledError) as error:
            if not isinstance(error, ApiError) or error.code >= 500:
                self._record(UnansweredWrite(kind, self._target(kind, metadata)))
            raise

    async def _write(self, kind: Kind[Any], request: Request, before: ObjectMeta, *, guarded: bool) -> Any:
        stored = decode(kind, await self._send_write(kind, request, before))
        self._record(Write(kind, stored, removed_last_finalizer(before, metadata_of(stored)), guarded))
        return _unpack(kind, stored)

    def _record(self, write: Write | UnansweredWrite) -> None:
        if self._on_write is not None:
            self._on_write(write)

    async def _apply(self, kind: Kind[Any], body: dict[str, Any], field_manager: str | None, force: bool) -> Any:
        metadata = metadata_of(body)
        request = self._request("PATCH", "apply", kind, metadata.namespace, metadata.name)
        request.params = {"fieldManager": field_manager or self._field_manager, "force": str(force).lower()}
        request.body, request.content_type = msgspec.json.encode(body), APPLY_PATCH
        return await self._write(kind, request, metadata, guarded=bool(metadata.resource_version))

    async def _patch_or_update(
        self, kind: Kind[Any], request: Request, metadata: ObjectMeta, patch: dict[str, Any], guarded: bool
    ) -> Any:
        """Under a role that may update but not patch, the live JSON is changed, so no field is lost."""
        detour, forbidden = (request.path.rpartition("/")[0], "update"), None
        if detour not in self._detours:
            try:
                return await self._write(kind, request, metadata, guarded=guarded)
            except ForbiddenError as error:
                if "; grant patch" not in str(error):
                    raise
                forbidden = error
        read = self._request("GET", "get", kind, metadata.namespace, metadata.name)
        read.accept = JSON  # all of it, even for a metadata-only view
        update = self._request("PUT", "update", kind, metadata.namespace, metadata.name)
        try:
            update.body = msgspec.json.encode(merged(msgspec.json.decode(await self._send(read)), patch))
            patched = await self._write(kind, update, metadata, guarded=guarded)
        except ForbiddenError as error:
            self._detours.pop(detour, None)
            raise forbidden or error from None
        if forbidden is not None:  # not renewed by use, so that a later grant of patch is noticed
            self._detours[detour] = True
        return patched

    async def _patch_status(self, obj: T, wanted: Any, patch_to: Callable[[Any], Any]) -> T:
        """A CRD with no status subresource takes its status through the object itself."""
        if not (patch := patch_to(wanted)):
            return obj
        kind, metadata = await self._kind_of(obj), metadata_of(obj)

        async def through_the_object() -> T:
            return await self.patch(obj, patch_to(observing_next(wanted, metadata.generation)), guard=True)

        if (kind.resource, "status") in self._detours:
            patched = await through_the_object()
            if metadata_of(patched).resource_version != metadata.resource_version:
                return patched
            self._detours.pop((kind.resource, "status"), None)  # it was ignored: the CRD may have changed
        try:
            return await self.patch(obj, patch, subresource="status")
        except (NotFoundError, MissingKindError):
            if await self._discovery.has_status(kind):
                raise
        self._detours[kind.resource, "status"] = True
        return await through_the_object()


def _unpack(kind: Kind[T], stored: Stored) -> T:
    try:
        if not isinstance(stored, Unreadable):
            return kind.unpack(stored)
        reason = stored.reason
    except ValueError as error:
        reason = str(error)
    raise UnreadableError(f"{kind} {Key.of(stored)} cannot be read: {reason}; correct the object or its type")


@asynccontextmanager
async def connect(
    kubeconfig: str | os.PathLike[str] | None = None,
    *,
    context: str | None = None,
    qps: float | None = None,
    burst: int = 10,
    deadline: float = DEFAULT_DEADLINE,
) -> AsyncIterator[Client]:
    """Open a client on `kubeconfig`, else on $KUBECONFIG, the pod's service account or ~/.kube/config.

    There is no rate limit unless `qps` is given. A connection that says nothing for `deadline` seconds
    is taken for dead and replaced.
    """
    if not deadline >= 2:
        raise ConfigError(f"a connection deadline of {deadline} s leaves no time for a watch; use 2 s or more")
    config = load_config(kubeconfig, context)
    credentials = Credentials(config)
    limiter = BucketRateLimiter(qps, burst) if qps else None
    transport = Transport(config, credentials, deadline=deadline, limiter=limiter)
    try:
        yield Client(transport)
    finally:
        await transport.close()
        await credentials.close()
