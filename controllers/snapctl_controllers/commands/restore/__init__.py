"""`snapctl restore`: create a new claim from a snapshot."""

from dataclasses import replace
from typing import Any

import click

from snapctl_controllers.commands.common.options import Name, common_options, target_argument, wait_options
from snapctl_controllers.commands.common.targets import CLAIM, SNAPSHOT, STORAGE_CLASS, KindName, Target

_ACCESS_MODES = ["ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany"]


def _kinds(ctx: click.Context) -> list[KindName]:
    """What the argument may be. A claim without --latest is let through, to get a hint."""
    return [CLAIM] if ctx.params.get("latest") is True else [SNAPSHOT, replace(CLAIM, needs_kind=True)]


@click.command()
@target_argument("SNAPSHOT|PVC", _kinds)
@click.option("--latest", is_flag=True, is_eager=True, help="Restore the newest usable snapshot of the claim PVC.")
@click.option("--to", type=Name(), required=True, help="The new claim. An existing one is never overwritten.")
@click.option("--storage-class", type=Name(STORAGE_CLASS), help="[default: the source claim's, else the driver's]")
@click.option("--size", metavar="QUANTITY", help="[default: the larger of the snapshot and the source claim]")
@click.option(
    "--access-mode",
    type=click.Choice(_ACCESS_MODES),
    metavar="MODE",
    multiple=True,
    help="[default: the source claim's, else ReadWriteOnce]",
)
@wait_options
@common_options
def restore(
    target: Target,
    latest: bool,
    to: str,
    storage_class: str | None,
    size: str | None,
    access_mode: tuple[str, ...],
    wait: bool,
    timeout: float,
    output: str | None,
    **cluster: Any,
) -> None:
    """Make a new claim from a snapshot, and wait until it is bound."""
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.restore import new_claim

    if not latest and SNAPSHOT not in target.kind_names:
        raise click.UsageError(f"name a snapshot, or add --latest for the newest one of claim {target.name}")
    options = new_claim.RestoreOptions(to, storage_class, size, access_mode)
    report = session.run(lambda each: new_claim.restore(each, target, options, wait, timeout), **cluster)
    if output:
        display.show_data(report, output)
    else:
        new_claim.show(report)
