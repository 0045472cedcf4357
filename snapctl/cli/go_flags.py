"""Accepting Go's flag syntax, so that upstream's manifests work: one dash or two, `--flag=false`, `1m30s`."""

import itertools
from collections.abc import Sequence

import click

from snapctl.model.durations import parse_duration


class Duration(click.ParamType[float]):
    """The click type of a flag such as `1m30s`, whose value is seconds."""

    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return value if isinstance(value, float) else parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def sort_arguments(
    arguments: Sequence[str], parameters: Sequence[click.Parameter]
) -> tuple[list[str], list[str], list[str]]:
    """Return the unknown flags, the positional arguments, and the arguments that may be an unknown flag's value."""
    options = {name: each for each in parameters if isinstance(each, click.Option) for name in each.opts}
    unknown: list[str] = []
    positional: list[str] = []
    doubtful: list[str] = []
    previous = ""
    remaining = iter(normalised(arguments, parameters))
    for argument in remaining:
        if argument == "--":
            positional += remaining
        elif argument in options:
            if not options[argument].is_flag:
                next(remaining, None)
        elif argument.startswith("-"):
            unknown.append(argument)
        else:
            (doubtful if previous in unknown and "=" not in previous else positional).append(argument)
        previous = argument
    return unknown, positional, doubtful


def normalised(arguments: Sequence[str], parameters: Sequence[click.Parameter]) -> list[str]:
    """Rewrite arguments from Go's syntax into click's. A boolean flag never takes the next one as its value."""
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
