"""The one exception tree. Each message says what happened, to which object, and what to do."""

from collections.abc import Sequence


class SnapctlError(Exception):
    """An expected failure. It is reported as one line, without a traceback."""


class ConfigError(SnapctlError):
    """A kubeconfig, credential, flag or declaration cannot be used as it is."""


class PermanentError(SnapctlError):
    """Raise it from a reconciler when a retry cannot help: the object waits for its next change."""


class OwnershipError(SnapctlError):
    """`ctx.apply` met an object of that name which belongs to someone else."""


class LeadershipLostError(SnapctlError):
    """The Lease was not renewed in time, so another replica may be working."""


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
    """RBAC or an admission rule said no."""


class NotFoundError(ApiError):
    """The object does not exist."""


class MissingKindError(ApiError):
    """The server does not serve the kind at all, which says nothing about any one object."""


class ConflictError(ApiError):
    """The object changed, or was replaced, since it was read."""


class AlreadyExistsError(ConflictError):
    """An object of that name exists."""
