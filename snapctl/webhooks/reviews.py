"""Answering an AdmissionReview: calling the handler, and turning what it does into a verdict and a patch."""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from traceback import format_tb
from typing import Any

import msgspec
import structlog

from informers import Key
from snapctl.client.client import Client
from snapctl.errors import DeniedError, SnapctlError, traceback_of
from snapctl.model.codec import from_json, to_json
from snapctl.model.kind import Kind
from snapctl.model.text import one_line
from snapctl.webhooks.admission import Mutate, Operation, Review, UserInfo, Webhook
from snapctl.webhooks.merging import carry_over, json_patch

Manifest = dict[str, Any]

# The share of its timeout after which a handler is given up, so that our refusal arrives before the server's own.
_SHARE_OF_TIMEOUT = 0.8
_CHANGED_BY_DELETION = ("finalizers", "ownerReferences", "managedFields")

_log = structlog.get_logger()


class NotIdempotentError(SnapctlError):
    """A mutator changed its own result. Only tests check that."""


class _Request(msgspec.Struct, rename="camel"):
    """The part of an AdmissionReview that we read."""

    uid: str
    operation: Operation
    name: str = ""
    namespace: str = ""
    user_info: UserInfo = UserInfo()
    dry_run: bool | None = False
    object: Manifest | None = None
    old_object: Manifest | None = None

    def __post_init__(self) -> None:
        if (self.old_object if self.operation == "DELETE" else self.object) is None:
            raise ValueError("it has no object")


class _AdmissionReview(msgspec.Struct):
    """The body of a request from the API server."""

    request: _Request


_decode = msgspec.json.Decoder(_AdmissionReview).decode


class Reviewer:
    """Answers the reviews of one `Validate` or `Mutate`."""

    def __init__(self, webhook: Webhook, client: Client) -> None:
        self.on_fault: Callable[[str, Key, BaseException], None] | None = None
        """Set by tests. It hears of each failure of the handler, and turns on the check of idempotence."""
        self._webhook, self._kind, self._client = webhook, Kind.of(webhook.kind), client
        self._late: set[asyncio.Task[Manifest]] = set()

    async def answer(self, body: bytes) -> Manifest:
        """The review to send back. Raises `msgspec.DecodeError` if the body is no AdmissionReview."""
        request = _decode(body).request
        response = {"allowed": True} if _needs_no_review(request, self._webhook) else await self._review(request)
        return {
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "response": {"uid": request.uid, **response},
        }

    async def _review(self, request: _Request) -> Manifest:
        raw = request.object or request.old_object or {}
        try:
            obj = from_json(self._kind, raw)
        except ValueError as error:
            return self._failed(f"cannot read this {self._kind}: {error}", 400)
        review = self._new_review(request)
        seconds = self._webhook.timeout * _SHARE_OF_TIMEOUT
        # In a task, so that a handler which ignores its cancellation does not hold up the answer.
        task = asyncio.create_task(self._call(obj, raw, review, request))
        try:
            await asyncio.wait([task], timeout=seconds)
        finally:
            if is_late := task.cancel():
                self._late.add(task)
                task.add_done_callback(self._forget)
        if is_late or task.cancelled():
            problem = SnapctlError(f"took over {seconds:g} s" if is_late else "was cancelled")
            response = self._crashed(problem, str(problem), request)
        elif isinstance(failure := task.exception(), DeniedError):
            response = _refusal(one_line(str(failure)) or "no reason was given", 403)
        elif failure is not None:
            told = str(failure) if isinstance(failure, NotIdempotentError) else f"raised {type(failure).__name__}"
            response = self._crashed(failure, told, request)
        else:
            response = task.result()
        warnings = [*review._warnings, *response.get("warnings", ())]
        return {**response, "warnings": warnings} if warnings else response

    def _new_review(self, request: _Request) -> Review[Any]:
        old = None
        with suppress(ValueError):  # or an unreadable object could never be corrected
            old = request.old_object and from_json(self._kind, request.old_object)
        client = self._client._scoped(request.namespace, self._webhook.name, None)
        client = client._dry_running() if request.dry_run else client
        return Review(request.operation, old, request.user_info, bool(request.dry_run), client)

    async def _call(self, obj: Any, raw: Manifest, review: Review[Any], request: _Request) -> Manifest:
        if not isinstance(self._webhook, Mutate):
            await self._webhook.handler(obj, review)
            return {"allowed": True}
        mutated = await self._mutated(obj, raw, review)
        if not (patch := list(json_patch(raw, mutated))):
            return {"allowed": True}
        if self.on_fault is not None:
            again = await self._mutated(from_json(self._kind, mutated), mutated, self._new_review(request))
            if paths := [step["path"] for step in json_patch(mutated, again)]:
                raise NotIdempotentError(f"is not idempotent: called on its own result, it changes {paths[0]} again")
        encoded = base64.b64encode(msgspec.json.encode(patch)).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}

    async def _mutated(self, obj: Any, raw: Manifest, review: Review[Any]) -> Any:
        before = to_json(obj)  # first, since a dict or an official model may be changed in place
        result = await self._webhook.handler(obj, review)
        if not isinstance(result, self._kind.form):
            raise TypeError(f"a mutator must return the {self._kind.form.__name__}, changed or not")
        return carry_over(raw, before, to_json(result))

    def _crashed(self, error: BaseException, told: str, request: _Request) -> Manifest:
        """Log a handler's failure. The user is not told its message, which could hold anything the handler read."""
        key, is_secret = Key(request.namespace, request.name), self._kind.resource == "secrets"
        details = "".join(format_tb(error.__traceback__)) if is_secret else traceback_of(error)
        _log.error(f"the handler {told}", webhook=self._webhook.name, key=str(key), exception=details)
        if self.on_fault is not None:
            self.on_fault(self._webhook.name, key, error)
        return self._failed(f"{told} on {self._kind} {key}; see the log of its controller", 500)

    def _failed(self, problem: str, code: int) -> Manifest:
        message = one_line(f"the webhook {self._webhook.name} {problem}")
        is_ignored = self._webhook.failure_policy == "Ignore"
        return {"allowed": True, "warnings": [message]} if is_ignored else _refusal(message, code)

    def _forget(self, task: asyncio.Task[Manifest]) -> None:
        self._late.discard(task)
        if not task.cancelled():
            task.exception()


def _refusal(message: str, code: int) -> Manifest:
    return {"allowed": False, "status": {"code": code, "message": message}}


def _needs_no_review(request: _Request, webhook: Webhook) -> bool:
    """Whether an update only lets a deleted object go or, for a validator, changes nothing.

    A handler that refused those would make an invalid object impossible to delete or to migrate.
    """
    new, old = request.object, request.old_object
    if request.operation != "UPDATE" or new is None or old is None:
        return False
    is_deleted = isinstance(old.get("metadata"), dict) and "deletionTimestamp" in old["metadata"]
    if not is_deleted and isinstance(webhook, Mutate):
        return False
    ignored = _CHANGED_BY_DELETION if is_deleted else ("managedFields",)
    return _without(new, ignored) == _without(old, ignored)


def _without(obj: Manifest, ignored: tuple[str, ...]) -> Manifest:
    metadata = obj.get("metadata")
    return {**obj, "metadata": {**metadata, **dict.fromkeys(ignored)}} if isinstance(metadata, dict) else obj
