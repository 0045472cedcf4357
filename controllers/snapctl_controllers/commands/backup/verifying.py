"""Asking the controller to verify a backup, for `snapctl backup verify`."""

from contextlib import suppress
from datetime import UTC, datetime

from snapctl import SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import VERIFIED, VERIFY
from snapctl_controllers.commands.backup.summary import BackupSummary, find_usable_backup, summarise
from snapctl_controllers.commands.common.progress_display import Activity
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.commands.common.waiting import wait_until
from snapctl_controllers.commands.common.warning_events import warnings_about
from snapctl_controllers.common.parsing import parse_percent


async def verify_backup(session: Session, target: Target, percent: int, timeout: float) -> BackupSummary:
    """Have this share of the backup read. Raises unless a new result says that at least so much is whole."""
    backup, label = await find_usable_backup(session, target), f"backup/{target.name}"
    began = datetime.now(UTC).replace(microsecond=0)
    if _requested(backup) < percent:  # a new request would end a larger one that is under way
        backup = await session.client.patch(backup, {"metadata": {"annotations": {VERIFY: f"{percent}%"}}})
    earlier = backup.metadata.annotations.get(VERIFIED)

    async def retried_error(obj: ApplicationBackup) -> str:
        events = await warnings_about(obj, session)
        return next((it.message for it in reversed(events) if it.reason == "Retrying" and it.time >= began), "")

    backup = await wait_until(
        session.client,
        backup,
        label=label,
        goal="verified",
        done=lambda each: VERIFY not in each.metadata.annotations,
        current_problem=retried_error,
        activity=lambda each: Activity(f"Waiting for the backup controller to read {_requested(each)}% of it back"),
        timeout=timeout,
    )
    summary = summarise(backup)
    found = summary.verification
    if found is None or backup.metadata.annotations[VERIFIED] == earlier:
        raise SnapctlError(f"someone withdrew the request to verify {label}; run the command again")
    if found.result == "Damaged":
        advice = f"see snapctl why {label} -n {session.namespace}"
        advice += "; after a repair, only --sample 100% takes this back" if percent < 100 else ""
        raise SnapctlError(f"{label} is Damaged: {found.message}; {advice}")
    if found.result != "Verified":
        raise SnapctlError(f"{label} could not be verified: {found.message}")
    if found.percent < percent:
        raise SnapctlError(f"someone had only {found.percent}% of {label} verified instead; run the command again")
    return summary


def _requested(backup: ApplicationBackup) -> int:
    """The percentage that the backup's annotation asks for, or 0."""
    with suppress(KeyError, ValueError):
        return parse_percent(backup.metadata.annotations[VERIFY], VERIFY)
    return 0
