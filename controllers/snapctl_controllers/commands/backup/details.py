"""Building and printing the report of `snapctl backup show`."""

from collections.abc import Sequence
from datetime import UTC, datetime

import click
from msgspec.structs import asdict
from rich.filesize import decimal
from rich.text import Text

from snapctl_controllers.api.backups import BackupStatus
from snapctl_controllers.archive.tenancy import declared_path
from snapctl_controllers.archive.transfers import copy_of
from snapctl_controllers.backup.validation import copies_data
from snapctl_controllers.commands.backup.listing import styled
from snapctl_controllers.commands.backup.restic_commands import ResticCommands
from snapctl_controllers.commands.backup.summary import BackupSummary, find_backup, summarise
from snapctl_controllers.commands.common.bucket_data import claim_of, damage_to, omits_volumes
from snapctl_controllers.commands.common.display import Report, plain, relative, say, show_table
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.common.progress import SUCCESSFUL, is_usable


class VolumeReport(Report):
    """One claim of a backup. `restic_snapshot` is None unless its data is in the bucket."""

    namespace: str
    claim: str
    status: str
    reason: str
    storage_class: str | None
    size: int | None
    restic_snapshot: str | None


class FetchCommand(Report):
    """The command that prints one file of a claim. `claim` is None if variables name the claim."""

    claim: str | None
    command: str


class ResticReport(Report):
    """How to fetch one file: read the notes, run `setup` in a shell, and then one of `fetch`."""

    notes: list[str]
    setup: list[str]
    fetch: list[FetchCommand]


class ShowReport(BackupSummary):
    """The output of `snapctl backup show`."""

    object_count: int | None
    volumes: list[VolumeReport]
    restic: ResticReport | None
    warnings: list[str]


async def build_report(session: Session, target: Target, kubectl_flags: Sequence[str]) -> ShowReport:
    """Read a backup and its location. `kubectl_flags` lead the printed kubectl commands to the same cluster."""
    backup = await find_backup(session, target)
    status, summary = backup.status or BackupStatus(), summarise(backup)
    volumes = []
    for it in status.volumes:
        damage = damage_to(claim_of(it), summary.verification) if it.status == SUCCESSFUL else ""
        state = ("Damaged", damage) if damage else (it.status, it.reason)
        volumes.append(
            VolumeReport(
                it.namespace,
                it.persistent_volume_claim,
                *state,
                it.storage_class or None,
                it.total_size,
                copy_of(it) or None,
            )
        )
    if is_cut_short := omits_volumes(backup):
        session.warn(
            "the backup is too large for its status, so volumes may be missing here; metadata.json has them all"
        )
    copied, restic = [each for each in status.volumes if copy_of(each)], None
    has_unlisted = is_cut_short and copies_data(backup.spec) and is_usable(status)
    if (copied or has_unlisted) and (commands := await ResticCommands.of(backup, session, kubectl_flags)):
        fetch = [FetchCommand(str(claim_of(it)), commands.fetch(claim_of(it), copy_of(it))) for it in copied]
        fetch += [FetchCommand(None, commands.fetch_by_tag(declared_path(backup)))] if has_unlisted else []
        restic = ResticReport(commands.notes, commands.setup, [each for each in fetch if each.command])
    return ShowReport(
        **asdict(summary), object_count=status.resource_count, volumes=volumes, restic=restic, warnings=session.warnings
    )


def show(report: ShowReport) -> None:
    now, verified = datetime.now(UTC).replace(microsecond=0), report.verification
    facts: dict[str, Text | str] = {
        "Backup": f"{report.namespace}/{report.name}",
        "Status": styled(report.status),
        "Reason": report.reason,
        "Taken": f"{report.time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC ({relative(report.time, now)})",
        "Location": report.location,
        "Namespaces": ", ".join(report.namespaces),
        "Objects": "" if report.object_count is None else str(report.object_count),
        "Data in bucket": styled(report.data_in_bucket) if report.data_in_bucket else "no volumes",
        "Verification": styled(f"{verified.brief(now)}: {verified.message}") if verified else "never",
    }
    for title, fact in facts.items():
        if fact:
            say(plain(f"{title}:", "bold").append(" " * (15 - len(title))), fact)
    if report.volumes:
        say()
        show_table(["PVC", "STATUS", "CLASS", "SIZE", "RESTIC SNAPSHOT", "NOTE"], map(_cells, report.volumes))
    if report.restic:
        _show_restic(report.restic)


def _cells(volume: VolumeReport) -> list[Text | str]:
    return [
        f"{volume.namespace}/{volume.claim}",
        styled(volume.status),
        volume.storage_class or "-",
        decimal(volume.size) if volume.size else "-",
        (volume.restic_snapshot or "-")[:8],
        volume.reason,
    ]


def _show_restic(restic: ResticReport) -> None:
    say()
    say(plain("To fetch one file with plain restic:", "bold"))
    for note in restic.notes:
        say(note, indent=2)
    say()
    # Not with `say`, which would change the spaces within quotes. `ResticCommands` makes only printable ones.
    for command in restic.setup:
        click.echo(f"    {command}")
    for each in restic.fetch:
        say()
        say(f"From {each.claim}:" if each.claim else "From the claim that you name in NAMESPACE and PVC:", indent=2)
        click.echo(f"    {each.command}")
