"""Following a trigger: an async iterator of keys from outside Kubernetes."""

import asyncio
from collections.abc import Callable

from structlog.typing import FilteringBoundLogger

from informers import Key
from snapctl.errors import traceback_of
from snapctl.runtime.controller import Trigger
from snapctl.runtime.loop.router import require_key
from snapctl.runtime.tasks import is_being_cancelled
from workqueue import ExponentialRateLimiter

_TRIGGER_RETRY = 1.0, 60.0


async def follow_trigger(
    trigger: Trigger, wake: Callable[[Key], None], on_error: Callable[[BaseException], None], log: FilteringBoundLogger
) -> None:
    """Wake each key that a trigger yields. One that fails is called again, if it is a function."""
    retries = ExponentialRateLimiter(*_TRIGGER_RETRY)
    while True:
        try:
            async for key in trigger() if callable(trigger) else trigger:
                wake(require_key(key))
                retries.forget(None)
                await asyncio.sleep(0)
            return
        except (Exception, asyncio.CancelledError) as error:
            if is_being_cancelled():
                raise
            log.error("a trigger failed", exception=traceback_of(error))
            on_error(error)
            if not callable(trigger):
                return
        await asyncio.sleep(retries.when(None))
