"""`snapctl status`: show how well each claim is protected."""

from typing import Any

import click

from snapctl_controllers.commands.common.options import NEEDS_ATTENTION, common_options, target_argument
from snapctl_controllers.commands.common.targets import CLAIM, Target


@click.command()
@target_argument("[PVC]", [CLAIM], required=False)
@click.option("--all-namespaces", "-A", is_flag=True, help="Show the claims of every namespace.")
@click.option("--check", is_flag=True, help="Exit with 3 unless every claim is Protected.")
@common_options
def status(target: Target | None, all_namespaces: bool, check: bool, output: str | None, **cluster: Any) -> int:
    """Show whether schedules protect each claim, and any leftovers."""
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.status import status_report

    if target and all_namespaces:
        raise click.UsageError("a claim cannot be named across all namespaces; give -n instead of -A")
    report = session.run(lambda each: status_report.build_report(each, target, all_namespaces), **cluster)
    display.show_warnings(report.warnings)
    if output:
        display.show_data(report, output)
    else:
        status_report.show(report)
    return (
        NEEDS_ATTENTION
        if check and any(claim.state not in ("Protected", "Temporary") for claim in report.claims)
        else 0
    )
