"""`report_errors=`: showing the outcome of each pass on its object, as a condition and an event."""

from contextlib import suppress

from informers import Key
from snapctl.errors import ConflictError, NotFoundError, PermanentError, SnapctlError, without_inputs
from snapctl.model.kind import metadata_of
from snapctl.model.text import one_line
from snapctl.runtime.context import FAILED, FAILED_PERMANENTLY, SUCCEEDED, Context

_MAX_MESSAGE = 1000
_ATTEMPTS = 3


async def report_outcome(type: str, failure: BaseException | None, ctx: Context) -> None:
    """Set the condition `type` to say how the pass ended. After a good pass, the reconciler's own choice stands."""
    if failure is None:
        if type in ctx._condition_types:
            return
        status, reason, message = True, SUCCEEDED, ""
    else:
        reason = FAILED_PERMANENTLY if isinstance(failure, PermanentError) else FAILED
        status, message = False, describe(failure)
        ctx.warn(reason, message, lasting=True)
    with suppress(NotFoundError):
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                await ctx.set_conditions(ctx.condition(type, status, reason, message))
                return
            except ConflictError:  # the change may be one that wakes no pass
                if not attempts_left:
                    raise
            live = await ctx.client.get(ctx._kind, Key.of(ctx._latest))
            if metadata_of(live).uid != ctx._metadata.uid:
                return
            ctx._versions.append(live)


def describe(failure: BaseException) -> str:
    """An error as one short line. One that is not ours gets its type in front, since a KeyError alone says little."""
    if isinstance(failure, BaseExceptionGroup):
        text = "; ".join(dict.fromkeys(map(describe, failure.exceptions)))
    else:
        name = "" if isinstance(failure, SnapctlError) and str(failure) else type(failure).__name__
        text = ": ".join(filter(None, [name, without_inputs(str(failure))]))
    return one_line(text[: 2 * _MAX_MESSAGE])[:_MAX_MESSAGE]
