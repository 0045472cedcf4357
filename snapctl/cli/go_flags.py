"""Go's flag syntax, so that upstream's manifests work unchanged: one dash or two, `--flag=false`, `1m30s`."""

import itertools
import re
from collections.abc import Sequence

import click

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(r"([0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(ns|us|µs|μs|ms|s|m|h)")
_LONGEST = 2**63 / 1e9
_MAX_LENGTH = 100


def parse_duration(text: str) -> float:
    """Seconds. Raises ValueError."""
    rest = text.strip().removeprefix("+")
    if rest == "0":
        return 0.0
    if rest and len(rest) <= _MAX_LENGTH and not _PART.sub("", rest):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(rest))
        if seconds < _LONGEST:
            return seconds
    raise ValueError(f"{text[:_MAX_LENGTH]!r} is no duration; write one like 30s, 1m30s or 2h")


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return value if isinstance(value, float) else parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def normalised(arguments: Sequence[str], parameters: Sequence[click.Parameter]) -> list[str]:
    """The same arguments as click takes them. A boolean flag never takes the next argument as its value."""
    options = {name: each for each in parameters if isinstance(each, click.Option) for name in each.opts}
    result: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            return [*result, argument, *remaining]
        name, equals, value = argument.partition("=")
        name = f"-{name}" if f"-{name}" in options else name
        option = options.get(name)
        if option is None:
            result.append(argument)
        elif equals:
            result += [name, value] if not option.is_flag else [f"{name}={value}"]
        elif option.is_flag:
            result.append(name)
        elif option.type is click.BOOL:
            result += [name, "true"]
        else:
            result += [name, *itertools.islice(remaining, 1)]
    return result
