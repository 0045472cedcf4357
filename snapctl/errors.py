"""The exceptions that snapctl raises. Each message says what happened, to which object, and what to do."""

import re
from collections.abc import Sequence
from traceback import format_exception

_INPUT = re.compile(r"input_value=.*(?=, input_type=)")


class SnapctlError(Exception):
    """The base of snapctl's errors: an expected failure, which is reported as one line without a traceback."""


class ConfigError(SnapctlError):
    """A kubeconfig, credential, flag or declaration cannot be used as it is."""


class PermanentError(SnapctlError):
    """A failure that a retry cannot mend. Raise it from a reconciler, and the object waits for its next change."""


class DeniedError(SnapctlError):
    """Raise it from a webhook's handler to refuse a write. The user is shown its message."""


class OwnershipError(SnapctlError):
    """`ctx.apply` found that an object of the child's name exists and belongs to another owner."""


class LeadershipLostError(SnapctlError):
    """The leader did not renew its Lease in time, so another replica may have taken over."""


class UnreachableError(SnapctlError):
    """No answer came from the API server. A write may have happened all the same."""


class ApiError(SnapctlError):
    """The API server refused a request. `code`, `reason` and `causes` are those of its Status."""

    # What `api_error` read from the server's message, so that no other code has to read text.
    _denied_verb = ""  # the verb that RBAC does not grant; empty if something else refused
    _replaced = False  # whether the request named a UID, and the object of that name has another

    def __init__(self, message: str, code: int, reason: str = "", causes: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.causes = tuple(causes)


class ForbiddenError(ApiError):
    """RBAC or an admission rule forbade the request."""


class NotFoundError(ApiError):
    """The object does not exist."""


class MissingKindError(ApiError):
    """The server does not serve the kind, as when its CRD is missing. That does not prove an object gone."""


class ConflictError(ApiError):
    """The object changed, or was replaced, since it was read."""


class AlreadyExistsError(ConflictError):
    """The object cannot be created, because one of that name exists."""


def traceback_of(error: BaseException) -> str:
    """An exception's traceback as text to log. structlog's default renderer would print local variables."""
    return without_inputs("".join(format_exception(error)))


def without_inputs(text: str) -> str:
    """The text without the values that pydantic's errors quote, which may be a Secret's."""
    return _INPUT.sub("input_value=(hidden)", text)
