"""`snapctl preview`: show when a policy would run, and what it would keep."""

from typing import Any, BinaryIO

import click

from snapctl_controllers.commands.common.options import common_options, target_argument
from snapctl_controllers.commands.common.targets import CLUSTER_POLICY, NAMESPACED_POLICY, Target


@click.command()
@target_argument("[POLICY]", [NAMESPACED_POLICY, CLUSTER_POLICY], required=False, files=True)
@click.option("--filename", "-f", type=click.File("rb"), help="Read policies from this file; - is standard input.")
@click.option("--runs", type=click.IntRange(1, 1000), default=10, show_default=True, help="How many runs to list.")
@click.option(
    "--from", "start", metavar="TIME", help="Start then, as in 2030-03-30 or 2030-03-30T12:00Z.  [default: now]"
)
@common_options
def preview(
    target: Target | None, filename: BinaryIO | None, runs: int, start: str | None, output: str | None, **cluster: Any
) -> None:
    """Show a policy's next runs, and what retention would keep.

    The policy is one in the cluster, or each one in a file. With both POLICY and -f, it is the file's of that name.
    """
    from snapctl_controllers.commands.common import display, session
    from snapctl_controllers.commands.preview import policy_sources, preview_report

    if filename:
        policies = policy_sources.from_file(filename, target)
    elif target:
        policies = session.run(lambda each: policy_sources.from_cluster(each, target), **cluster)
    else:
        raise click.UsageError("name a policy, or give a file with -f")
    report = preview_report.PreviewReport(
        [preview_report.forecast(name, policy, start, runs) for name, policy in policies]
    )
    if output:
        display.show_data(report, output)
    else:
        preview_report.show(report)
