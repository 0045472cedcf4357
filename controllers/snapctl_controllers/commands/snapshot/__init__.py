"""`snapctl snapshot`: snapshot a claim, a StatefulSet's claims or those with some labels now."""

from typing import Any

import click

from snapctl_controllers.commands.common.options import Name, common_options, target_argument, wait_options
from snapctl_controllers.commands.common.targets import CLAIM, GROUP_CLASS, SNAPSHOT_CLASS, STATEFUL_SET, Target

_LONGEST_SET_NAME = 63  # it is the value of a label


def _selector(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    """The click callback that parses a label selector. An empty one, as from an unset variable, is refused."""
    if text is None or ctx.resilient_parsing:
        return None
    from informers import Selector

    try:
        selector = Selector(text.removeprefix("="))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not selector:
        raise click.BadParameter("it is empty; write labels such as app=db")
    return selector


@click.command(short_help="Snapshot a claim or a StatefulSet now.")
@target_argument("[PVC|sts/NAME]", [CLAIM, STATEFUL_SET], required=False)
@click.option("--selector", "-l", callback=_selector, help="Snapshot the claims with these labels, such as app=db.")
@click.option("--name", type=Name(), help="The name of the snapshot, group or set.  [default: NAME-DATE-TIME, in UTC]")
@click.option(
    "--snapshot-class",
    type=Name(SNAPSHOT_CLASS),
    help="Take single snapshots of this class.  [default: the one named like the StorageClass, else the driver's]",
)
@click.option(
    "--group-class",
    type=Name(GROUP_CLASS),
    help="Take a group of this class, or fail.  [default: the driver's default or only one]",
)
@wait_options
@common_options
def snapshot(
    target: Target | None,
    selector: Any,
    name: str | None,
    snapshot_class: str | None,
    group_class: str | None,
    wait: bool,
    timeout: float,
    output: str | None,
    **cluster: Any,
) -> None:
    """Snapshot a claim, a StatefulSet's claims or those that -l picks, and wait until that is ready.

    Several claims are taken at one instant, as a VolumeGroupSnapshot, if their driver has a group class. Otherwise
    they are taken one by one, as a set.
    """
    from snapctl_controllers.commands.common import display, rollbacks, session
    from snapctl_controllers.commands.snapshot import new_snapshot, several

    if bool(target) == bool(selector):
        raise click.UsageError("give one of a PVC, sts/NAME and -l SELECTOR")
    if snapshot_class and group_class:
        raise click.UsageError("give --group-class for a group, or --snapshot-class for single snapshots, not both")
    if target and CLAIM in target.kind_names:
        if group_class:
            raise click.UsageError("--group-class is for sts/NAME or -l; for one claim, give --snapshot-class")
        one = session.run(
            lambda each: new_snapshot.create_snapshot(each, target.name, name, snapshot_class, wait, timeout), **cluster
        )
        if output:
            display.show_data(one, output)
        else:
            display.say(f"volumesnapshot/{one.name} {'ready' if one.ready else 'created'}")
        return
    if name and len(name) > _LONGEST_SET_NAME:
        raise click.UsageError(f"--name is too long for several claims; use up to {_LONGEST_SET_NAME} characters")
    if name and rollbacks.is_safety_set(name):
        raise click.UsageError(f"--name {name} would pass for a rollback's safety snapshots; begin it with pre-")
    request = several.Request(target, selector, name, snapshot_class, group_class, wait, timeout)
    report = session.run(lambda each: several.snapshot_several(each, request), **cluster)
    if output:
        display.show_data(report, output)
    else:
        several.show(report)
