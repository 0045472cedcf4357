"""Parsing durations in Go's syntax, which Kubernetes uses too."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(r"([0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(ns|us|µs|μs|ms|s|m|h)")
_LONGEST = 2**63 / 1e9
_MAX_LENGTH = 100


def parse_duration(text: str) -> float:
    """Convert a duration such as `1m30s` into seconds. Raises ValueError."""
    rest = text.strip().removeprefix("+")
    if rest == "0":
        return 0.0
    if rest and len(rest) <= _MAX_LENGTH and not _PART.sub("", rest):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(rest))
        if seconds < _LONGEST:
            return seconds
    raise ValueError(f"{text[:_MAX_LENGTH]!r} is no duration; write one like 30s, 1m30s or 2h")
