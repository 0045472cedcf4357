"""Events about a state that lasts: said once, not at every pass."""

from cachetools import LRUCache

from snapctl import Context, Resource


class Notices:
    def __init__(self) -> None:
        self._said: LRUCache[tuple[str, str, str], bool] = LRUCache(maxsize=16384)

    def warn(self, ctx: Context, on: Resource, reason: str, message: str) -> None:
        if not self._said.get((on.metadata.uid, reason, message)):
            self._said[on.metadata.uid, reason, message] = True
            ctx.warn(reason, message, on=on)
