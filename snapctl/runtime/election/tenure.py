"""One replica's hold on one shard."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from snapctl.errors import ApiError, LeadershipLostError, UnreachableError
from snapctl.runtime.election.expiry import elapsed
from snapctl.runtime.election.lease import Elector


class Stage(Enum):
    """A tenure goes through these in order, and may skip some."""

    LISTING = auto()
    """The Lease is won, and the caches are being made current."""
    SERVING = auto()
    DRAINING = auto()
    """No pass starts, and those under way may still write."""
    CLOSED = auto()


class Tenure:
    """The time from winning a shard's Lease until giving it up. It cannot be resumed, so an old pass stays fenced."""

    def __init__(self, shard: int, elector: Elector) -> None:
        self.shard = shard
        self.elector = elector
        self.stage = Stage.LISTING
        self._writes_under_way = 0
        self._unanswered_at = -math.inf

    @property
    def is_serving(self) -> bool:
        """Whether a pass may start."""
        return self.stage is Stage.SERVING and self.elector.is_leader

    @property
    def is_ending(self) -> bool:
        return self.stage in (Stage.DRAINING, Stage.CLOSED)

    def fence(self) -> None:
        """Raise `LeadershipLostError` unless a write may leave."""
        if self.stage is Stage.CLOSED or not self.elector.is_leader:
            raise LeadershipLostError(f"Lease {self.elector.key} is no longer held, so another replica does this work")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Count the block as a write, whose outcome is unknown unless the server answers it."""
        self._writes_under_way += 1
        try:
            yield
        except (ApiError, UnreachableError, asyncio.CancelledError) as error:
            if not isinstance(error, ApiError) or error.code >= 500:
                self._unanswered_at = elapsed()
            raise
        finally:
            self._writes_under_way -= 1

    def may_still_write(self, patience: float) -> bool:
        """Whether a write is on its way, or got no answer within the last `patience` seconds."""
        return self._writes_under_way > 0 or elapsed() - self._unanswered_at < patience
