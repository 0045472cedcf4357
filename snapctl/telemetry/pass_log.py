"""The debug lines that say what a pass does."""

import structlog

PASS_ID = "pass_id"

is_on = False
"""Set by `configure_logging`. A log level would not do: structlog prints debug lines unless it is told otherwise."""

_log = structlog.get_logger()


def note(event: str, **fields: object) -> None:
    """Log a debug line, if they are on and this task belongs to a pass."""
    if is_on and PASS_ID in structlog.contextvars.get_contextvars():
        _log.debug(event, **fields)


def skipped(write: str, why: str) -> None:
    """Log a write that was not sent."""
    note("skipped", action=write, why=why)
