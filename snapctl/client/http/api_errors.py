"""Turns the API server's refusals into errors that name the fix."""

import re

import msgspec

from snapctl.errors import (
    AlreadyExistsError,
    ApiError,
    ConflictError,
    ForbiddenError,
    MissingKindError,
    NotFoundError,
)
from snapctl.model.text import one_line

_DENIED = re.compile(r'User "(?P<user>.*?)" cannot (?P<verb>\w+) resource "(?P<resource>[^"]*)"')
# The Status of a failed UID precondition differs from that of any other conflict only in its message.
_OTHER_UID = re.compile(r"UID in (the )?precondition")
# A quota's refusal names only the quota and counts, so it can be shown for a Secret too.
_COUNTS = r"[-\w./]+=\d+\w?(,[-\w./]+=\d+\w?)*"
_OVER_QUOTA = re.compile(
    rf'secrets "[-.a-z0-9]+" is forbidden: exceeded quota: [-.a-z0-9]+, '
    rf"requested: {_COUNTS}, used: {_COUNTS}, limited: {_COUNTS}"
)
_MAX_MESSAGE = 1000
_MAX_ACTION = 400


class _Cause(msgspec.Struct):
    """One reason for a refusal, such as an invalid field."""

    reason: str = ""
    field: str = ""


class _Details(msgspec.Struct):
    """The object that a refusal is about, and its causes."""

    name: str = ""
    causes: list[_Cause] | None = None


class _Status(msgspec.Struct):
    """The body of an error from the API server."""

    kind: str = ""
    reason: str = ""
    message: str = ""
    details: _Details | None = None


def api_error(action: str, code: int, body: bytes, *, secret: bool = False) -> ApiError:
    """Make the `ApiError` for an HTTP status and its body. `action` reads like "list volumesnapshots".

    With `secret`, any of the server's text that may quote the object is withheld.
    """
    status = _status(body)
    reason = status.reason
    details = status.details or _Details()
    causes = details.causes or ()
    text = status.message or body[:_MAX_MESSAGE].decode(errors="replace")
    message = text[:_MAX_MESSAGE].strip() or f"HTTP {code}"
    denied = _DENIED.search(message) if code == 403 else None
    if secret and not (denied or _OVER_QUOTA.fullmatch(message)) and code not in (401, 404, 409, 410, 429):
        fields = ", ".join(cause.field for cause in causes if cause.field)
        message = f"{reason or code} ({fields or 'no field named'}); the rest is withheld, as it may quote data"

    error = ApiError
    if code == 401:
        message = "the server does not accept these credentials; log in again, or renew the token"
    elif code == 403:
        error = ForbiddenError
        if denied:
            grant = "list and watch" if denied["verb"] in ("list", "watch") else denied["verb"]
            grant += f" on {denied['resource']}" if "/" in denied["resource"] else ""
            message = f'forbidden for {denied["user"]}; grant {grant} (see "snapctl manifests")'
    elif code == 404 and details.name:
        error = NotFoundError
    elif code == 404:
        error = MissingKindError
        message = 'the server does not serve it; install its CRD (see "snapctl crds")'
    elif code == 409:
        error = AlreadyExistsError if reason == "AlreadyExists" else ConflictError
    elif code == 422 and any(cause.field == "metadata.uid" for cause in causes):
        error, message = ConflictError, "it was replaced by another object of the same name"
    elif 300 <= code < 400:
        message = f"the answer is a redirect (HTTP {code}); check the server address in the kubeconfig"
    line = f"cannot {one_line(action[:_MAX_ACTION])}: {one_line(message[:_MAX_MESSAGE])}"
    refusal = error(line, code, reason, [cause.reason for cause in causes])
    refusal._denied_verb = denied["verb"] if denied else ""
    refusal._replaced = error is ConflictError and (code == 422 or bool(_OTHER_UID.search(text)))
    return refusal


def _status(body: bytes) -> _Status:
    """The Status in an error's body, or an empty one if the body is something else, such as a proxy's page."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return _Status()
    return status if status.kind == "Status" else _Status()
