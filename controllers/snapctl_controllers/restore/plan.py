"""Planning what a restore will do with its volumes. Planning reads every file of the backup, and changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from snapctl import Context, Key, from_json
from snapctl_controllers.api import VolumeSnapshotContent
from snapctl_controllers.api.backups import BackupVolume, ResourceEntry, RestoreSpec
from snapctl_controllers.api.keys import BACKUP_UID, IS_DEFAULT_STORAGE_CLASS, RESTORED_BY
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.archive import files
from snapctl_controllers.archive.contents import CONTENTS_BY_HANDLE, owner_of, restore_of, snapshot_name
from snapctl_controllers.common import kinds
from snapctl_controllers.common.binding import driver_and_handle, snapshot_key
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.names import uid_tail
from snapctl_controllers.common.progress import SUCCESSFUL
from snapctl_controllers.drivers.restore_checks import requested_bytes
from snapctl_controllers.restore.permissions import RestorePermissions
from snapctl_controllers.restore.rewriting import for_target_namespace
from snapctl_controllers.restore.source import BackupSource, objects_of_kind
from snapctl_controllers.restore.validation import replaces_existing
from snapctl_controllers.volumes.claims import unbound_claim
from snapctl_controllers.volumes.filling import ClaimToFill
from snapctl_controllers.volumes.replacement import check_replacement

USE_DEFAULT_CLASS = "use-default-storage-class"


@dataclass(frozen=True)
class PlannedVolume:
    """One claim of the backup, the name that it is restored under, and how it is filled."""

    stored: BackupVolume
    target: Key
    to_fill: ClaimToFill | None
    """None if a claim of that name exists, and is retained."""


@dataclass(frozen=True)
class Plan:
    """Everything that the Volumes stage of a restore needs, so that it downloads nothing while it waits."""

    spec: RestoreSpec
    volumes: Sequence[PlannedVolume]
    workloads: Sequence[ResourceEntry]
    """The backup's workloads, in their new namespaces. Their pods would keep a claim from being replaced."""
    missing_classes: Sequence[Manifest]
    """The backup's StorageClasses that this cluster lacks, and that are to be created."""


async def make_plan(source: BackupSource, restore_uid: str, ctx: Context) -> Plan:
    """Check the whole restore and plan its volumes. Raises `FatalError` if it cannot succeed, or would lose data."""
    permissions = await RestorePermissions.of(source, ctx.client)
    async for _ in objects_of_kind(source.archive, files.CRDS, kinds.CRD):
        pass
    claims, workloads, unseen = [], [], list(source.spec.include_resources)
    async for obj in source.objects():
        unseen = [entry for entry in unseen if not kinds.entry_matches(entry, obj)]
        if kinds.built_in_kind(obj) == kinds.CLAIM.name:
            if reason := permissions.why_not_allowed(obj):
                raise FatalError(f"claim {obj['metadata']['name']}: {reason}")
            claims.append(obj)
        elif kinds.is_workload(obj) and not permissions.why_not_allowed(obj):
            workloads.append(kinds.entry_of(for_target_namespace(obj, source.mapping, restore_uid)))
    for entry in unseen:
        raise FatalError(
            f"spec.includeResources: {entry.kind} {Key(entry.namespace, entry.name)} is not among the objects "
            "to restore; name it as in the backup's status.resources"
        )
    planner = await _VolumePlanner.of(source, restore_uid, ctx)
    volumes = [await planner.volume(claim) for claim in claims]
    if replaces_existing(source.spec):
        refilled = {each.target for each in volumes if each.to_fill}
        await check_replacement(
            source.objects(), source.mapping, refilled, workloads, restore_uid, permissions.catalog, ctx.client
        )
    return Plan(source.spec, volumes, workloads, list(planner.missing_classes.values()))


def _is_preexisting(claim: Claim, restore_uid: str) -> bool:
    """Whether the claim was not created by this restore, and is not being deleted."""
    return claim.metadata.annotations.get(RESTORED_BY) != restore_uid and claim.metadata.deletion_timestamp is None


class _VolumePlanner:
    """Finds the snapshot and the StorageClass for each claim of a backup."""

    def __init__(
        self, source: BackupSource, restore_uid: str, stored_classes: Mapping[str, Manifest], ctx: Context
    ) -> None:
        self._source, self._restore_uid, self._stored_classes, self._ctx = source, restore_uid, stored_classes, ctx
        self._volumes = {
            Key(each.namespace, each.persistent_volume_claim): each
            for each in source.stored.volumes
            if each.status == SUCCESSFUL
        }
        self._own_contents: dict[Key, VolumeSnapshotContent] = {}
        self._stored_contents: Mapping[str, VolumeSnapshotContent] = {}
        self.missing_classes: dict[str, Manifest] = {}

    @staticmethod
    async def of(source: BackupSource, restore_uid: str, ctx: Context) -> "_VolumePlanner":
        """Build a planner from the backup's files, and from the contents in this cluster that belong to it."""
        archive, origin = source.archive, source.archive.origin
        classes = {}
        if source.stored.volumes:  # Stork writes these two files only for a backup with volumes
            async for each in objects_of_kind(archive, files.STORAGE_CLASSES, kinds.STORAGE_CLASS):
                classes[each["metadata"]["name"]] = each
        planner = _VolumePlanner(source, restore_uid, classes if source.trusted else {}, ctx)
        if source.stored.volumes:
            planner._stored_contents = (await archive.read_snapshots()).volume_snapshot_contents
            async for content in ctx.client.iterate(VolumeSnapshotContent, labels={BACKUP_UID: origin.uid}):
                if owner_of(content) == origin:
                    planner._own_contents[snapshot_key(content)] = content
        return planner

    async def volume(self, claim: Manifest) -> PlannedVolume:
        """Plan one claim: keep the one that exists, or fill a new one."""
        source, old = self._source, Key(claim["metadata"]["namespace"], claim["metadata"]["name"])
        target = Key(source.mapping[old.namespace], old.name)
        try:
            stored = self._volumes.get(old)
            if stored is None:
                raise FatalError("the backup has no snapshot of it; leave it out with spec.includeResources")
            existing = await self._ctx.client.find(Claim, target)
            if existing and not replaces_existing(source.spec) and _is_preexisting(existing, self._restore_uid):
                return PlannedVolume(stored, target, None)
            return PlannedVolume(stored, target, await self._claim_to_fill(claim, stored))
        except FatalError as failure:
            raise FatalError(f"claim {old}: {failure}") from None

    async def _claim_to_fill(self, claim: Manifest, stored: BackupVolume) -> ClaimToFill:
        """Build the new claim, large enough for the snapshot and of a class that can restore it."""
        content = self._content(stored)
        try:
            typed = from_json(Claim, claim)
            size = requested_bytes(typed)
        except ValueError:
            raise FatalError("it is damaged in the backup; use another backup") from None
        storage_class = await self._storage_class(typed.class_name)
        if storage_class.provisioner != content.spec.driver:  # it might bind an empty volume
            raise FatalError(
                f"StorageClass {storage_class.metadata.name} cannot restore a snapshot of {content.spec.driver}; "
                "name a class of that driver in spec.storageClassMapping"
            )
        suffix = f"{uid_tail(self._restore_uid)}-{uid_tail(content.spec.volume_snapshot_ref.uid or '')}"
        claim = for_target_namespace(claim, self._source.mapping, self._restore_uid)
        claim = unbound_claim(claim, storage_class.metadata.name, f"restore-vs-{suffix}")
        if content.status and (content.status.restore_size or 0) > size:
            claim["spec"]["resources"] = {"requests": {"storage": str(content.status.restore_size)}}
        waits = storage_class.volume_binding_mode == "WaitForFirstConsumer"
        return ClaimToFill(claim, content, f"restore-vs-{suffix}", f"restore-vsc-{suffix}", waits)

    def _content(self, stored: BackupVolume) -> VolumeSnapshotContent:
        """The content that holds a volume's data: the backup's own in this cluster, else the one in its files."""
        source = self._source
        if source.synced and not source.by_admin:
            raise FatalError(
                "the volumes of a synced backup can be restored only from the admin namespace; "
                "ask an administrator, or leave the claim out with spec.includeResources"
            )
        name = snapshot_name(source.archive.origin.uid, stored.persistent_volume_claim_uid)
        own = self._own_contents.get(Key(stored.namespace, name))
        if own and own.metadata.deletion_timestamp is None and driver_and_handle(own):
            return own
        # Made in another cluster, or by Stork: only the bucket knows the handle.
        content = self._stored_contents.get(stored.backup_id) if source.by_admin and own is None else None
        found = driver_and_handle(content) if content else None
        if content is None or found is None:
            raise FatalError("no snapshot of it belongs to this backup; use another backup")
        holders = self._ctx.cache[VolumeSnapshotContent].by(CONTENTS_BY_HANDLE, found[1])
        if not source.trusted and any(restore_of(each) is None for each in holders):
            raise FatalError("the bucket names a snapshot that belongs to something else; use another backup")
        return content

    async def _storage_class(self, old: str) -> StorageClass:
        """The StorageClass for a claim whose class was `old`, after spec.storageClassMapping."""
        name = self._source.spec.storage_class_mapping.get(old, old)
        if name == USE_DEFAULT_CLASS:
            classes = await self._ctx.client.list(StorageClass)
            defaults = [each for each in classes if each.metadata.annotations.get(IS_DEFAULT_STORAGE_CLASS) == "true"]
            if len(defaults) != 1:
                raise FatalError(
                    f"there are {len(defaults)} default StorageClasses; name one in spec.storageClassMapping"
                )
            return defaults[0]
        if found := await self._ctx.client.find(StorageClass, name):
            return found
        if name not in self._stored_classes:
            raise FatalError(f"StorageClass {name!r} does not exist; name another in spec.storageClassMapping")
        self.missing_classes[name] = self._stored_classes[name]
        return from_json(StorageClass, self._stored_classes[name])
