"""`Client`, which reads and writes objects on the API server, and `connect`, which opens one."""

import asyncio
import builtins
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, suppress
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
from snapctl.client.http.decoding import decode_object
from snapctl.client.http.messages import JSON, Fence, Request
from snapctl.client.http.transport import Transport
from snapctl.client.listing import ListExpiredError, pages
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
    encode_for_apply,
    needs_guard,
    patch_to_json,
    preconditions,
    removed_last_finalizer,
    with_next_generation,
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
from snapctl.model.defaults import default_copier
from snapctl.model.kind import (
    Kind,
    UnreadableError,
    field_of,
    is_metadata_only,
    manifest_of,
    metadata_of,
    type_of,
)
from snapctl.model.patches import difference, merged, with_condition_of
from snapctl.model.resource import ObjectMeta, Resource
from snapctl.telemetry import pass_log
from workqueue import BucketRateLimiter

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

T = TypeVar("T")

DEFAULT_DEADLINE = 25.0
_PAGE_SIZE = 500
_PAGED_ATTEMPTS = 2
_METADATA_ONLY = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"

OnWrite = Callable[[Write | UnansweredWrite], None]


class Client:
    """A client of the API server, for live reads and for writes. `connect` opens one; a reconciler has `ctx.client`.

        async with snapctl.connect() as client:
            settings = await client.get(V1ConfigMap, "settings")
            await client.patch(settings, {"data": {"mode": "fast"}})

    - Objects come back in the form that you asked in: a `Resource`, an official model or a dict.
    - A call that names one object and no namespace uses `namespace`.
    - Each write takes `dry_run=True`: the server checks it and answers as usual, but stores nothing.
    - There is no update, because writing back a decoded object would drop the fields that its type lacks.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._namespace = transport.config.namespace
        self._field_manager = "snapctl"
        self._discovery = Discovery(transport)
        self._on_write: OnWrite | None = None
        self._fence: Fence | None = None
        self._around_write: Callable[[], AbstractContextManager[None]] | None = None
        self._dry_run = False
        self._kept_condition: tuple[str, str] | None = None  # an object's UID, and a type that `set_status` keeps
        # Where a fallback was needed lately, so that the request that fails is not sent before each write.
        self._patch_forbidden: TTLCache[str, bool] = TTLCache(maxsize=1024, ttl=300)  # by collection path
        self._no_status_subresource: TTLCache[str, bool] = TTLCache(maxsize=1024, ttl=300)  # by resource

    @property
    def namespace(self) -> str:
        """The default namespace of calls: the kubeconfig's or, in a reconciler, that of its object."""
        return self._namespace

    async def get(self, kind: type[T] | Kind[T], name: str | Key, namespace: str | None = None) -> T:
        """Read one object, by its name or its `Key`. Raises `NotFoundError`."""
        if isinstance(name, Key):
            if namespace and name.namespace not in ("", namespace):
                raise ValueError(f"the key {name} is not in the namespace {namespace}; pass the key alone")
            namespace, name = name.namespace or namespace, name.name
        of = Kind.of(kind)
        request = self._request("GET", "get", of, namespace or "", name)
        return _unpack(of, decode_object(of, await self._send(request)))

    async def find(self, kind: type[T] | Kind[T], name: str | Key, namespace: str | None = None) -> T | None:
        """Read one object as `get` does, but return None if the server says that it does not exist."""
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
        """Read the objects of one namespace, or of all. If the list expires between two pages, it starts again."""
        of = Kind.of(kind)
        for _ in range(_PAGED_ATTEMPTS):
            with suppress(ListExpiredError):
                return [obj async for obj in self._iterate(of, namespace, labels, fields, _PAGE_SIZE)]
        # One page with everything in it cannot expire.
        return [obj async for obj in self._iterate(of, namespace, labels, fields, None)]

    async def iterate(
        self,
        kind: type[T] | Kind[T],
        namespace: str | None = None,
        *,
        labels: Labels = None,
        fields: str = "",
    ) -> AsyncIterator[T]:
        """Yield the objects that `list` would return, holding only one page in memory.

        A list expires after a few minutes. Starting again would repeat objects, so it then raises an `ApiError`
        with the code 410, which is also an `informers.ExpiredError`.
        """
        async for obj in self._iterate(Kind.of(kind), namespace, labels, fields, _PAGE_SIZE):
            yield obj

    async def discover(
        self, group: str | None = None, *, verbs: Sequence[str] = ()
    ) -> builtins.list[Kind[dict[str, Any]]]:
        """Ask the server which kinds it serves now: in one API group (`""` is the core group), or in all.

        There is a `Kind` for each served version, a group's preferred version first, and its objects are dicts.
        `verbs` keeps only the kinds that support all of those. A group that is not served has no kinds. One
        whose discovery fails raises an error that names it, so ask by group to be independent of the others.
        """
        if isinstance(verbs, str):
            raise TypeError(f"verbs takes a list: write [{verbs!r}]")
        if group and "/" in group:
            raise ValueError(f"{group!r} is no API group; leave out the version")
        return await self._discovery.kinds(group, tuple(verbs))

    async def create(self, obj: T, *, dry_run: bool = False) -> T:
        """Create an object, and return it as stored. Raises `AlreadyExistsError`."""
        if dry_run:
            return await self._dry_running().create(obj)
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

    async def apply(self, obj: T, *, field_manager: str | None = None, force: bool = False, dry_run: bool = False) -> T:
        """Server-side apply an object that has only the fields that you want to own, and return it as stored.

        A field that another manager owns raises `ConflictError`, unless `force` takes it over.
        """
        if dry_run:
            return await self._dry_running().apply(obj, field_manager=field_manager, force=force)
        return cast(T, await self._apply(await self._kind_of(obj), applicable(obj), field_manager, force))

    async def patch(
        self,
        obj: T,
        patch: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        subresource: str = "",
        guard: bool = False,
        dry_run: bool = False,
    ) -> T:
        """Send a merge patch (a mapping, with JSON names) or a JSON patch (a list), and return the new object.

        It raises `ConflictError` if another object has taken the name and, with `guard`, if the object changed
        since it was read. Patches of the status or of finalizers are always guarded.
        """
        if dry_run:
            return await self._dry_running().patch(obj, patch, subresource=subresource, guard=guard)
        kind, metadata, body = await self._kind_of(obj), metadata_of(obj), patch_to_json(patch)
        guard = guard or subresource == "status" or needs_guard(body)
        body = with_preconditions(body, preconditions(kind, metadata, guard))
        request = self._request("PATCH", "patch", kind, metadata.namespace, metadata.name, subresource)
        request.body = msgspec.json.encode(body)
        request.content_type = JSON_PATCH if isinstance(body, list) else MERGE_PATCH
        if subresource == "scale":  # it answers with a Scale, not with the object
            scale = decode_object(kind, await self._send_write(kind, request, metadata))
            self._record(Write(kind, LastKnown(replace(metadata, resource_version=scale.metadata.resource_version))))
            return cast(T, await self.get(kind, metadata.name, metadata.namespace))
        if subresource or isinstance(body, list):
            return cast(T, await self._write(kind, request, metadata, guarded=guard))
        return cast(T, await self._patch_or_update(kind, request, metadata, body, guard))

    async def set_status(self, obj: T, status: Any, *, dry_run: bool = False) -> T:
        """Make the status equal `status`, leaving alone the fields that the object's type does not know.

        It is guarded, and skipped if it would change nothing.
        """
        if dry_run:
            return await self._dry_running().set_status(obj, status)

        def patch_to(wanted: Any) -> dict[str, Any]:
            changes = difference(field_of(obj, "status") or {}, wanted)
            return {"status": changes} if changes else {}

        whole = to_json(status) or {}
        if self._kept_condition and self._kept_condition[0] == metadata_of(obj).uid:
            whole = with_condition_of(field_of(obj, "status") or {}, self._kept_condition[1], whole)
        return await self._patch_status(obj, whole, patch_to)

    async def change_finalizers(
        self, obj: T, *, add: Iterable[str] = (), remove: Iterable[str] = (), dry_run: bool = False
    ) -> T:
        """Add and remove finalizers in one guarded write, skipped if it would change nothing."""
        if isinstance(add, str) or isinstance(remove, str):
            raise TypeError("add and remove take lists of finalizers, not one string")
        before, unwanted = metadata_of(obj).finalizers, set(remove)
        after = [name for name in dict.fromkeys([*before, *add]) if name not in unwanted]
        if set(after) == set(before):
            return _skipped("change the finalizers of", obj)
        return await self.patch(obj, {"metadata": {"finalizers": after}}, dry_run=dry_run)

    async def delete(
        self,
        obj: Any,
        *,
        guard: bool = False,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
        dry_run: bool = False,
    ) -> None:
        """Delete an object that you have read, and never a later one of its name. It is no error if it is gone.

        With `guard` it raises `ConflictError` if the object changed since it was read.
        """
        if dry_run:
            return await self._dry_running().delete(obj, guard=guard, propagation=propagation)
        kind, metadata = await self._kind_of(obj), metadata_of(obj)
        if not metadata.uid:
            raise ValueError(f"{kind} {metadata.name} has no UID; get it first, and delete what you got")
        options: dict[str, Any] = {
            "preconditions": preconditions(kind, metadata, guard),
            "propagationPolicy": propagation,
        }
        if self._dry_run:  # the server ignores the query of a DELETE that has a body
            options["dryRun"] = ["All"]
        request = self._request("DELETE", "delete", kind, metadata.namespace, metadata.name)
        request.body = msgspec.json.encode(options)
        try:
            answer = decode_object(kind, await self._send_write(kind, request, metadata))
        except (NotFoundError, ConflictError) as error:
            if isinstance(error, ConflictError) and (guard or not error._replaced):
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
        """Open a kubernetes-asyncio client on the same credentials. Exec and attach need `websocket=True`."""
        return open_api_client(self._transport.config, self._transport.credentials, websocket=websocket)

    def source(
        self, kind: type[T] | Kind[T], *, namespace: str | None = None, labels: str = "", fields: str = ""
    ) -> Source[T]:
        """Make the `Source` through which an `Informer` lists and watches a kind."""
        of = Kind.of(kind)
        return ApiSource(self._transport, of, (namespace or None) if of.namespaced else None, labels, fields)

    def _copy(self) -> Self:
        copied = object.__new__(type(self))  # each pass makes one, and `copy.copy` takes five times as long
        copied.__dict__.update(self.__dict__)
        return copied

    def _scoped(self, namespace: str, field_manager: str, on_write: OnWrite | None) -> Self:
        """A copy on the same connections with its own defaults, which reports each write to `on_write`."""
        scoped = self._copy()
        scoped._namespace = namespace or self._namespace
        scoped._field_manager = field_manager
        scoped._on_write = on_write
        return scoped

    def _fenced(self, fence: Fence | None) -> Self:
        """A copy on the same connections, whose writes are sent only if `fence` does not raise."""
        fenced = self._copy()
        fenced._fence = fence
        return fenced

    def _also_fenced(self, fence: Fence, around_write: Callable[[], AbstractContextManager[None]] | None) -> Self:
        """A copy whose writes must pass one more fence, and are each sent inside `around_write()`."""
        first = self._fence

        def both() -> None:
            if first is not None:
                first()
            fence()

        fenced = self._fenced(both)
        fenced._around_write = around_write
        return fenced

    def _dry_running(self) -> Self:
        """A copy on the same connections, whose writes are all dry runs and are reported to no one."""
        dry = self._copy()
        dry._dry_run, dry._on_write = True, None
        return dry

    async def _iterate(
        self, kind: Kind[T], namespace: str | None, labels: Labels, fields: str, limit: int | None
    ) -> AsyncIterator[T]:
        async for page in pages(self._transport, kind, namespace, str(Selector(labels)), fields, limit):
            for stored in page.items:
                yield _unpack(kind, stored)

    async def _send(self, request: Request) -> bytes:
        request.fence = self._fence
        if self._dry_run and request.method != "GET":
            request.params = {**(request.params or {}), "dryRun": "All"}
        elif self._around_write is not None and request.method != "GET":
            with self._around_write():
                return await self._transport.send(request)
        return await self._transport.send(request)

    async def _kind_of(self, obj: Any) -> Kind[Any]:
        is_plain = not isinstance(obj, Resource) and isinstance(obj, Mapping)
        return await self._discovery.kind(*type_of(obj)) if is_plain else Kind.of(type(obj))

    def _request(
        self, method: str, verb: str, kind: Kind[Any], namespace: str, name: str, subresource: str = ""
    ) -> Request:
        """A request about one object. `verb` describes it in error messages."""
        namespace = (namespace or self._namespace) if kind.namespaced else ""
        action = f"{verb} {f'the {subresource} of ' if subresource else ''}{kind} {Key(namespace, name)}"
        params = {"fieldManager": self._field_manager} if method in ("PATCH", "PUT") else None
        accept = _METADATA_ONLY if is_metadata_only(kind) and subresource in ("", "status") else JSON
        return Request(method, object_path(kind, namespace, name, subresource), action, params, accept=accept)

    def _target(self, kind: Kind[Any], metadata: ObjectMeta) -> ObjectMeta:
        """The metadata with the namespace that a write really goes to."""
        return replace(metadata, namespace=(metadata.namespace or self._namespace) if kind.namespaced else "")

    async def _send_write(self, kind: Kind[Any], request: Request, metadata: ObjectMeta) -> bytes:
        """Send a write, and report it as unanswered if it fails in a way that leaves its outcome unknown."""
        try:
            return await self._send(request)
        except (ApiError, UnreachableError, asyncio.CancelledError) as error:
            if not isinstance(error, ApiError) or error.code >= 500:
                self._record(UnansweredWrite(kind, self._target(kind, metadata)))
            raise

    async def _write(self, kind: Kind[Any], request: Request, before: ObjectMeta, *, guarded: bool) -> Any:
        """Send a write, report it, and return the object from the answer."""
        stored = decode_object(kind, await self._send_write(kind, request, before))
        self._record(Write(kind, stored, removed_last_finalizer(before, metadata_of(stored)), guarded))
        return _unpack(kind, stored)

    def _record(self, write: Write | UnansweredWrite) -> None:
        if self._on_write is not None:
            self._on_write(write)

    async def _apply(self, kind: Kind[Any], body: dict[str, Any], field_manager: str | None, force: bool) -> Any:
        """Server-side apply a manifest that `applicable` made. Unlike `apply`, it allows preconditions in it."""
        metadata = metadata_of(body)
        request = self._request("PATCH", "apply", kind, metadata.namespace, metadata.name)
        request.params = {"fieldManager": field_manager or self._field_manager, "force": str(force).lower()}
        request.body, request.content_type = encode_for_apply(body), APPLY_PATCH
        return await self._write(kind, request, metadata, guarded=bool(metadata.resource_version))

    async def _patch_or_update(
        self, kind: Kind[Any], request: Request, metadata: ObjectMeta, patch: dict[str, Any], guarded: bool
    ) -> Any:
        """Send a merge patch or, if RBAC allows only updates, merge it into the live JSON and send that.

        The raw JSON is used, and no decoded object, so that no field is lost.
        """
        collection, forbidden = request.path.rpartition("/")[0], None
        if collection not in self._patch_forbidden:
            try:
                return await self._write(kind, request, metadata, guarded=guarded)
            except ForbiddenError as error:
                if error._denied_verb != "patch":
                    raise
                forbidden = error
        read = self._request("GET", "get", kind, metadata.namespace, metadata.name)
        read.accept = JSON  # all of it, even for a metadata-only view
        update = self._request("PUT", "update", kind, metadata.namespace, metadata.name)
        try:
            update.body = msgspec.json.encode(merged(msgspec.json.decode(await self._send(read)), patch))
            patched = await self._write(kind, update, metadata, guarded=guarded)
        except ForbiddenError as error:
            self._patch_forbidden.pop(collection, None)
            raise forbidden or error from None
        if forbidden is not None:  # not renewed by use, so that a later grant of patch is noticed
            self._patch_forbidden[collection] = True
        return patched

    async def _patch_status(self, obj: T, wanted: Any, patch_to: Callable[[Any], Any]) -> T:
        """Write the patch that `patch_to(wanted)` makes to the status subresource, unless the patch is empty.

        If the kind's CRD has no such subresource, the object itself is patched.
        """
        if not (patch := patch_to(wanted)):
            return _skipped("patch the status of", obj)
        kind, metadata = await self._kind_of(obj), metadata_of(obj)

        async def through_the_object() -> T:
            return await self.patch(obj, patch_to(with_next_generation(wanted, metadata.generation)), guard=True)

        # A dry run keeps the resourceVersion, so it could not tell whether the shortcut had worked.
        if kind.resource in self._no_status_subresource and not self._dry_run:
            patched = await through_the_object()
            if metadata_of(patched).resource_version != metadata.resource_version:
                return patched
            self._no_status_subresource.pop(kind.resource, None)  # it was ignored: the CRD may have changed
        try:
            return await self.patch(obj, patch, subresource="status")
        except (NotFoundError, MissingKindError):
            if await self._discovery.has_status(kind):
                raise
        self._no_status_subresource[kind.resource] = True
        return await through_the_object()


def _skipped(write: str, obj: T) -> T:
    """Log that a write would change nothing, and return the object as it is."""
    if pass_log.is_on:
        pass_log.skipped(f"{write} {type_of(obj)[1]} {Key.of(obj)}", "it would change nothing")
    return obj


def _unpack(kind: Kind[T], stored: Stored) -> T:
    """The object to hand to the caller for a decoded answer. Raises `UnreadableError` if it does not fit."""
    try:
        if not isinstance(stored, Unreadable):
            if copy_defaults := default_copier(cast(Any, kind.form)):
                copy_defaults(stored)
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
    """Open a `Client` on `kubeconfig`, else on $KUBECONFIG, the pod's service account or ~/.kube/config.

        async with snapctl.connect(context="staging") as client:
            pods = await client.list(V1Pod, "shop", labels="app=web")

    There is no rate limit unless `qps` is given. A connection that is silent for `deadline` seconds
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
