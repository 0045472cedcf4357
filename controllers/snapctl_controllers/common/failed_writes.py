"""Two ways to report a failed write.

Conflicts and NotFound pass through both unreported, since they only mean that the cache was behind.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from snapctl import ApiError, ConflictError, Context, NotFoundError
from snapctl_controllers.common.errors import Blocked


@contextmanager
def warn_on_api_error(ctx: Context, reason: str) -> Iterator[None]:
    """Record a warning event for an API error within the block, and re-raise it."""
    try:
        yield
    except (ConflictError, NotFoundError):
        raise
    except ApiError as error:
        ctx.warn(reason, str(error))
        raise


@contextmanager
def block_on_api_error(reason: str) -> Iterator[None]:
    """Turn an API error within the block into `Blocked`, so that it shows in `status.error` and is retried."""
    try:
        yield
    except (ConflictError, NotFoundError):
        raise
    except ApiError as error:
        raise Blocked(reason, str(error)) from error
