"""A scripted stand-in for csi-snapshotter and its driver. It keeps to the sidecar's rules, however harsh."""

import time

from msgspec.structs import replace

from snapctl import Controller
from snapctl_controllers.api import VolumeSnapshotContent
from snapctl_controllers.api.keys import BEING_CREATED, BEING_DELETED, CONTENT_FINALIZER, GROUP_HANDLE


class Sidecar:
    def __init__(self, driver):
        self.stored = set()
        self.created = []
        self.deleted = []
        self.controller = Controller(
            VolumeSnapshotContent,
            self._reconcile,
            name="sidecar",
            when=lambda _, new: new is not None and new.spec.driver == driver,
        )

    async def _reconcile(self, content, ctx):
        annotations = content.metadata.annotations
        if content.metadata.deletion_timestamp and BEING_DELETED in annotations and BEING_CREATED not in annotations:
            handle = content.status and content.status.snapshot_handle
            in_group = content.status and content.status.volume_group_snapshot_handle
            if content.spec.deletion_policy == "Delete" and handle in self.stored and not in_group:
                self.stored.remove(handle)
                self.deleted.append(handle)
            await ctx.change_finalizers(remove=[CONTENT_FINALIZER])
        elif GROUP_HANDLE in annotations:  # a member is only ever polled
            if content.status and content.status.snapshot_handle:
                await ctx.set_status(replace(content.status, ready_to_use=True))
        elif not content.ready:
            handle = content.spec.source.snapshot_handle or f"snapshot-{content.spec.volume_snapshot_ref.uid}"
            if handle not in self.stored:
                self.stored.add(handle)
                self.created.append(handle)
            status = {"snapshotHandle": handle, "creationTime": time.time_ns(), "restoreSize": 2**30}
            await ctx.set_status({**status, "readyToUse": True})
