"""`snapctl why`: explain what a snapshot, claim, schedule, backup or other object of ours waits for or lacks."""

from typing import Any

import click

from snapctl_controllers.commands.common.options import NEEDS_ATTENTION, common_options, target_argument
from snapctl_controllers.commands.common.targets import (
    BACKUP,
    BACKUP_SCHEDULE,
    CLAIM,
    GROUP_SNAPSHOT,
    LOCATION,
    RESTORE,
    ROLLBACK,
    SCHEDULE,
    SNAPSHOT,
    Target,
)


@click.command()
@target_argument(
    "[KIND/]NAME", [SNAPSHOT, CLAIM, SCHEDULE, BACKUP_SCHEDULE, BACKUP, RESTORE, LOCATION, GROUP_SNAPSHOT, ROLLBACK]
)
@common_options
def why(target: Target, output: str | None, **cluster: Any) -> int:
    """Say what an object waits for or lacks, and what to do.

    KIND is vs, vgs, pvc, schedule, backupschedule, backup, restore, rollback or location. For a claim, it also says
    why it is not protected, and what deleting it would take along. It exits with 3 if the object itself has a problem.
    """
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.why import why_report, why_text

    flags = session.connection_flags(cluster["kubeconfig"], cluster["context"])
    report = session.run(lambda each: why_report.build_report(each, target, flags), **cluster)
    display.show_warnings(report.warnings)
    if output:
        display.show_data(report, output)
    else:
        why_text.show(report)
    return NEEDS_ATTENTION if report.findings else 0
