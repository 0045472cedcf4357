"""Creating and deleting a driver's snapshots, as the csi-snapshotter sidecar does for a CSI driver."""

import msgspec
from msgspec.structs import replace

from snapctl import ConflictError, Context, LeadershipLostError, SnapctlError
from snapctl_controllers.api import ContentStatus, SnapshotError, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.keys import (
    BEING_CREATED,
    BEING_DELETED,
    CONTENT_FINALIZER,
    DRIVER_WARNING,
    GROUP_HANDLE,
    HOSTNAME,
    MANAGED_BY,
    RESERVED_PARAMETER_PREFIX,
    SECRET_NAME,
    SECRET_NAMESPACE,
    SNAPSHOT_FOLDER,
)
from snapctl_controllers.api.records import SnapshotFolder
from snapctl_controllers.api.storage import Secret
from snapctl_controllers.common.binding import handle_of
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.drivers.damage import mark_sharers
from snapctl_controllers.drivers.host import DriverHost
from snapctl_controllers.drivers.protocol import FLAWED, DamagedSnapshotError, DriverError, Snapshot

_POLL_SECONDS = 0.2, 30.0


class Snapshotter:
    """Calls the driver for each of its VolumeSnapshotContents, and writes the result to the content's status."""

    def __init__(self, host: DriverHost) -> None:
        self._host = host
        self._driver = host.driver

    def serves(self, content: VolumeSnapshotContent) -> bool:
        """Whether the content is for this driver and, if the driver is node-local, for this node."""
        if content.spec.driver != self._driver.name:
            return False
        if not self._driver.node_local:
            return True
        if handle := handle_of(content):
            return self._driver.is_here(handle)
        node = content.metadata.labels.get(MANAGED_BY)
        return node is None or self._host.is_named(node)

    async def reconcile(self, content: VolumeSnapshotContent, ctx: Context) -> None:
        """Delete the data of a deleted content, or advance a content that is not ready."""
        if not self.serves(content):
            return
        unbound = content.spec.source.snapshot_handle is not None and not content.spec.volume_snapshot_ref.uid
        if content.metadata.deletion_timestamp and (unbound or BEING_DELETED in content.metadata.annotations):
            await self._delete(content, ctx)
        elif content.ready:
            await _set_being_created(content, False, ctx)
            if warning := content.metadata.annotations.get(DRIVER_WARNING):
                ctx.warn(FLAWED, warning, lasting=True)
        elif handle_of(content) or not _is_group_member(content):
            await self._advance(content, ctx)

    async def _advance(self, content: VolumeSnapshotContent, ctx: Context) -> None:
        """Find or create the snapshot, write its state to the status, and poll until it is ready."""
        status = content.status or ContentStatus()
        try:
            secrets = await self._secrets(content, ctx)
            if handle := handle_of(content):
                snapshot = await self._driver.describe_snapshot(handle, secrets)
            elif found := await self._driver.find_snapshot(_name(content), secrets):
                snapshot = found
            else:
                parameters = await self._parameters(content, ctx)
                if BEING_CREATED in content.metadata.annotations:
                    await confirm_unchanged(content, ctx)  # nothing would ever delete the data of one that is gone
                # From here on a snapshot may exist, and the claim must stay.
                content = await _set_being_created(content, True, ctx)
                volume = content.spec.source.volume_handle or ""
                snapshot = await self._driver.create_snapshot(_name(content), volume, parameters, secrets)
        except (ConflictError, LeadershipLostError):
            raise
        except Exception as error:
            message = _describe(error)
            reason = "SnapshotContentCheckandUpdateFailed" if content.status else "SnapshotCreationFailed"
            ctx.warn(reason, message, lasting=True)
            if not (status.error and status.error.message == message):
                failure = SnapshotError(time=ctx.now().replace(microsecond=0), message=message)
                content = await ctx.client.set_status(content, replace(status, ready_to_use=False, error=failure))
            if isinstance(error, DriverError):
                await _set_being_created(content, False, ctx)
            if isinstance(error, DamagedSnapshotError):
                await mark_sharers(content, message, ctx)
            raise
        annotations = {DRIVER_WARNING: snapshot.warning} if snapshot.warning else {}
        if snapshot.folder and content.spec.source.volume_handle is not None:
            folder = SnapshotFolder(version=1, node=self._driver.node, path=snapshot.folder)
            annotations[SNAPSHOT_FOLDER] = msgspec.json.encode(folder).decode()
        if not annotations.items() <= content.metadata.annotations.items():
            # Before the status, so that the snapshot is never ready without them.
            content = await ctx.client.patch(content, {"metadata": {"annotations": annotations}}, guard=True)
        content = await ctx.client.set_status(content, _with_snapshot(status, snapshot))
        await _set_being_created(content, False, ctx)
        if not snapshot.ready:
            age = ctx.now() - (content.metadata.creation_timestamp or ctx.now())
            ctx.requeue_after(min(max(age.total_seconds() / 4, _POLL_SECONDS[0]), _POLL_SECONDS[1]))

    async def _delete(self, content: VolumeSnapshotContent, ctx: Context) -> None:
        """Delete the snapshot's data if the policy is Delete, and remove the content's finalizer."""
        if CONTENT_FINALIZER not in content.metadata.finalizers:
            return
        if content.spec.deletion_policy == "Delete" and not _is_group_member(content):
            # A policy that was changed to Retain a moment ago must still save the data.
            await confirm_unchanged(content, ctx)
            try:
                secrets = await self._secrets(content, ctx)
                handle = content.status.snapshot_handle if content.status else None
                if not handle and content.spec.source.volume_handle is not None:
                    found = await self._driver.find_snapshot(_name(content), secrets)
                    handle = found.handle if found else None
                if handle:
                    await self._driver.delete_snapshot(handle, secrets)
            except Exception as error:
                ctx.warn("SnapshotDeleteError", _describe(error), lasting=True)
                raise
            if len(content.metadata.finalizers) > 1:  # it lives on, and must not look restorable
                await ctx.set_status(ContentStatus())
        await ctx.change_finalizers(remove=[CONTENT_FINALIZER])

    async def _parameters(self, content: VolumeSnapshotContent, ctx: Context) -> dict[str, str]:
        """The class's parameters for the driver.

        Raises `DriverError` if the class is missing or the node is unclear.
        """
        class_name = content.spec.volume_snapshot_class_name or ""
        snapshot_class = ctx.cache[VolumeSnapshotClass].get(class_name)
        snapshot_class = snapshot_class or await ctx.client.find(VolumeSnapshotClass, class_name)
        if snapshot_class is None or snapshot_class.driver != self._driver.name:
            raise DriverError(f"driver {self._driver.name} has no VolumeSnapshotClass {class_name!r}; create it")
        anywhere = self._driver.node_local and MANAGED_BY not in content.metadata.labels
        if anywhere and not await self._host.is_only_node(ctx.client):
            raise DriverError(
                "the volume's affinity names no single node, and the cluster has several; "
                f"label this content {MANAGED_BY}=NODE, and give the volume an affinity on {HOSTNAME}"
            )
        return {k: v for k, v in snapshot_class.parameters.items() if not k.startswith(RESERVED_PARAMETER_PREFIX)}

    async def _secrets(self, content: VolumeSnapshotContent, ctx: Context) -> dict[str, bytes]:
        """The data of the Secret that the content names, if the driver needs it."""
        annotations = content.metadata.annotations
        if not (self._driver.needs_secrets and annotations.get(SECRET_NAME) and annotations.get(SECRET_NAMESPACE)):
            return {}
        secret = await ctx.client.get(Secret, annotations[SECRET_NAME], annotations[SECRET_NAMESPACE])
        return dict(secret.data)


def _name(content: VolumeSnapshotContent) -> str:
    """The name under which the driver creates the content's snapshot. It is the same at every attempt."""
    return f"snapshot-{content.spec.volume_snapshot_ref.uid or content.metadata.uid}"


def _is_group_member(content: VolumeSnapshotContent) -> bool:
    in_status = content.status and content.status.volume_group_snapshot_handle
    return bool(in_status) or GROUP_HANDLE in content.metadata.annotations


def _describe(error: Exception) -> str:
    """The text for a status or an event. An unexpected exception may quote a secret, so only its type is shown."""
    return str(error) if isinstance(error, SnapctlError) else f"the driver raised {type(error).__name__}; see its log"


def _with_snapshot(status: ContentStatus, snapshot: Snapshot) -> ContentStatus:
    """The status, updated with what the driver reported. A handle, time or size that is set never changes."""
    return replace(
        status,
        snapshot_handle=status.snapshot_handle or snapshot.handle,
        creation_time=status.creation_time or snapshot.created_ns,
        restore_size=status.restore_size or snapshot.size or None,
        ready_to_use=snapshot.ready,
        error=None,
    )


async def _set_being_created(content: VolumeSnapshotContent, under_way: bool, ctx: Context) -> VolumeSnapshotContent:
    """Set or remove the annotation which says that the driver may be creating the snapshot."""
    if (BEING_CREATED in content.metadata.annotations) == under_way:
        return content
    annotations = {BEING_CREATED: "yes" if under_way else None}
    return await ctx.client.patch(content, {"metadata": {"annotations": annotations}}, guard=under_way)
