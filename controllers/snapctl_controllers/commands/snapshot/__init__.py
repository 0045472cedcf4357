"""`snapctl snapshot`: snapshot a claim now."""

from typing import Any

import click

from snapctl_controllers.commands.common.options import Name, common_options, target_argument, wait_options
from snapctl_controllers.commands.common.targets import CLAIM, SNAPSHOT_CLASS, Target


@click.command()
@target_argument("PVC", [CLAIM])
@click.option("--name", type=Name(), help="The snapshot's name.  [default: PVC-DATE-TIME, in UTC]")
@click.option(
    "--snapshot-class",
    type=Name(SNAPSHOT_CLASS),
    help="[default: the one named like the claim's StorageClass, else the driver's default]",
)
@wait_options
@common_options
def snapshot(
    target: Target,
    name: str | None,
    snapshot_class: str | None,
    wait: bool,
    timeout: float,
    output: str | None,
    **cluster: Any,
) -> None:
    """Snapshot a claim now, and wait until it is ready."""
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.snapshot import new_snapshot

    report = session.run(
        lambda each: new_snapshot.create_snapshot(each, target, name, snapshot_class, wait, timeout), **cluster
    )
    if output:
        display.show_data(report, output)
    else:
        display.say(f"volumesnapshot/{report.name} {'ready' if report.ready else 'created'}")
