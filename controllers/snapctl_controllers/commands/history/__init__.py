"""`snapctl history`: list the restore points of a claim or a StatefulSet."""

from typing import Any

import click

from snapctl_controllers.commands.common.options import common_options, target_argument
from snapctl_controllers.commands.common.targets import CLAIM, STATEFUL_SET, Target


@click.command(short_help="List the restore points of a claim or StatefulSet.")
@target_argument("PVC|sts/NAME", [CLAIM, STATEFUL_SET])
@common_options
def history(target: Target, output: str | None, **cluster: Any) -> None:
    """List the snapshots, groups, sets and backups of a claim or StatefulSet, newest first.

    The claim may have been deleted. Only a point that is Ready can be relied on.
    """
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.history import history_report

    report = session.run(lambda each: history_report.build_report(each, target), **cluster)
    display.show_warnings(report.warnings)
    if output:
        display.show_data(report, output)
    else:
        history_report.show(report)
