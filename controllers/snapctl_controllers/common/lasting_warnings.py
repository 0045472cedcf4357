"""Warning events about a state that lasts, recorded once rather than at every pass."""

from cachetools import LRUCache

from snapctl import Context, Resource


class LastingWarnings:
    """Records each warning event once for each object, reason and message."""

    def __init__(self) -> None:
        self._recorded: LRUCache[tuple[str, str, str], bool] = LRUCache(maxsize=16384)

    def warn(self, ctx: Context, on: Resource, reason: str, message: str) -> None:
        if not self._recorded.get((on.metadata.uid, reason, message)):
            self._recorded[on.metadata.uid, reason, message] = True
            ctx.warn(reason, message, on=on)
