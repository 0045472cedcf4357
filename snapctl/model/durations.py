"""Durations in Go's syntax, which Kubernetes uses too."""

import re
from datetime import timedelta
from typing import Any, Self

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(r"([0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(ns|us|µs|μs|ms|s|m|h)")
_LONGEST = 2**63 / 1e9
MAX_LENGTH = 100
# What a CRD admits. It has room for any duration of Go's, and for none that a timedelta cannot hold.
PATTERN = (
    r"^\+?(0|(([0-9]{1,19}(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs)|([0-9]{1,13}(\.[0-9]*)?|\.[0-9]+)ms|"
    r"([0-9]{1,10}(\.[0-9]*)?|\.[0-9]+)[sm]|([0-9]{1,7}(\.[0-9]*)?|\.[0-9]+)h){1,7})$"
)


class Duration(timedelta):
    """A length of time such as `90s` or `1h30m`. Use it as the type of a field.

        Duration("90s") == Duration("1m30s")  # True
        ctx.requeue_after(site.spec.check_every)

    It is a `timedelta`, and in JSON it is the text as it was written.
    """

    _text: str

    def __new__(cls, length: str | timedelta) -> Self:
        text = _written(length) if isinstance(length, timedelta) else length
        if not isinstance(text, str):
            raise TypeError(f'a duration is text such as "30s" or a timedelta, not a {type(text).__name__}')
        if len(text) > MAX_LENGTH or not re.fullmatch(PATTERN, text):
            raise _no_duration(text)
        total = sum((timedelta(seconds=_UNITS[unit] * float(n)) for n, unit in _PART.findall(text)), timedelta())
        duration = super().__new__(cls, total.days, total.seconds, total.microseconds)
        duration._text = text
        return duration

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Duration({self._text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._text,)


def _written(length: timedelta) -> str:
    minutes, seconds = divmod(length.days * 86400 + length.seconds, 60)
    parts = zip((*divmod(minutes, 60), seconds, length.microseconds), ("h", "m", "s", "us"), strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def _no_duration(text: str) -> ValueError:
    return ValueError(f"{text[:MAX_LENGTH]!r} is no duration; write one like 30s, 1m30s or 2h")


def parse_duration(text: str) -> float:
    """Convert a duration such as `1m30s` into seconds. Raises ValueError."""
    rest = text.strip().removeprefix("+")
    if rest == "0":
        return 0.0
    if rest and len(rest) <= MAX_LENGTH and not _PART.sub("", rest):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(rest))
        if seconds < _LONGEST:
            return seconds
    raise _no_duration(text)
