"""The two operators that `benchmarks.shards` runs. Each prints a line now and then, with the monotonic time."""

import time

from benchmarks.small_operator import Content
from snapctl import Context, Controller

LABELS = {"bench": "shards"}
PASSES_A_LINE = 50

_passes = 0
_last_seen: dict[str, float] = {}


async def _compute(_: Content, ctx: Context) -> None:
    """A fixed amount of work, of about 3 ms."""
    global _passes
    sum(number * number for number in range(50_000))
    if (_passes := _passes + 1) % PASSES_A_LINE == 0:
        print(time.monotonic(), flush=True)
    ctx.requeue_after(0.01)


async def _show_namespace(_: Content, ctx: Context) -> None:
    if (now := time.monotonic()) > _last_seen.get(ctx.namespace, 0) + 1:
        _last_seen[ctx.namespace] = now
        print(now, ctx.namespace, flush=True)


computing = Controller(Content, _compute, labels=LABELS, sharded="namespace")
showing = Controller(Content, _show_namespace, labels=LABELS, sharded="namespace")
