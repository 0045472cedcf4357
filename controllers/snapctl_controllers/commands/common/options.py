"""The flags, arguments and exit codes that the commands share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from snapctl_controllers.commands.common.targets import NAMESPACE, KindName, checked_name, parse_target

F = TypeVar("F", bound=Callable[..., Any])

NEEDS_ATTENTION = 3
TIMED_OUT = 4


class _Format(click.Choice[str]):
    """The click type of --output. It also takes kubectl's spelling, -o=json."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.removeprefix("="), param, ctx)  # click leaves the = of -o=json in


class Name(click.ParamType[str]):
    """The click type for an object's name. Given a kind, it completes names from the cluster."""

    name = "name"

    def __init__(self, kind_name: KindName | None = None) -> None:
        self._kind_name = kind_name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return checked_name(value.removeprefix("="))
        except click.UsageError as error:
            self.fail(error.message, param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        from snapctl_controllers.commands.common.completion import names

        return [CompletionItem(name) for name in names(ctx, [self._kind_name] if self._kind_name else [], incomplete)]


def _seconds(ctx: click.Context, param: click.Parameter, text: str) -> float:
    """The click callback that parses a duration into seconds."""
    from snapctl import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _combined(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """One decorator that applies all of these, in the order written."""

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def common_options(command: F) -> F:
    """Add --output, and the --namespace, --context and --kubeconfig that `session.run` takes."""
    decorate: Callable[[F], F] = _combined(
        click.option("--namespace", "-n", type=Name(NAMESPACE), help="[default: the context's]"),
        click.option("--context", help="The kubeconfig's context to use."),
        click.option(
            "--kubeconfig",
            type=click.Path(readable=False),
            metavar="FILE",
            help="[default: $KUBECONFIG, the pod's account, ~/.kube/config]",
        ),
        click.option("--output", "-o", type=_Format(["json", "yaml"]), help="Print data for programs."),
    )
    return decorate(command)


def wait_option(command: F) -> F:
    """Add --wait/--no-wait."""
    text = "Whether to wait until it is done.  [default: wait]"
    return click.option("--wait/--no-wait", default=True, help=text)(command)


def timeout_option(default: str) -> Callable[[F], F]:
    """Add --timeout, in seconds."""
    text = "How long to wait; 0 means no limit."
    return click.option(
        "--timeout", default=default, metavar="DURATION", callback=_seconds, show_default=True, help=text
    )


def wait_options(command: F) -> F:
    """Add --wait/--no-wait, and a --timeout of 10 minutes."""
    decorate: Callable[[F], F] = timeout_option("10m")
    return wait_option(decorate(command))


def target_argument(
    metavar: str,
    kind_names: Sequence[KindName] | Callable[[click.Context], Sequence[KindName]],
    *,
    required: bool = True,
    files: bool = False,
) -> Callable[[F], F]:
    """Add the argument `target`, which names one object of these kinds. They may depend on an eager flag.

    With `files`, a file name in its place gets a hint to use -f.
    """

    def kinds(ctx: click.Context) -> Sequence[KindName]:
        return kind_names(ctx) if callable(kind_names) else kind_names

    def parse(ctx: click.Context, _: click.Parameter, words: Sequence[str]) -> object:
        if ctx.resilient_parsing or not words:
            return words or None
        if files and words[-1].lower().endswith((".yaml", ".yml", ".json")) and os.path.isfile(words[-1]):
            raise click.UsageError(f"{words[-1]} is a file; put -f before it")
        return parse_target(words, kinds(ctx))

    def complete(ctx: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
        from snapctl_controllers.commands.common.completion import targets

        return targets(ctx, kinds(ctx), ctx.params.get("target") or (), incomplete)

    return click.argument(
        "target", nargs=-1, metavar=metavar, required=required, callback=parse, shell_complete=complete
    )
