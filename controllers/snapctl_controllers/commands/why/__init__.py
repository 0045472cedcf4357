"""`snapctl why`: explain what a snapshot, claim, schedule, backup, restore or location waits for or lacks."""

from typing import Any

import click

from snapctl_controllers.commands.common.options import NEEDS_ATTENTION, common_options, target_argument
from snapctl_controllers.commands.common.targets import (
    BACKUP,
    BACKUP_SCHEDULE,
    CLAIM,
    LOCATION,
    RESTORE,
    SCHEDULE,
    SNAPSHOT,
    Target,
)


@click.command()
@target_argument("[KIND/]NAME", [SNAPSHOT, CLAIM, SCHEDULE, BACKUP_SCHEDULE, BACKUP, RESTORE, LOCATION])
@common_options
def why(target: Target, output: str | None, **cluster: Any) -> int:
    """Say what an object waits for or lacks, and what to do.

    KIND is vs, pvc, schedule, backupschedule, backup, restore or location. For a claim, it also says why it is not
    protected, and what deleting it would take along. It exits with 3 if the object itself has a problem.
    """
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.why import why_report, why_text

    report = session.run(lambda each: why_report.build_report(each, target), **cluster)
    display.show_warnings(report.warnings)
    if output:
        display.show_data(report, output)
    else:
        why_text.show(report)
    return NEEDS_ATTENTION if report.findings else 0
