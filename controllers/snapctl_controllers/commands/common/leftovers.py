"""Finding leftovers: contents with no snapshot, what a mover has left, and what a restore or rollback has marked."""

from collections.abc import Sequence
from typing import Any

from snapctl import Key, Kind, Resource, metadata_only, untyped
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import SWAP_OWNER, TRANSFER
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.commands.common.display import Report
from snapctl_controllers.commands.common.mover_objects import is_in_transfer
from snapctl_controllers.commands.common.rollbacks import is_at_work, read_rollbacks
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import StoredData
from snapctl_controllers.common.binding import snapshot_key
from snapctl_controllers.common.progress import FINAL
from snapctl_controllers.snapshot.orphans import is_orphaned

_WORKLOADS = [metadata_only(untyped("apps/v1", name)) for name in ("Deployment", "StatefulSet", "ReplicaSet")]
_SWAPPED: Sequence[tuple[Any, str]] = (
    (Claim, "a staging claim of"),
    (Volume, "a claim's old volume, kept by"),
    *((kind, "scaled to 0 by") for kind in _WORKLOADS),
)


class Leftover(Report):
    """An object that may need cleaning up. `namespace` is None for a cluster-scoped one."""

    kind: str
    namespace: str | None
    name: str
    message: str


async def find_leftovers(session: Session, namespace: str | None, data: StoredData) -> list[Leftover]:
    """The leftovers of one namespace, or of all. One warning names the kinds that the user may not list."""
    marked, forbidden = await _marked(session, namespace, SWAP_OWNER)
    forbidden += ["volumesnapshotcontents"] * (data.contents is None) + ["volumesnapshots"] * (data.snapshots is None)
    if forbidden:
        session.warn(f"some leftovers may not be shown: listing {', '.join(forbidden)} is forbidden")
    restores = await session.list(ApplicationRestore, quiet=True) if marked else None
    rollbacks = await read_rollbacks(session, namespace) if marked else []
    swapped = [_leftover(obj, f"{role} {_owner(obj, restores, rollbacks)}") for obj, role in marked]
    return _orphans(session, namespace, data) + await _of_movers(session, namespace, data) + swapped


async def marked_by(restore: ApplicationRestore | VolumeSnapshotRestore, session: Session) -> list[Leftover]:
    """The objects that carry this restore's or rollback's mark, as far as the user may list them."""
    label = f"{SWAP_OWNER}={restore.metadata.uid}"
    marked, forbidden = await _marked(session, None, label)
    if forbidden:
        marked += (await _marked(session, session.namespace, label))[0]
    owner = "restore" if isinstance(restore, ApplicationRestore) else "rollback"
    return list({obj.metadata.uid: _leftover(obj, f"{role} this {owner}") for obj, role in marked}.values())


async def _marked(session: Session, namespace: str | None, labels: str) -> tuple[list[tuple[Resource, str]], list[str]]:
    """The objects of a swap that have these labels, each with its role, and the kinds that may not be listed."""
    marked, forbidden = list[tuple[Resource, str]](), list[str]()
    for kind, role in _SWAPPED:
        found: list[Resource] | None = await session.list(kind, namespace, labels=labels, quiet=True)
        if found is None:
            forbidden.append(f"{Kind.of(kind).name.lower()}s")
        for obj in found or ():
            claim = obj.claim_key if isinstance(obj, Volume) else None
            if namespace is None or claim is None or claim.namespace == namespace:
                marked.append((obj, role))
    return marked, forbidden


def _orphans(session: Session, namespace: str | None, data: StoredData) -> list[Leftover]:
    """The contents whose snapshot, in this namespace or in any, does not exist."""
    if data.snapshots is None:
        return []
    snapshots, found = {Key.of(each): each for each in data.snapshots}, []
    for content in data.contents or ():
        key = snapshot_key(content)
        is_known = namespace in (None, key.namespace) and (VolumeSnapshot, key) not in session.unreadable
        if is_known and TRANSFER not in content.metadata.labels and is_orphaned(content, snapshots.get(key)):
            message = f"it has no snapshot {key}; its data is kept (deletionPolicy {content.spec.deletion_policy})"
            found.append(Leftover("VolumeSnapshotContent", None, content.metadata.name, message))
    return found


async def _of_movers(session: Session, namespace: str | None, data: StoredData) -> list[Leftover]:
    """The claims and lent contents of movers, unless their transfers are known to exist."""
    labelled: list[Resource] = [*(await session.list(Claim, namespace, labels=TRANSFER, quiet=True) or ())]
    lent = (each for each in data.contents or () if TRANSFER in each.metadata.labels)
    labelled += [each for each in lent if namespace in (None, snapshot_key(each).namespace)]
    found = []
    for obj in labelled:
        exists, what = await is_in_transfer(obj, session), f"made for VolumeTransfer {obj.metadata.labels[TRANSFER]}"
        if exists is None:
            found.append(_leftover(obj, f"{what}, which you may not read; it is in use while that exists"))
        elif not exists and await _is_still_there(obj, session):
            found.append(_leftover(obj, f"{what}, which no longer exists"))
    return found


async def _is_still_there(obj: Resource, session: Session) -> bool:
    """False for an object that has gone since it was listed, as when its transfer ended just then."""
    name = f"metadata.name={obj.metadata.name}"
    return bool(await session.list(type(obj), obj.metadata.namespace or None, name, quiet=True))


def _leftover(obj: Resource, message: str) -> Leftover:
    return Leftover(Kind.of(type(obj)).name, obj.metadata.namespace or None, obj.metadata.name, message)


def _owner(
    obj: Resource, restores: Sequence[ApplicationRestore] | None, rollbacks: Sequence[VolumeSnapshotRestore]
) -> str:
    """The restore or rollback that has marked the object, and how far it is, as text."""
    uid = obj.metadata.labels[SWAP_OWNER]
    if rollback := next((each for each in rollbacks if each.metadata.uid == uid), None):
        return f"rollback {Key.of(rollback)}, which {'is still under way' if is_at_work(rollback) else 'has ended'}"
    restore = next((each for each in restores or () if each.metadata.uid == uid), None)
    if restore is None:
        return f"the restore with UID {uid}" + ("" if restores is None else ", which no longer exists")
    is_over = restore.status is not None and restore.status.stage == FINAL
    return f"restore {Key.of(restore)}, which {'has ended' if is_over else 'is still under way'}"
