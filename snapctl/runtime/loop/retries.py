"""What follows from a failed pass: its log line, its metrics and its retry."""

from cachetools import LRUCache

from informers import Key, UnreadableError
from snapctl.errors import (
    ConflictError,
    LeadershipLostError,
    NotFoundError,
    PermanentError,
    SnapctlError,
    traceback_of,
    without_inputs,
)
from snapctl.runtime.context import Context
from snapctl.runtime.loop.hot_loops import cause_of
from snapctl.runtime.loop.router import Cause
from snapctl.runtime.metrics import Metrics
from workqueue import ExponentialRateLimiter, WorkQueue

# A conflict usually means that the cache is a moment behind. One that persists is an error like any other.
QUIET_CONFLICTS = 8


class PassTimeoutError(SnapctlError):
    """A pass was cancelled at the controller's `timeout`. Its cause shows where the pass was waiting."""


class Retries:
    """Decides when a key whose pass failed is tried again, and reports the failure."""

    def __init__(self, queue: WorkQueue[Key], metrics: Metrics) -> None:
        self.last_errors = LRUCache[Key, str](maxsize=1024)
        self.pending: set[Key] = set()
        """The keys whose failed pass is to be retried."""
        self._queue = queue
        self._conflicts = ExponentialRateLimiter(0.02, 1)
        self._failed_writes: dict[Key, set[Cause]] = {}
        self._errors, self._terminal = metrics.errors.labels(queue.name), metrics.terminal.labels(queue.name)
        self._panics, self._timeouts = metrics.panics.labels(queue.name), metrics.timeouts.labels(queue.name)

    def is_own_write(self, key: Key, cause: Cause) -> bool:
        """Whether a wake-up comes from a write of the key's failed pass. That must not cut its backoff short."""
        return bool(self._failed_writes) and cause in self._failed_writes.get(key, ())

    def forget(self, key: Key) -> None:
        """Reset the backoff of a key."""
        self._queue.forget(key)
        self._conflicts.forget(key)
        self._failed_writes.pop(key, None)
        self.last_errors.pop(key, None)
        self.pending.discard(key)

    def is_quiet(self, key: Key, error: BaseException) -> bool:
        """Whether an error is no fault of the reconciler: a lost Lease, or a sign that the cache was behind."""
        if isinstance(error, ConflictError | NotFoundError):
            return self._conflicts.num_requeues(key) < QUIET_CONFLICTS
        return isinstance(error, LeadershipLostError)

    def after_failure(self, key: Key, ctx: Context, error: BaseException) -> str:
        """Log the error and queue the retry that it calls for. Returns the `result` label for the metrics."""
        self.last_errors[key] = str(error) if isinstance(error, SnapctlError) else without_inputs(repr(error))
        if isinstance(error, LeadershipLostError):
            return "requeue"
        self.pending.add(key)
        if self.is_quiet(key, error):
            ctx.log.debug("the cache was behind; retrying", error=str(error))
            self._queue.add_after(key, self._conflicts.when(key))
            return "requeue"

        self._errors.inc()
        self._failed_writes[key] = {
            cause_of(write)
            for write in ctx._writes
            # With no retry to come, a change that may be someone else's must not be ignored.
            if write.guarded or write.gone or not isinstance(error, PermanentError)
        }
        if isinstance(error, PermanentError):
            self._terminal.inc()
            self._queue.forget(key)
            self.pending.discard(key)
            ctx.log.error(f"{error}; waiting for a change", **_cause(error))
            return "error"
        self._queue.add_rate_limited(key)
        failures = self._queue.num_requeues(key)
        if isinstance(error, PassTimeoutError):
            self._timeouts.inc()
        if isinstance(error, SnapctlError | UnreadableError):
            ctx.log.error(str(error), failures=failures, **_cause(error))
        else:
            self._panics.inc()
            ctx.log.error("the pass raised", failures=failures, exception=traceback_of(error))
        return "error"


def _cause(error: BaseException) -> dict[str, str]:
    """The log fields for the `e` of `raise ... from e`: one line if it is an expected failure, else its traceback."""
    if isinstance(cause := error.__cause__, SnapctlError):
        return {"cause": str(cause)}
    return {} if cause is None else {"exception": traceback_of(cause)}
