"""Finding out from a rollback's spec which snapshot goes back into which claim."""

from collections.abc import Mapping

from snapctl import Client, Key, MissingKindError, printable
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import GroupStatus, VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import FOUND_DAMAGED
from snapctl_controllers.api.rollbacks import RollbackSpec
from snapctl_controllers.api.snapshots import SnapshotStatus
from snapctl_controllers.common.binding import bound_name, points_back
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.groups import group_content_name, is_content_of, is_member
from snapctl_controllers.common.names import is_namespace_name, is_object_name

# That many fit into the record's annotation, whatever their names.
MAX_CLAIMS = 150
NOT_READY = "SnapshotNotReady"


def source_namespace(spec: RollbackSpec, home: str, *, is_trusted: bool) -> str:
    """The namespace of the snapshots and claims. Raises `FatalError` if anything in the spec is not valid."""
    if bool(spec.source_name) == bool(spec.pvcs):
        raise FatalError("set either spec.sourceName or spec.pvcs, and not both")
    if spec.group_snapshot and spec.pvcs:
        raise FatalError("spec.groupSnapshot goes with spec.sourceName, and not with spec.pvcs; remove it")
    field = "spec.pvcs" if spec.pvcs else "spec.sourceName"
    for name in [*spec.pvcs, *spec.pvcs.values()] or [spec.source_name]:
        if not is_object_name(name):
            raise FatalError(f"{field} has {name[:253]!r}, which is not the name of an object; correct it")
    _check_count(len(spec.pvcs))
    namespace = spec.source_namespace or home
    if not is_namespace_name(namespace):
        raise FatalError(f"spec.sourceNamespace {namespace[:63]!r} is not the name of a namespace; correct it")
    if namespace != home and not is_trusted:
        raise FatalError(
            f"spec.sourceNamespace is {namespace}, but only the admin namespace reaches others; create it there"
        )
    return namespace


async def snapshots_by_claim(spec: RollbackSpec, namespace: str, client: Client) -> Mapping[str, VolumeSnapshot]:
    """Read the snapshot for each claim. Raises `Blocked` for a group that is not ready yet, or else `FatalError`."""
    if spec.pvcs:
        return {claim: await _snapshot(Key(namespace, name), client) for claim, name in sorted(spec.pvcs.items())}
    key = Key(namespace, spec.source_name)
    found: dict[str, VolumeSnapshot] = {}
    for snapshot in await _members(key, client) if spec.group_snapshot else [await _snapshot(key, client)]:
        if not (claim := snapshot.spec.source.persistent_volume_claim_name):
            raise FatalError(f"snapshot {Key.of(snapshot)} does not say which claim it is of; name both in spec.pvcs")
        if found.setdefault(claim, snapshot) is not snapshot:
            raise FatalError(f"group snapshot {key} has two members of claim {claim}; choose with spec.pvcs")
    _check_count(len(found))
    return dict(sorted(found.items()))


async def ready_content(snapshot: VolumeSnapshot, client: Client) -> VolumeSnapshotContent:
    """Read the content of a snapshot that can be restored. Raises `Blocked` if it may yet be, or else `FatalError`."""
    key, name = Key.of(snapshot), bound_name(snapshot)
    if snapshot.metadata.deletion_timestamp:
        raise FatalError(f"snapshot {key} is being deleted; roll back to another")
    content = await client.find(VolumeSnapshotContent, name) if name else None
    if content and not points_back(content, snapshot):
        content = None
    if content and FOUND_DAMAGED in content.metadata.annotations and not content.ready:
        raise FatalError(f"snapshot {key} is damaged{_error_in(snapshot.status)}; roll back to another")
    if snapshot.ready and (content is None or content.metadata.deletion_timestamp):
        raise FatalError(f"snapshot {key} has lost its VolumeSnapshotContent; roll back to another")
    if not (snapshot.ready and content and content.ready):
        raise Blocked(NOT_READY, f"waiting for snapshot {key} to be ready{_error_in(snapshot.status)}")
    return content


async def _snapshot(key: Key, client: Client) -> VolumeSnapshot:
    snapshot = await client.find(VolumeSnapshot, key)
    if snapshot is None:
        raise FatalError(f"there is no VolumeSnapshot {key}; name one that exists")
    return snapshot


async def _members(key: Key, client: Client) -> list[VolumeSnapshot]:
    """The members of a ready group, if it has as many as its content has volumes."""
    try:
        group = await client.find(VolumeGroupSnapshot, key)
    except MissingKindError:
        raise FatalError("this cluster has no group snapshots; remove spec.groupSnapshot, or use spec.pvcs") from None
    if group is None:
        raise FatalError(f"there is no VolumeGroupSnapshot {key}; name one that exists")
    if group.metadata.deletion_timestamp:
        raise FatalError(f"group snapshot {key} is being deleted; roll back to another")
    if not group.ready:
        raise Blocked(NOT_READY, f"waiting for group snapshot {key} to be ready{_error_in(group.status)}")
    content = await client.find(VolumeGroupSnapshotContent, group_content_name(group))
    if content is None or not is_content_of(content, group):
        raise FatalError(f"group snapshot {key} has lost its content, so it may lack members; name them in spec.pvcs")
    source = content.spec.source
    imported = source.group_snapshot_handles.volume_snapshot_handles if source.group_snapshot_handles else ()
    expected = max(len(source.volume_handles or imported), 1)
    members = [each for each in await client.list(VolumeSnapshot, key.namespace) if is_member(each, group)]
    if len(members) != expected:
        raise FatalError(
            f"group snapshot {key} should have {expected} members, and has {len(members)}; "
            "to roll back only some claims, name them in spec.pvcs"
        )
    return members


def _check_count(claims: int) -> None:
    if claims > MAX_CLAIMS:
        raise FatalError(f"one rollback takes at most {MAX_CLAIMS} claims, and this has {claims}; split it up")


def _error_in(status: SnapshotStatus | GroupStatus | None) -> str:
    message = status and status.error and status.error.message
    return f" ({printable(' '.join(message.split()))[:500]})" if message else ""
