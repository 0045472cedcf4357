"""`snapctl rollback`: put the data of snapshots back into a claim, or into a StatefulSet's claims."""

import sys
from datetime import UTC, datetime
from typing import Any

import click

from snapctl_controllers.commands.common.options import (
    NEEDS_ATTENTION,
    common_options,
    target_argument,
    timeout_option,
    wait_option,
)
from snapctl_controllers.commands.common.targets import CLAIM, STATEFUL_SET, Target


def _complete_point(ctx: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    from snapctl_controllers.commands.common.completion import points

    return points(ctx, ctx.params.get("target") or ctx.args, [CLAIM, STATEFUL_SET], incomplete)


@click.command(short_help="Put a claim's or StatefulSet's earlier data back.")
@target_argument("PVC|sts/NAME", [CLAIM, STATEFUL_SET])
@click.option(
    "--to",
    metavar="NAME|TIME",
    shell_complete=_complete_point,
    help="A snapshot, group or set. Or the newest at or before a time, such as 2030-03-30T12:00Z, '2030-03-30 12:00' "
    "(in this machine's zone) or 2h.  [default: the newest, but for safety snapshots]",
)
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@wait_option
@timeout_option("0")
@common_options
def rollback(
    target: Target,
    to: str | None,
    dry_run: bool,
    yes: bool,
    wait: bool,
    timeout: float,
    output: str | None,
    **cluster: Any,
) -> int:
    """Replace the data of a claim, or of a StatefulSet's claims, with that of snapshots.

    It shows its plan and asks. The controller then stops the workloads, takes a safety snapshot, swaps the volumes and
    starts the workloads again. The last line printed is the command that undoes it.
    """
    from snapctl import SnapctlError
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.rollback import destination, new_rollback, plan

    wanted = destination.parse_destination(to, datetime.now(UTC))
    asks = not (yes or dry_run)
    if asks and not (sys.stdin and sys.stdin.isatty()):
        raise click.UsageError("rollback asks first, but the input is no terminal; check with --dry-run, and add --yes")
    planned = session.run(lambda each: plan.build_plan(each, target, wanted), **cluster)
    display.show_warnings(planned.report.warnings)
    if dry_run and output:
        display.show_data(planned.report, output)
    else:
        plan.show(planned.report, err=not dry_run)
    if dry_run:
        return NEEDS_ATTENTION if planned.report.refusals else 0
    if planned.report.refusals:
        raise SnapctlError(f"nothing was changed: {planned.report.refusals[0]}")
    if asks:  # between two connections: in an event loop, Ctrl-C would not end the question
        _confirm(f"Replace the data of {planned.report.target}?")
    flags = session.connection_flags(cluster["kubeconfig"], cluster["context"]) + ["--yes"] * yes
    report = session.run(lambda each: new_rollback.carry_out(each, planned, flags, wait, timeout), **cluster)
    if output:
        display.show_data(report, output)
    else:
        new_rollback.show(report)
    return 0


def _confirm(question: str) -> None:
    from snapctl import SnapctlError

    try:
        if not click.confirm(question, err=True):
            raise SnapctlError("the rollback was not confirmed, so nothing was changed")
    except click.Abort:
        click.echo("\nsnapctl: nothing was changed", err=True)
        raise
