"""The work of one pass: calling the reconciler or the cleanup within the timeout, and reporting the outcome."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from informers import Key
from snapctl.errors import PermanentError
from snapctl.model.resource import ObjectMeta
from snapctl.runtime.context import Context
from snapctl.runtime.controller import Controller
from snapctl.runtime.loop.error_reports import report_outcome
from snapctl.runtime.loop.retries import PassTimeoutError, Retries
from snapctl.runtime.loop.router import EventRouter
from snapctl.runtime.tasks import is_being_cancelled

_REPORT_RETRY = 30.0


class Dispatcher:
    """Runs the code of a controller for one object."""

    def __init__(self, controller: Controller[Any], router: EventRouter, retries: Retries) -> None:
        self._controller = controller
        self._router = router
        self._retries = retries

    async def run(self, key: Key, obj: Any, ctx: Context) -> BaseException | None:
        """Run one pass, and return its error, if it has one."""
        failure = await self._attempt(lambda: self._dispatch(obj, ctx._metadata, ctx), ctx)
        if self._controller.report_errors and not is_being_cancelled() and ctx._cancelled_at is None:
            failure = await self._report(self._controller.report_errors, key, ctx, failure)
        return failure

    async def _report(self, type: str, key: Key, ctx: Context, failure: BaseException | None) -> BaseException | None:
        """Show a pass's outcome on its object. Returns the pass's error or, if it had none, that of the report."""
        is_ours = ctx._metadata.deletion_timestamp is None and self._router.selects(ctx._metadata)
        if self._retries.is_quiet(key, failure) if failure else not is_ours:
            return failure
        error = await self._attempt(lambda: report_outcome(type, failure, ctx), ctx)
        if error and failure:
            ctx.log.warning(f"cannot report the error in the condition {type}: {error}")
            if isinstance(failure, PermanentError) and not is_being_cancelled():  # which no retry follows
                ctx.requeue_after(_REPORT_RETRY)
        return failure or error

    async def _attempt(self, work: Callable[[], Awaitable[None]], ctx: Context) -> BaseException | None:
        """Do some work of a pass, and return its error, if it has one."""
        try:
            # In a task of its own, a stray cancellation fails the pass and spares the worker.
            ctx._task = task = asyncio.create_task(self._within_timeout(work, ctx))
            return await task
        except asyncio.CancelledError as cancelled:
            return cancelled
        finally:
            ctx._task = None

    async def _within_timeout(self, work: Callable[[], Awaitable[None]], ctx: Context) -> BaseException | None:
        deadline = asyncio.timeout(self._controller.timeout)
        try:
            async with deadline:
                ctx._services.fence()
                await work()
        except Exception as error:
            if not deadline.expired():
                return unwrapped(error)
            late = PassTimeoutError(f"the pass took over {self._controller.timeout:g} s; raise timeout= if it must")
            late.__cause__ = error
            return late
        return None

    async def _dispatch(self, obj: Any, metadata: ObjectMeta, ctx: Context) -> None:
        """Call the reconciler or, for a deleted object, the finalizer's cleanup."""
        finalizer = self._controller.finalizer
        if finalizer is None:
            await self._controller.reconcile(obj, ctx)
        elif metadata.deletion_timestamp is not None:
            if finalizer.name in metadata.finalizers:
                await finalizer.cleanup(obj, ctx)
                if ctx._requeue_at is None:
                    await ctx.change_finalizers(remove=[finalizer.name])
        elif self._router.selects(metadata):
            if finalizer.name not in metadata.finalizers:
                await ctx.change_finalizers(add=[finalizer.name])
            await self._controller.reconcile(ctx._latest, ctx)


def unwrapped(error: Exception) -> Exception:
    """The only error of an exception group. A task group wraps even one, which would hide its type."""
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
