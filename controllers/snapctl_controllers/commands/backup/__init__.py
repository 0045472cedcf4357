"""`snapctl backup`: create, list, show, verify and restore ApplicationBackups."""

import dataclasses
import sys
from typing import Any

import click

from snapctl_controllers.commands.backup.flags import Commands, namespace_list, pairs, percent
from snapctl_controllers.commands.common.options import (
    NEEDS_ATTENTION,
    Name,
    common_options,
    target_argument,
    timeout_option,
    wait_option,
)
from snapctl_controllers.commands.common.targets import BACKUP, LOCATION, RULE, Target

# A copy takes as long as its data needs, and the controller ends whatever is stuck.
_timeout_option = timeout_option("0")


@click.group(cls=Commands)
def backup() -> None:
    """Back up namespaces to a bucket, and restore them.

    -n is the namespace of the ApplicationBackup and its BackupLocation.
    """


@backup.command()
@click.argument("name", type=Name(), required=False)
@click.option("--location", type=Name(LOCATION), help="The BackupLocation.  [default: the namespace's only one]")
@click.option(
    "--namespaces", metavar="A,B", multiple=True, callback=namespace_list, help="* means all.  [default: that of -n]"
)
@click.option("--no-data", is_flag=True, help="Leave the volumes' data in storage snapshots, and copy none.")
@click.option("--pre-rule", type=Name(RULE), help="A Rule to run before the snapshots.")
@click.option("--post-rule", type=Name(RULE), help="A Rule to run after them.")
@wait_option
@_timeout_option
@common_options
def create(
    name: str | None,
    location: str | None,
    namespaces: list[str],
    no_data: bool,
    pre_rule: str | None,
    post_rule: str | None,
    wait: bool,
    timeout: float,
    output: str | None,
    **cluster: Any,
) -> int:
    """Back up now, with the volumes' data, and wait until it is done.

    NAME defaults to NAMESPACE-DATE-TIME, in UTC. It exits with 3 if the backup is a PartialSuccess.
    """
    from snapctl_controllers.api.backups import BackupSpec
    from snapctl_controllers.commands.backup import new_backup
    from snapctl_controllers.commands.common import session

    spec = BackupSpec(
        backup_location=location or "",
        namespaces=namespaces,
        backup_type="Normal" if no_data else "Generic",
        pre_exec_rule=pre_rule or "",
        post_exec_rule=post_rule or "",
    )
    report = session.run(lambda each: new_backup.create_backup(each, name, spec, wait, timeout), **cluster)
    return _finish("backup", report, output)


@backup.command("list", short_help="List the backups.")
@click.option("--all-namespaces", "-A", is_flag=True, help="Show the backups of every namespace.")
@common_options
def list_backups(all_namespaces: bool, output: str | None, **cluster: Any) -> None:
    """List the backups: whether their data is in the bucket, and their last verification."""
    from snapctl_controllers.commands.backup import listing
    from snapctl_controllers.commands.common import display, session

    report = session.run(lambda each: listing.build_report(each, all_namespaces), **cluster)
    display.show_warnings(report.warnings)
    if output:
        display.show_data(report, output)
    else:
        listing.show(report)


@backup.command(short_help="Show what a backup holds.")
@target_argument("NAME", [BACKUP])
@common_options
def show(target: Target, output: str | None, **cluster: Any) -> None:
    """Show what a backup holds, and how to fetch one file with plain restic."""
    from snapctl_controllers.commands.backup import details
    from snapctl_controllers.commands.common import display, session

    flags = [f"--{flag}={cluster[flag]}" for flag in ("kubeconfig", "context") if cluster[flag]]
    report = session.run(lambda each: details.build_report(each, target, flags), **cluster)
    display.show_warnings(report.warnings)
    if output:
        display.show_data(report, output)
    else:
        details.show(report)


@backup.command()
@target_argument("NAME", [BACKUP])
@click.option(
    "--sample", default="100%", metavar="PERCENT", callback=percent, show_default=True, help="How much data to read."
)
@_timeout_option
@common_options
def verify(target: Target, sample: int, timeout: float, output: str | None, **cluster: Any) -> int:
    """Read a backup back, and fail unless it is whole.

    It exits with 3 if a volume's data is not in the bucket, and so could not be read.
    """
    from snapctl_controllers.commands.backup import verifying
    from snapctl_controllers.commands.common import display, session

    report = session.run(lambda each: verifying.verify_backup(each, target, sample, timeout), **cluster)
    if output:
        display.show_data(report, output)
    elif report.verification:
        display.say(f"backup/{report.name} {report.verification.result}: {report.verification.message}")
    if report.data_in_bucket in ("Yes", None):
        return 0
    display.show_warnings([f"backup/{report.name} has volumes whose data is not in the bucket, and was not verified"])
    return NEEDS_ATTENTION


@backup.command()
@target_argument("NAME", [BACKUP])
@click.option(
    "--to-namespace",
    metavar="OLD=NEW",
    multiple=True,
    callback=pairs,
    help="Restore only this namespace, under this name. Can be repeated.  [default: all, as they were]",
)
@click.option(
    "--storage-class", metavar="OLD=NEW", multiple=True, callback=pairs, help="Use another class. Can be repeated."
)
@click.option("--replace", is_flag=True, help="Replace the objects that exist, and the claims with their data.")
@click.option("--from-bucket", is_flag=True, help="Do not try the storage snapshots first.")
@click.option("--dry-run", is_flag=True, help="List what would be created, kept and replaced, and change nothing.")
@click.option("--yes", is_flag=True, help="Do not ask before replacing.")
@wait_option
@_timeout_option
@common_options
def restore(
    target: Target,
    to_namespace: dict[str, str],
    storage_class: dict[str, str],
    replace: bool,
    from_bucket: bool,
    dry_run: bool,
    yes: bool,
    wait: bool,
    timeout: float,
    output: str | None,
    **cluster: Any,
) -> int:
    """Restore a backup, and wait until it is done.

    It exits with 3 if the restore is a PartialSuccess, as when it kept something that exists.
    """
    from snapctl_controllers.commands.backup import new_restore, restore_plan
    from snapctl_controllers.commands.backup.restore_request import RestoreRequest
    from snapctl_controllers.commands.common import display, session

    request = RestoreRequest(target, to_namespace, storage_class, replace, from_bucket)
    asks = replace and not (yes or dry_run)
    if asks and not (sys.stdin and sys.stdin.isatty()):
        raise click.UsageError(
            "--replace asks first, but the input is no terminal; check with --dry-run, and add --yes"
        )
    if asks or dry_run:
        plan, uid = session.run(lambda each: restore_plan.build_report(each, request), **cluster)
        display.show_warnings(plan.warnings)
        if asks:
            restore_plan.confirm(plan)  # between two connections: in an event loop, Ctrl-C would not end the question
            request = dataclasses.replace(request, confirmed_uid=uid)
        elif output:
            display.show_data(plan, output)
        else:
            restore_plan.show(plan)
        if dry_run:
            return NEEDS_ATTENTION if plan.would_fail else 0
    report = session.run(
        lambda each: new_restore.create_restore(each, request, wait, timeout, warn=not asks), **cluster
    )
    return _finish("restore", report, output)


def _finish(kind: str, report: Any, output: str | None) -> int:
    """Print the report of a new backup or restore, and return the exit code."""
    from snapctl_controllers.commands.common import display

    label = f"{kind}/{report.name}"
    if output:
        display.show_data(report, output)
    elif report.status == "Pending":
        display.say(f"{label} created")
    else:
        display.say(f"{label} {report.status}: {report.reason}")
    if report.status != "PartialSuccess":
        return 0
    display.show_warnings([f"{label} is incomplete; see snapctl why {label} -n {report.namespace}"])
    return NEEDS_ATTENTION
