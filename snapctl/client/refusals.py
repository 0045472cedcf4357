"""Turns the API server's refusals into errors that name the fix."""

import re
from typing import Any

import msgspec

from snapctl.errors import (
    AlreadyExistsError,
    ApiError,
    ConflictError,
    ForbiddenError,
    MissingKindError,
    NotFoundError,
)

_DENIED = re.compile(r'User "(?P<user>.*?)" cannot (?P<verb>\w+) resource "(?P<resource>.*?)"')
_MAX_MESSAGE = 1000


def refusal(action: str, code: int, body: bytes, *, secret: bool = False) -> ApiError:
    """`action` reads like "list volumesnapshots". With `secret`, text that may quote the object is withheld."""
    status = _status(body)
    reason = str(status.get("reason") or "")
    details = status.get("details") or {}
    causes = [cause for cause in details.get("causes") or () if isinstance(cause, dict)]
    message = str(status.get("message") or body.decode(errors="replace").strip() or f"HTTP {code}")
    denied = _DENIED.search(message) if code == 403 else None
    if secret and not denied and code not in (401, 404, 409, 410, 429):
        fields = ", ".join(str(cause.get("field")) for cause in causes if cause.get("field"))
        message = f"{reason or code} ({fields or 'no field named'}); the rest is withheld, as it may quote data"
    message = " ".join(message[:_MAX_MESSAGE].split())

    error = ApiError
    if code == 401:
        message = "the server does not accept these credentials; log in again, or renew the token"
    elif code == 403:
        error = ForbiddenError
        if denied:
            grant = "list and watch" if denied["verb"] in ("list", "watch") else denied["verb"]
            grant += f" on {denied['resource']}" if "/" in denied["resource"] else ""
            message = f'forbidden for {denied["user"]}; grant {grant} (see "snapctl manifests")'
    elif code == 404 and details.get("name"):
        error = NotFoundError
    elif code == 404:
        error = MissingKindError
        message = 'the server does not serve it; install its CRD (see "snapctl crds")'
    elif code == 409:
        error = AlreadyExistsError if reason == "AlreadyExists" else ConflictError
    elif code == 422 and any(cause.get("field") == "metadata.uid" for cause in causes):
        error, message = ConflictError, "it was replaced by another object of the same name"
    return error(f"cannot {action}: {message}", code, reason, [str(cause.get("reason")) for cause in causes])


def _status(body: bytes) -> dict[str, Any]:
    try:
        status = msgspec.json.decode(body)
    except msgspec.DecodeError:
        return {}
    return status if isinstance(status, dict) and status.get("kind") == "Status" else {}
