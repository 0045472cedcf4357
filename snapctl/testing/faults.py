"""Keeping the error of a controller or a webhook, which runs in another task, until the test can fail with it."""

from collections.abc import Iterator
from contextlib import contextmanager

from informers import Key
from snapctl.runtime.loop.error_reports import describe
from snapctl.webhooks.reviews import NotIdempotentError


class Faults:
    """The first fault since the last one was raised."""

    def __init__(self) -> None:
        self._first: AssertionError | None = None

    def note(self, role: str, name: str, key: Key | str, error: BaseException) -> None:
        if self._first is None:
            self._first = AssertionError(f"{role} {name} failed on {key}: {describe(error)}")
            self._first.__cause__ = error

    def note_of_webhook(self, strict: bool, name: str, key: Key, error: BaseException) -> None:
        if strict or isinstance(error, NotIdempotentError):
            self.note("webhook", name, key, error)

    @contextmanager
    def added_to_errors(self) -> Iterator[None]:
        """If the block raises, show the fault below that error, of which it is the likely cause."""
        __tracebackhide__ = True
        try:
            yield
        except BaseException as error:
            fault, self._first = self._first, None
            if fault is not None:
                error.add_note(str(fault))
            raise

    def raise_first(self) -> None:
        __tracebackhide__ = True
        fault, self._first = self._first, None
        if fault is not None:
            raise fault
