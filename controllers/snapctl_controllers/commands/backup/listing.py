"""Building and printing the report of `snapctl backup list`."""

from datetime import UTC, datetime

from rich.text import Text

from snapctl import SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.commands.backup.summary import BackupSummary, summarise
from snapctl_controllers.commands.common.display import Report, plain, relative, say, show_table
from snapctl_controllers.commands.common.session import Session

_STYLES = dict.fromkeys(("Successful", "Yes", "Verified"), "green") | dict.fromkeys(("Failed", "Damaged"), "bold red")


class ListReport(Report):
    """The output of `snapctl backup list`, oldest first. `namespace` is None with --all-namespaces."""

    namespace: str | None
    backups: list[BackupSummary]
    warnings: list[str]


async def build_report(session: Session, everywhere: bool) -> ListReport:
    namespace = None if everywhere else session.namespace
    found = await session.list(ApplicationBackup, namespace)
    if not found and session.warnings and not session.unreadable:  # forbidden, or not installed
        raise SnapctlError(session.warnings[0])
    backups = sorted(map(summarise, found or ()), key=lambda each: (each.namespace, each.time, each.name))
    return ListReport(namespace, backups, session.warnings)


def show(report: ListReport) -> None:
    if not report.backups:
        where = f"namespace {report.namespace}" if report.namespace else "any namespace"
        say(f"There are no backups in {where}.", err=True)
        return
    now, first = datetime.now(UTC).replace(microsecond=0), 1 if report.namespace else 0
    header = ["NAMESPACE", "NAME", "STATUS", "TAKEN", "LOCATION", "DATA IN BUCKET", "VERIFICATION"]
    rows: list[list[Text | str]] = [
        [
            it.namespace,
            it.name,
            styled(it.status),
            relative(it.time, now),
            it.location,
            styled(it.data_in_bucket) if it.data_in_bucket else "no volumes",
            styled(it.verification.brief(now)) if it.verification else "never",
        ]
        for it in report.backups
    ]
    show_table(header[first:], (row[first:] for row in rows))


def styled(state: str) -> Text:
    """A state, in the colour of its first word."""
    return plain(state, _STYLES.get(state.partition(" ")[0], "yellow"))
