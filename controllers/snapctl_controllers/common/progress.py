"""The stages, results and time limits that backups and restores share."""

import asyncio
from collections.abc import Awaitable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from snapctl import AlreadyExistsError, ConflictError, Context, LeadershipLostError, SnapctlError, printable
from snapctl_controllers.api.backups import BackupStatus, ResourceEntry, RestoreStatus
from snapctl_controllers.common.errors import FatalError

PRE_RULE, VOLUMES, POST_RULE_STAGE = "PreExecRule", "Volumes", "PostExecRule"
APPLICATIONS, VOLUME_DATA, FINAL = "Applications", "VolumeData", "Final"
PENDING, IN_PROGRESS = "Pending", "InProgress"
SUCCESSFUL, PARTIAL, FAILED, RETAINED = "Successful", "PartialSuccess", "Failed", "Retained"

STAGE_TIMEOUT = timedelta(minutes=30)
ATTEMPT_SECONDS = 3600
MAX_ENTRY_BYTES = 2**20
_CLOCK_SKEW = timedelta(minutes=1)

Status = TypeVar("Status", BackupStatus, RestoreStatus)


def is_usable(status: BackupStatus | None) -> bool:
    """Whether the backup finished with at least partial success, so that it can be restored."""
    return status is not None and status.stage == FINAL and status.status in (SUCCESSFUL, PARTIAL)


def enter_stage(status: Status, stage: str, ctx: Context) -> Status:
    """The status at the start of a stage. Its time limit counts from `lastUpdateTimestamp`."""
    now = ctx.now().replace(microsecond=0)
    return replace(status, stage=stage, status=IN_PROGRESS if stage else PENDING, reason="", last_update_timestamp=now)


def extended(status: Status, ctx: Context) -> Status:
    """The status, with its stage beginning about now. Movers have time-outs of their own, so none runs out for them."""
    now, began = ctx.now().replace(microsecond=0), status.last_update_timestamp
    return status if began and now - began < _CLOCK_SKEW else replace(status, last_update_timestamp=now)


def redated(status: Status, ctx: Context) -> Status:
    """The status, with its stage beginning now if a clock that was ahead dated it in the future.

    Otherwise the stage would not time out until that date.
    """
    now, began = ctx.now().replace(microsecond=0), status.last_update_timestamp
    return replace(status, last_update_timestamp=now) if began and began > now + _CLOCK_SKEW else status


def final_status(status: Status, outcome: str, reason: str, ctx: Context) -> Status:
    """The status of a backup or restore that ends now, with this outcome and reason."""
    status = enter_stage(status, FINAL, ctx)
    return replace(status, status=outcome, reason=reason, finish_timestamp=status.last_update_timestamp)


def record_event(status: Status, ctx: Context) -> None:
    """Record a final status as an event: a Normal one for success, else a Warning."""
    (ctx.event if status.status == SUCCESSFUL else ctx.warn)(status.status, status.reason)


def has_timed_out(since: datetime | None, ctx: Context) -> bool:
    """Whether a stage that began at `since` has timed out."""
    return _seconds_left(since, ctx) <= 0


def requeue_at_timeout(since: datetime | None, ctx: Context) -> None:
    """Ask for another pass at the moment when a stage that began at `since` times out."""
    ctx.requeue_after(max(_seconds_left(since, ctx), 0))


def _seconds_left(since: datetime | None, ctx: Context) -> float:
    return since.timestamp() + STAGE_TIMEOUT.total_seconds() - ctx.now().timestamp() if since else 0


async def try_work(work: Awaitable[None]) -> Exception | None:
    """Await `work` with a time limit, and return its exception, or None if it succeeded.

    A conflict or a lost Lease is raised instead, since neither is a fault of the backup or restore.
    """
    try:
        async with asyncio.timeout(ATTEMPT_SECONDS):
            await work
    except AlreadyExistsError as error:  # unlike other conflicts, it can last
        return error
    except (ConflictError, LeadershipLostError):
        raise
    except TimeoutError:
        return FatalError(f"one stage took over {ATTEMPT_SECONDS // 60} minutes; choose fewer objects")
    except Exception as error:
        return error
    return None


def describe_error(error: Exception) -> str:
    """The text to put in a status or an event for an exception.

    An unexpected exception may quote a Secret, so only its type is shown. A bucket may hold any text, so all is
    escaped.
    """
    text = str(error).strip() if isinstance(error, SnapctlError) else ""
    text = text or f"{type(error).__name__}; see the controller's log"
    return printable(" ".join(text[:1000].split()))[:1000]


class ResourceList:
    """Collects the entries for `status.resources`. It counts all, and keeps only as many as fit into one object."""

    def __init__(self, max_bytes: int = MAX_ENTRY_BYTES) -> None:
        self._max_bytes = max_bytes
        self.count = 0
        self._kept: list[ResourceEntry] = []
        self._bytes = 0

    def add(self, entry: ResourceEntry) -> None:
        self.count += 1
        self._bytes += len(msgspec.json.encode(entry))
        if not self.overflowed:
            self._kept.append(entry)

    @property
    def overflowed(self) -> bool:
        return self._bytes > self._max_bytes

    @property
    def kept(self) -> Sequence[ResourceEntry]:
        return self._kept
