"""Setting up structlog, for a console or for a log collector."""

import logging
import sys
import textwrap
from typing import Literal

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from snapctl.model.text import printable
from snapctl.telemetry import pass_log

# Go's components take -v=5 for "detailed", and upstream's Deployment passes it.
_DEBUG_FROM = 6


def configure_logging(format: Literal["text", "json"] = "text", verbosity: int = 0) -> None:
    """Send structlog's and the standard library's logs to stderr. Verbosity 6 and up adds debug lines."""
    pass_log.is_on = is_verbose = verbosity >= _DEBUG_FROM
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,  # plain text: no local variables, so no secrets
    ]
    render: list[Processor] = [structlog.processors.JSONRenderer()]
    if format != "json":
        console = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), pad_event_to=0, exception_formatter=structlog.dev.plain_traceback
        )
        render = [_escape_control_characters, console]
    structlog.configure(
        processors=[*shared, *render],
        wrapper_class=structlog.make_filtering_bound_logger("debug" if is_verbose else "info"),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
        )
    )
    # Never DEBUG, at which some libraries log whole answers, Secrets included.
    logging.basicConfig(handlers=[handler], level=logging.INFO if is_verbose else logging.WARNING, force=True)


def _escape_control_characters(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """A structlog processor that makes each text of an entry `printable`."""
    for name, value in event.items():
        if isinstance(value, str) and name == "exception":  # indented, so that no line of it passes for a log line
            event[name] = textwrap.indent("\n".join(map(printable, value.split("\n"))), "  ")
        elif isinstance(value, str):
            event[name] = printable(value)
    return event
