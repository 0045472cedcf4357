"""Creating the ApplicationRestore for `snapctl backup restore`."""

from msgspec.structs import replace

from snapctl import ObjectMeta
from snapctl_controllers.api.backups import ApplicationRestore, RestoreSpec, RestoreStatus
from snapctl_controllers.api.keys import RESTORE_FROM
from snapctl_controllers.commands.backup.following import follow
from snapctl_controllers.commands.backup.restore_request import RestoreRequest
from snapctl_controllers.commands.common.creating import create_named
from snapctl_controllers.commands.common.display import Report, show_warnings
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.common.progress import PENDING


class RestoreReport(Report):
    """The output of `snapctl backup restore`."""

    namespace: str
    name: str
    backup: str
    status: str
    reason: str


async def create_restore(
    session: Session, request: RestoreRequest, wait: bool, timeout: float, *, warn: bool
) -> RestoreReport:
    """Create the restore, and perhaps wait for its end. Without `warn`, the user has seen the warnings already."""
    backup = (await request.checked_backup(session)).metadata.name
    show_warnings(session.warnings if warn else ())
    spec = RestoreSpec(
        backup_name=backup,
        namespace_mapping=request.namespaces,
        storage_class_mapping=request.storage_classes,
        replace_policy="Delete" if request.replace else "Retain",
    )

    def build(metadata: ObjectMeta) -> ApplicationRestore:
        annotations = {RESTORE_FROM: "bucket"} if request.from_bucket else {}
        return ApplicationRestore(metadata=replace(metadata, annotations=annotations), spec=spec)

    restore = await create_named(session, build, None, backup)
    if wait:
        restore = await follow(session, restore, timeout)
    status = restore.status or RestoreStatus()
    return RestoreReport(session.namespace, restore.metadata.name, backup, status.status or PENDING, status.reason)
