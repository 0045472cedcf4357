"""`snapctl why`: explain what a snapshot, claim or schedule waits for."""

from typing import Any

import click

from snapctl_controllers.commands.common.options import NEEDS_ATTENTION, common_options, target_argument
from snapctl_controllers.commands.common.targets import BACKUP_SCHEDULE, CLAIM, SCHEDULE, SNAPSHOT, Target


@click.command()
@target_argument("[KIND/]NAME", [SNAPSHOT, CLAIM, SCHEDULE, BACKUP_SCHEDULE])
@common_options
def why(target: Target, output: str | None, **cluster: Any) -> int:
    """Say what a snapshot, claim or schedule waits for.

    It names the finalizers that hold it, and what to do. KIND is vs, pvc, schedule or backupschedule.
    It exits with 3 if the object waits for something.
    """
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.why import why_report

    report = session.run(lambda each: why_report.build_report(each, target), **cluster)
    display.show_warnings(report.warnings)
    if output:
        display.show_data(report, output)
    else:
        why_report.show(report)
    return NEEDS_ATTENTION if report.findings else 0
