"""Filling a restore's claims, each through a snapshot and a content of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from snapctl import ApiError, Context, Key, ObjectMeta, untyped
from snapctl_controllers.api import (
    ContentSource,
    ContentSpec,
    SnapshotReference,
    SnapshotSource,
    SnapshotSpec,
    VolumeSnapshot,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.backups import ApplicationRestore, RestoreVolume
from snapctl_controllers.api.keys import MANAGED_BY, RESTORE, RESTORE_UID, RESTORED_BY
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.archive.contents import stored_as
from snapctl_controllers.common.binding import points_back
from snapctl_controllers.common.progress import IN_PROGRESS, PENDING, RETAINED, SUCCESSFUL, Failure
from snapctl_controllers.common.specs import replaces
from snapctl_controllers.restore.plan import Filling, Plan, PlannedVolume


async def advance_volumes(restore: ApplicationRestore, plan: Plan, ctx: Context) -> list[RestoreVolume]:
    """No claim is replaced until the storage has confirmed every snapshot."""
    with _refusal_is_failure():
        problems = [
            await _offer(each.filling, each.target, restore, ctx) if each.filling else "" for each in plan.volumes
        ]
        if any(problems):
            return [_entry(each, PENDING, problem) for each, problem in zip(plan.volumes, problems, strict=True)]
        uid = restore.metadata.uid
        claims = {each.target: ctx.cache[Claim].get(each.target.name, each.target.namespace) for each in plan.volumes}
        old = [
            (claim, each.filling)
            for each in plan.volumes
            if each.filling and (claim := claims[each.target]) and claim.metadata.annotations.get(RESTORED_BY) != uid
        ]
        if old and replaces(plan.spec):
            await _clear_the_way(old, plan, ctx)
        return [await _fill(each, claims[each.target], uid, ctx) for each in plan.volumes]


async def _offer(filling: Filling, target: Key, restore: ApplicationRestore, ctx: Context) -> str:
    """What the claim still waits for."""
    source, labels = filling.content, {RESTORE_UID: restore.metadata.uid}
    content = ctx.cache[VolumeSnapshotContent].get(filling.content_name)
    if content is None:
        driver, handle = stored_as(source) or ("", "")
        node = {key: value for key, value in source.metadata.labels.items() if key == MANAGED_BY}
        content = await ctx.client.create(
            VolumeSnapshotContent(
                metadata=ObjectMeta(
                    name=filling.content_name, labels={**labels, **node}, annotations={RESTORE: str(Key.of(restore))}
                ),
                spec=ContentSpec(
                    driver=driver,
                    deletion_policy="Retain",
                    source=ContentSource(snapshot_handle=handle),
                    source_volume_mode=source.spec.source_volume_mode,
                    volume_snapshot_ref=SnapshotReference(namespace=target.namespace, name=filling.snapshot_name),
                ),
            )
        )
    snapshot = ctx.cache[VolumeSnapshot].get(filling.snapshot_name, target.namespace) or await ctx.client.create(
        VolumeSnapshot(
            metadata=ObjectMeta(name=filling.snapshot_name, namespace=target.namespace, labels=labels),
            spec=SnapshotSpec(source=SnapshotSource(volume_snapshot_content_name=filling.content_name)),
        )
    )
    if content.ready and snapshot.ready and points_back(content, snapshot):
        return ""
    error = (content.status and content.status.error) or (snapshot.status and snapshot.status.error)
    if error and error.message:
        return error.message[:300]
    return f"waiting for driver {content.spec.driver} to find the snapshot"


async def _clear_the_way(old: list[tuple[Claim, Filling]], plan: Plan, ctx: Context) -> None:
    old = [(claim, filling) for claim, filling in old if claim.metadata.deletion_timestamp is None]
    for claim, filling in old:
        await _rehearse(filling, claim.metadata.namespace, ctx)
    namespaces = {claim.metadata.namespace for claim, _ in old}
    for entry in plan.workloads:
        kind = untyped(f"{entry.group}/{entry.version}", entry.kind, plural=f"{entry.kind.lower()}s")
        if entry.namespace in namespaces and (workload := await ctx.client.find(kind, entry.name, entry.namespace)):
            await ctx.client.delete(workload)
    for claim, _ in old:
        await ctx.client.delete(claim)


async def _rehearse(filling: Filling, namespace: str, ctx: Context) -> None:
    """The server checks a claim before it notices that the name is taken. A quota has room once the old one goes."""
    path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
    try:
        await ctx.client.request("POST", path, params={"dryRun": "All"}, body=filling.claim)
    except ApiError as error:
        if error.code != 409 and "exceeded quota" not in str(error):
            raise


async def _fill(volume: PlannedVolume, claim: Claim | None, restore_uid: str, ctx: Context) -> RestoreVolume:
    if volume.filling is None:
        return _entry(volume, RETAINED, "a claim of that name exists")
    if claim is None:
        await ctx.client.create(volume.filling.claim)
    elif claim.metadata.annotations.get(RESTORED_BY) != restore_uid:
        return _entry(volume, PENDING, "waiting for the old claim to go; stop the pods that use it")
    elif claim.phase == "Bound":
        return replace(_entry(volume, SUCCESSFUL, ""), restore_volume=claim.spec.volume_name)
    if volume.filling.waits_for_a_pod:
        return _entry(volume, SUCCESSFUL, "its StorageClass fills it when the first pod uses it")
    return _entry(volume, IN_PROGRESS, "waiting for the claim to be bound; see its events")


def _entry(volume: PlannedVolume, status: str, reason: str) -> RestoreVolume:
    stored = volume.stored
    return RestoreVolume(
        persistent_volume_claim=stored.persistent_volume_claim,
        persistent_volume_claim_uid=stored.persistent_volume_claim_uid,
        source_namespace=stored.namespace,
        source_volume=stored.volume,
        driver_name=stored.driver_name,
        total_size=stored.total_size,
        status=status,
        reason=reason,
    )


@contextmanager
def _refusal_is_failure() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.code not in (400, 422):
            raise
        raise Failure(str(error)) from None
