"""Working out what a restore would do, for --dry-run and for the question before --replace.

The user may be unable to reach the bucket, so it compares the backup's status with the live cluster.
"""

from collections import Counter
from collections.abc import Sequence

import click
from msgspec.structs import replace

from snapctl import Key, Kind, SnapctlError, metadata_only
from snapctl_controllers.api.backups import NO_DRIVER, ApplicationBackup, BackupStatus, BackupVolume, ResourceEntry
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.commands.backup.restore_actions import FAIL, REPLACE, UNKNOWN, ActionRules
from snapctl_controllers.commands.backup.restore_request import RestoreRequest
from snapctl_controllers.commands.backup.summary import namespaces_of
from snapctl_controllers.commands.common.bucket_data import claim_of, omits_volumes
from snapctl_controllers.commands.common.display import Report, plain, say, show_table
from snapctl_controllers.commands.common.session import Namespace, Session
from snapctl_controllers.common.kinds import CLAIM, VOLUME, Manifest

_MOST_IN_QUESTION = 20
_STYLES = {REPLACE: "bold red", FAIL: "bold red", UNKNOWN: "yellow"}


class PlannedObject(Report):
    """One object under its new name, and what the restore would do with it."""

    action: str
    kind: str
    namespace: str | None
    name: str
    note: str


class PlanReport(Report):
    """The output of `snapctl backup restore --dry-run`."""

    namespace: str
    backup: str
    complete: bool
    """False if the status does not list everything, or the user may not see everything."""
    objects: list[PlannedObject]
    warnings: list[str]

    @property
    def would_fail(self) -> bool:
        return any(each.action == FAIL for each in self.objects)


async def build_report(session: Session, request: RestoreRequest) -> tuple[PlanReport, str]:
    """The plan, and the UID of the backup that it is for."""
    backup = await request.checked_backup(session)
    status, live = backup.status or BackupStatus(), _LiveNames(session)
    mapping = request.namespaces or {name: name for name in namespaces_of(backup)}
    rules, objects = ActionRules(request, await _location_secret(backup, session)), []
    for name in mapping.values():
        found = await session.named(Namespace, name)
        action, note = rules.for_namespace(None if found is None else bool(found))
        objects.append(PlannedObject(action, "Namespace", None, name, note))
    volumes = {claim_of(each): each for each in status.volumes}
    unlisted = None if omits_volumes(backup) else BackupVolume(driver_name=NO_DRIVER)  # as for a claim that was Pending
    for stored in _entries(status):
        if stored.namespace and stored.namespace not in mapping:
            continue
        entry = replace(stored, namespace=mapping.get(stored.namespace, ""))
        if (entry.group, entry.kind) == ("", CLAIM.name):
            volume = volumes.get(Key(stored.namespace, stored.name), unlisted)
            action, note = rules.for_claim(volume, await live.has(entry))
        else:
            action, note = rules.for_object(entry, await live.has(entry))
        objects.append(PlannedObject(action, entry.kind, entry.namespace or None, entry.name, note))
    is_cut_short = bool(status.large_resource_enabled) or len(status.resources) < (status.resource_count or 0)
    if is_cut_short:
        session.warn(
            "the backup is too large for its status to list everything, so the restore does more than is shown"
        )
    if unknown := sum(each.action == UNKNOWN for each in objects):
        session.warn(f"you may not see whether {unknown} of the objects exist")
    if any(each.action == REPLACE and each.kind == CLAIM.name for each in objects):
        session.warn("the pods that use a replaced claim are stopped while its volume is swapped")
    report = PlanReport(
        session.namespace, backup.metadata.name, not (is_cut_short or unknown), objects, session.warnings
    )
    return report, backup.metadata.uid


def _entries(status: BackupStatus) -> list[ResourceEntry]:
    """Each object and claim that the status lists, with "" for the core group. Volumes come with their claims."""
    keys = map(claim_of, status.volumes)
    claims = [ResourceEntry(kind=CLAIM.name, namespace=key.namespace, name=key.name) for key in keys]
    entries = [replace(each, group="") if each.group == "core" else each for each in status.resources]
    by_name = {(each.group, each.kind, each.namespace, each.name): each for each in (*claims, *entries)}
    return [each for each in by_name.values() if (each.group, each.kind) != ("", VOLUME.name)]


async def _location_secret(backup: ApplicationBackup, session: Session) -> Key | None:
    found = await session.named(BackupLocation, backup.spec.backup_location)
    if found == []:
        raise SnapctlError(
            f"BackupLocation {backup.spec.backup_location} does not exist; create it, to restore from it"
        )
    return Key(session.namespace, found[0].location.secret_config) if found else None


class _LiveNames:
    """The names of the objects in the cluster. It lists each kind once for each namespace, and reads only metadata."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._kinds: dict[str, Sequence[Kind[Manifest]] | None] = {}
        self._names: dict[tuple[str, str, str], set[str] | None] = {}

    async def has(self, entry: ResourceEntry) -> bool | None:
        """Whether the object exists, or None if the user cannot find out."""
        key = entry.group, entry.kind, entry.namespace
        if key not in self._names:
            self._names[key] = await self._list(*key)
        names = self._names[key]
        return None if names is None else entry.name in names

    async def _list(self, group: str, name: str, namespace: str) -> set[str] | None:
        if group not in self._kinds:
            try:
                self._kinds[group] = await self._session.client.discover(group)
            except (SnapctlError, ValueError) as error:
                self._session.warn(str(error))
                self._kinds[group] = None
        served = self._kinds[group]
        kind = next((each for each in served or () if each.name == name), None)
        if kind is None:  # its CRD is restored first
            return None if served is None else set()
        found = await self._session.list(metadata_only(kind), namespace or None, quiet=True)
        return None if found is None else {it.metadata.name for it in found if not it.metadata.deletion_timestamp}


def show(report: PlanReport) -> None:
    rows = (
        (plain(it.action, _STYLES.get(it.action, "")), it.kind, it.namespace or "-", it.name, it.note)
        for it in report.objects
    )
    show_table(["ACTION", "KIND", "NAMESPACE", "NAME", "NOTE"], rows)
    counts = ", ".join(f"{action} {count}" for action, count in Counter(it.action for it in report.objects).items())
    say(f"Nothing was changed ({counts or 'no objects'}).", err=True)


def confirm(report: PlanReport) -> None:
    """Show each claim that may be replaced, and a few other objects, and ask. Raises unless the user agrees."""
    at_risk = [each for each in report.objects if each.action in (REPLACE, UNKNOWN, FAIL)]
    at_risk.sort(key=lambda each: each.kind != CLAIM.name)
    shown = max(_MOST_IN_QUESTION, sum(each.kind == CLAIM.name for each in at_risk))
    for it in at_risk[:shown]:
        say(plain(it.action, _STYLES[it.action]), f"{it.kind} {Key(it.namespace or '', it.name)}: {it.note}", err=True)
    if (more := len(at_risk) - shown) > 0:
        say(f"... and {more} more; --dry-run lists them all.", err=True)
    if report.complete and not at_risk:
        say("Nothing that exists now would be replaced.", err=True)
    if not click.confirm(f"Restore backup {report.backup}, and replace what exists?", err=True):
        raise SnapctlError("the restore was not confirmed, so nothing was changed")
