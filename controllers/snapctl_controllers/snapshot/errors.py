"""Why a snapshot cannot go on, and how failed writes become events."""

from collections.abc import Iterator
from contextlib import contextmanager

from snapctl import ApiError, ConflictError, Context, NotFoundError
from snapctl_controllers.common.errors import Blocked

CREATION_FAILED = "SnapshotContentCreationFailed"
CLASS_MISSING = "GetSnapshotClassFailed"
NO_DEFAULT_CLASS = "SetDefaultSnapshotClassFailed"


@contextmanager
def warn_on_api_error(ctx: Context, reason: str) -> Iterator[None]:
    try:
        yield
    except (ConflictError, NotFoundError):
        raise
    except ApiError as error:
        ctx.warn(reason, str(error))
        raise


@contextmanager
def block_on_api_error(reason: str) -> Iterator[None]:
    try:
        yield
    except (ConflictError, NotFoundError):
        raise
    except ApiError as error:
        raise Blocked(reason, str(error)) from error
