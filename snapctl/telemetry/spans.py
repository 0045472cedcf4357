"""Making spans. OpenTelemetry is imported only once there is a `tracer`, so without one this costs nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

tracer: "Tracer | None" = None
"""Set when a manager starts, if traces are wanted."""


@contextmanager
def span(
    name: str,
    kind: Literal["INTERNAL", "CLIENT", "SERVER"],
    attributes: Mapping[str, str | int],
    *,
    caller: Mapping[str, str] | None = None,
) -> Iterator["Span"]:
    """Make the block a span. `caller` are the headers of a request whose trace it continues.

    An exception is recorded by its type alone, since its text may quote an object.
    """
    from opentelemetry import propagate, trace

    assert tracer is not None
    parent = None if caller is None else propagate.extract(caller)
    with tracer.start_as_current_span(
        name, parent, trace.SpanKind[kind], attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            fail(current, type(error).__name__)
            raise


def fail(failed: "Span", error_type: str, description: str | None = None) -> None:
    from opentelemetry.trace import StatusCode

    failed.set_attribute("error.type", error_type)
    failed.set_status(StatusCode.ERROR, description)


def headers() -> list[tuple[str, str]]:
    """The HTTP headers with which a server can continue the current trace."""
    from opentelemetry import propagate

    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return list(carrier.items())
