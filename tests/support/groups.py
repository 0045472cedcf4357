"""Group snapshots for one test, with a scripted stand-in for the group half of csi-snapshotter and its driver."""

import time

from snapctl import Controller, Key, ObjectMeta, from_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotClass, VolumeGroupSnapshotContent
from snapctl_controllers.common.groups import group_content_name, is_member
from tests.support import upstream
from tests.support.storage import built_in

APP = {"app": "db"}


class GroupSidecar:
    """Like the real one, it writes the list of members once, and cannot delete a group without that list."""

    def __init__(self, driver):
        self.stored = set()
        self.cuts = []
        self.ready = True
        self.controller = Controller(
            VolumeGroupSnapshotContent,
            self._reconcile,
            name="group-sidecar",
            when=lambda _, new: new is not None and new.spec.driver == driver,
        )

    async def _reconcile(self, content, ctx):
        annotations, source = content.metadata.annotations, content.spec.source
        released = keys.GROUP_BEING_DELETED in annotations and keys.GROUP_BEING_CREATED not in annotations
        if content.metadata.deletion_timestamp and released:
            status = content.status
            if content.spec.deletion_policy == "Delete" and status and status.volume_group_snapshot_handle:
                if not (status.volume_snapshot_info_list or source.group_snapshot_handles):
                    return
                self.stored -= {info.snapshot_handle for info in status.volume_snapshot_info_list}
            await ctx.change_finalizers(remove=[keys.GROUP_CONTENT_FINALIZER])
        elif source.group_snapshot_handles:
            handle = source.group_snapshot_handles.volume_group_snapshot_handle
            await self._report(content, ctx, volumeGroupSnapshotHandle=handle)
        elif not (content.status and content.status.volume_group_snapshot_handle):
            uid = content.spec.volume_group_snapshot_ref.uid
            common = {"creationTime": time.time_ns(), "restoreSize": 2**30, "readyToUse": self.ready}
            infos = [{"volumeHandle": it, "snapshotHandle": f"{it}@{uid}", **common} for it in source.volume_handles]
            await self._report(content, ctx, volumeGroupSnapshotHandle=f"group-{uid}", volumeSnapshotInfoList=infos)
            self.stored |= {info["snapshotHandle"] for info in infos}
            self.cuts.append(uid)

    async def _report(self, content, ctx, **status):
        if not content.ready:
            status |= {"creationTime": "2024-05-06T07:08:09Z", "readyToUse": self.ready}
            await ctx.client.patch(content, {"status": status}, subresource="status", guard=True)


class Groups:
    def __init__(self, storage):
        self.storage, self.cluster, self.client = storage, storage.cluster, storage.client
        self.sidecar = GroupSidecar(storage.driver)

    async def install(self):
        await self.cluster.install(*(upstream.GROUP_CRDS if upstream.AVAILABLE else built_in("group")))

    def running(self, *, flags=None, **options):
        controllers = built_in("snapshot", "content", "group", **(flags or {}))
        options = {"resync": 0, "client": self.storage.controllers_client, **options}
        return self.cluster.running(*controllers, **options)

    def running_sidecar(self):
        return self.cluster.running(self.sidecar.controller, self.storage.sidecar.controller)

    async def add_class(self, name="class", *, policy="Delete", default=True, driver=None, parameters=None):
        annotations = {keys.IS_DEFAULT_GROUP_CLASS: "true"} if default else {}
        return await self.client.create(
            VolumeGroupSnapshotClass(
                metadata=ObjectMeta(name=self.storage.unique(name), annotations=annotations),
                driver=driver or self.storage.driver,
                deletion_policy=policy,
                parameters=parameters or {},
            )
        )

    async def add_claims(self, names="ab", labels=APP, **volume):
        claims = [await self.storage.add_claim(name, **volume) for name in names]
        return [await self.storage.change(claim, {"metadata": {"labels": labels}}) for claim in claims]

    async def add_group(self, name="group", *, selector=None, content=None, of_class=None):
        source = {"selector": {"matchLabels": APP} if selector is None else selector}
        if content:
            source = {"volumeGroupSnapshotContentName": self.storage.unique(content)}
        spec = {"source": source, "volumeGroupSnapshotClassName": of_class and self.storage.unique(of_class)}
        return await self.client.create(from_json(VolumeGroupSnapshot, {"metadata": {"name": name}, "spec": spec}))

    async def add_content(self, name, source, *, group="group", uid=None):
        reference = {"namespace": self.cluster.namespace, "name": group, "uid": uid}
        spec = {"driver": self.storage.driver, "deletionPolicy": "Delete", "source": source}
        manifest = {"metadata": {"name": name}, "spec": spec | {"volumeGroupSnapshotRef": reference}}
        return await self.client.create(from_json(VolumeGroupSnapshotContent, manifest))

    async def ready(self, name="group"):
        return await self.cluster.wait_for(VolumeGroupSnapshot, name, lambda group: group.ready)

    async def failing(self, text, name="group"):
        return await self.cluster.wait_for(VolumeGroupSnapshot, name, lambda group: text in group.status.error.message)

    async def content_of(self, group, condition=lambda _: True):
        return await self.cluster.wait_for(VolumeGroupSnapshotContent, group_content_name(group), condition)

    async def members(self, group):
        """By the name of their claim."""
        found = await self.client.list(VolumeSnapshot, self.cluster.namespace)
        members = [each for each in sorted(found, key=Key.of) if is_member(each, group)]
        return {each.spec.source.persistent_volume_claim_name or each.metadata.name: each for each in members}

    async def left(self):
        """The kind of each snapshot, group and content of this test."""
        kinds = [VolumeSnapshot, VolumeGroupSnapshot]
        found = [each for kind in kinds for each in await self.client.list(kind, self.cluster.namespace)]
        for kind in (VolumeSnapshotContent, VolumeGroupSnapshotContent):
            found += [each for each in await self.client.list(kind) if each.spec.driver == self.storage.driver]
        return sorted(type(each).__name__ for each in found)

    async def all_gone(self):
        async def is_empty():
            return not await self.left()

        await self.cluster.eventually(is_empty)
        assert not self.sidecar.stored

    async def clean_up(self):
        for group in await self.client.list(VolumeGroupSnapshot, self.cluster.namespace):
            await self.storage.force_delete(group)
        for kind in (VolumeGroupSnapshotContent, VolumeGroupSnapshotClass):
            for each in await self.client.list(kind):
                await self.storage.force_delete(each)
