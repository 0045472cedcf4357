"""The `snapctl` command, with the built-in subcommands and those in the `snapctl.commands` entry points."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points
from typing import NoReturn

import click

from snapctl.errors import SnapctlError
from snapctl.model.text import one_line
from snapctl.version import version

_OWN = ("crds", "dev", "manifests", "migrate", "new", "run")
# With the number of arguments that each takes up.
_LEADING_FLAGS = {"-n": 2, "--namespace": 2, "--context": 2, "--kubeconfig": 2, "-A": 1, "--all-namespaces": 1}


class _Commands(click.Group):
    """A click group that imports a subcommand only when it is used."""

    def _entries(self) -> dict[str, EntryPoint]:
        own = {name: EntryPoint(name, f"snapctl.cli.{name}:{name}", "") for name in _OWN}
        own["import"] = EntryPoint("import", "snapctl.cli.importing:import_kinds", "")
        return {entry.name: entry for entry in entry_points(group="snapctl.commands")} | own

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Move flags such as `-n` from before the subcommand to after it, since kubectl allows both places."""
        count = 0
        while count < len(args) and (name := args[count].partition("=")[0]) in _LEADING_FLAGS:
            count += 1 if "=" in args[count] else _LEADING_FLAGS[name]
        if count < len(args):
            args = [args[count], *args[:count], *args[count + 1 :]]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._entries())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = self._entries().get(cmd_name)
        return entry.load() if entry else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(version(), message="snapctl %(version)s")
def _snapctl() -> None:
    """Run Kubernetes controllers: the built-in ones for volume snapshots, or your own."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line and exit: with 2 for a wrong use, 1 for a failure, 130 after Ctrl-C."""
    if os.getpid() == 1:
        # Linux drops a signal that a container's first process has no handler for. A pod that was deleted while it
        # started would run on, and perhaps lead, until it is killed.
        signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    try:
        code = _snapctl.main(arguments, prog_name="snapctl", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        code = 0
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "snapctl"
        code = _fail(f"{error.format_message()} (see {command} --help)", 2)
    except click.ClickException as error:
        code = _fail(error.format_message(), error.exit_code)
    except SnapctlError as error:
        code = _fail(str(error), 1)
    except (click.Abort, KeyboardInterrupt):
        code = 130
    sys.exit(code if isinstance(code, int) else 0)


def _fail(message: str, code: int) -> int:
    click.echo(f"snapctl: {one_line(message)}", err=True)
    return code
