"""Giving each pass an id and, if asked for, debug lines and a span that say what woke it and how it ended."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from structlog.contextvars import bind_contextvars, reset_contextvars

from informers import Key
from snapctl.errors import SnapctlError
from snapctl.telemetry import pass_log, spans
from workqueue import Clock

_MOST_REASONS = 5

_chance = random.Random()  # our own, since a program may seed the shared one
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_chance.seed)


def is_observed() -> bool:
    return pass_log.is_on or spans.tracer is not None


@dataclass(slots=True)
class Outcome:
    """How a pass ended. `result` is the label of the metrics, and `error` describes the `failure`."""

    result: str = "cancelled"
    failure: BaseException | None = None
    error: str | None = None


class _Named:
    """A block in which the context variables name one pass."""

    __slots__ = ("_controller", "_key", "_tokens", "pass_id")

    def __init__(self, controller: str, key: Key) -> None:
        self._controller, self._key, self.pass_id = controller, key, f"{_chance.getrandbits(48):012x}"

    def __enter__(self) -> Outcome:
        self._tokens = bind_contextvars(controller=self._controller, key=str(self._key), pass_id=self.pass_id)
        return Outcome()

    def __exit__(self, *_: object) -> None:
        for token in self._tokens.values():
            token.var.reset(token)


class PassObserver:
    """Observes the passes of one controller."""

    def __init__(self, controller: str, clock: Clock) -> None:
        self._controller, self._clock = controller, clock
        self._reasons: dict[Key, dict[str, float]] = {}  # each with the time from which it counts

    def woken(self, key: Key, why: str, delay: float = 0) -> None:
        """Note why a key is queued. One with a `delay` is no reason for a pass that comes sooner."""
        if why and is_observed():
            reasons = self._reasons.setdefault(key, {})
            if len(reasons) <= _MOST_REASONS:
                reasons.setdefault(why, self._clock.monotonic() + delay)

    def forget(self, key: Key) -> None:
        self._reasons.pop(key, None)

    def observing(self, key: Key) -> AbstractContextManager[Outcome]:
        """Make the block a pass, whose id every logger gets from structlog's context variables."""
        named = _Named(self._controller, key)
        return self._reporting(key, named) if is_observed() else named

    @contextmanager
    def _reporting(self, key: Key, named: _Named) -> Iterator[Outcome]:
        started, woken_by = time.monotonic(), self._woken_by(key)
        with named as outcome, ExitStack() as stack:
            if spans.tracer is not None:
                stack.enter_context(self._span(key, named.pass_id, woken_by, outcome))
            pass_log.note("pass started", woken_by=woken_by)
            try:
                yield outcome
            finally:
                pass_log.note("pass ended", result=outcome.result, seconds=round(time.monotonic() - started, 4))

    @contextmanager
    def _span(self, key: Key, pass_id: str, woken_by: str, outcome: Outcome) -> Iterator[None]:
        fields = {"controller": self._controller, "key": str(key), "pass_id": pass_id, "woken_by": woken_by}
        attributes = {f"snapctl.{name}": value for name, value in fields.items()}
        with spans.span(f"reconcile {self._controller}", "INTERNAL", attributes) as span:
            tokens = bind_contextvars(trace_id=f"{span.get_span_context().trace_id:032x}")
            try:
                yield
            finally:
                reset_contextvars(**tokens)
                span.set_attribute("snapctl.result", outcome.result)
                if outcome.result == "error":
                    is_ours = isinstance(outcome.failure, SnapctlError)  # any other may quote a Secret
                    spans.fail(span, type(outcome.failure).__name__, outcome.error if is_ours else None)

    def _woken_by(self, key: Key) -> str:
        now = self._clock.monotonic() + 0.002  # a timer may fire a moment early
        due = [why for why, since in self._reasons.pop(key, {}).items() if since <= now]
        due[_MOST_REASONS:] = ["and more"] if len(due) > _MOST_REASONS else []
        return "; ".join(due) or "an earlier timer"
