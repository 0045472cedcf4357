"""Reading all the restore points of a claim or a StatefulSet from the cluster."""

from dataclasses import dataclass

from snapctl import metadata_only
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot
from snapctl_controllers.api.keys import BACKUP_UID
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.commands.common.applications import Application
from snapctl_controllers.commands.common.backup_points import read_backup_points
from snapctl_controllers.commands.common.restore_points import Catalogue, Point, newest_first
from snapctl_controllers.commands.common.rollbacks import read_rollbacks
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import StoredData


@dataclass(frozen=True)
class Timeline:
    """An application's restore points, newest first, and what they were found in."""

    application: Application
    catalogue: Catalogue
    points: list[Point]


async def read_catalogue(session: Session) -> Catalogue:
    """Read the namespace's snapshots, which the user must be allowed to list, and whatever else tells of them."""
    namespace = session.namespace
    snapshots = await session.list(VolumeSnapshot, namespace)
    if not snapshots:
        await session.client.source(VolumeSnapshot, namespace=namespace).list(limit=1, token="")  # to raise its error
    contents = await session.list(VolumeSnapshotContent, quiet=True)
    schedules = await session.list(metadata_only(VolumeSnapshotSchedule), namespace, quiet=True)
    return Catalogue(
        StoredData(snapshots, contents),
        await session.list(VolumeGroupSnapshot, namespace, quiet=True) or (),
        {each.metadata.uid: each.metadata.name for each in schedules or ()},
        await read_rollbacks(session, namespace),
    )


async def read_timeline(session: Session, application: Application, catalogue: Catalogue) -> Timeline:
    """Read the points. A backup stands for its own snapshots, unless the user may not list it."""
    backups = await read_backup_points(session, application, catalogue.data)
    points = [
        point
        for point in catalogue.points(application)
        if not any(each.metadata.labels.get(BACKUP_UID) in backups for each in point.snapshots.values())
    ]
    return Timeline(application, catalogue, newest_first([*points, *backups.values()]))
