"""Background tasks that have an owner, so that none outlives it and none fails silently."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from contextvars import Context
from typing import Any, cast

from snapctl.errors import SnapctlError

OnFailure = Callable[[BaseException], None]


class Tasks:
    """A set of background tasks. If one raises, `on_failure` hears of it."""

    def __init__(self, on_failure: OnFailure) -> None:
        self._on_failure = on_failure
        self._running: set[asyncio.Task[None]] = set()
        self._cancelled: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None], name: str, context: Context | None = None) -> asyncio.Task[None]:
        task = asyncio.create_task(work, name=name, context=context)
        self._running.add(task)
        task.add_done_callback(self._on_done)
        return task

    def cancel(self, tasks: Iterable[asyncio.Task[None]] | None = None) -> None:
        """Cancel some of the tasks, or all. None is cancelled twice, which would interrupt its clean-up."""
        for task in (self._running if tasks is None else self._running.intersection(tasks)) - self._cancelled:
            self._cancelled.add(task)
            task.cancel()

    async def wait(self, timeout: float | None = None) -> None:
        """Wait until the tasks have ended, or for `timeout` seconds."""
        if self._running:
            await asyncio.wait(self._running, timeout=timeout)

    async def stop(self) -> None:
        """Cancel the tasks and wait for their end."""
        self.cancel()
        await self.wait()

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        self._cancelled.discard(task)
        if not task.cancelled():
            if (error := task.exception()) is not None:
                self._on_failure(error)
        elif not task.cancelling():
            self._on_failure(SnapctlError(f"the task {task.get_name()!r} ended with a stray CancelledError"))


def is_being_cancelled() -> bool:
    """Whether the current task was told to stop, as opposed to having awaited something that was cancelled."""
    return bool(cast(asyncio.Task[None], asyncio.current_task()).cancelling())
