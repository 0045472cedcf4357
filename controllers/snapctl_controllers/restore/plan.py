"""Planning what a restore will do with its volumes. Planning reads every file of the backup, and changes nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from snapctl import Context, Key, from_json, printable
from snapctl_controllers.api import VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import CSI_DRIVER, NO_DRIVER, ApplicationRestore, BackupVolume, RestoreSpec
from snapctl_controllers.api.keys import BACKUP_UID, IS_DEFAULT_CLASS, IS_DEFAULT_STORAGE_CLASS, RESTORE_FROM
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.archive import files
from snapctl_controllers.archive.contents import CONTENTS_BY_HANDLE, owner_of, restore_of, snapshot_name
from snapctl_controllers.archive.transfers import copy_of, is_only_in_bucket
from snapctl_controllers.common import kinds
from snapctl_controllers.common.binding import driver_and_handle, snapshot_key
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.names import uid_tail
from snapctl_controllers.common.progress import PARTIAL, SUCCESSFUL
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.drivers.plugin import installed_eligibility
from snapctl_controllers.drivers.restore_checks import requested_bytes
from snapctl_controllers.restore.bucket_copies import BucketCopy, CopyPlanner, on_node, with_fallback
from snapctl_controllers.restore.permissions import RestorePermissions
from snapctl_controllers.restore.placement import choose_nodes
from snapctl_controllers.restore.plain_claims import PlainClaim, plain_manifest
from snapctl_controllers.restore.pod_check import check_pods
from snapctl_controllers.restore.rewriting import for_target_namespace
from snapctl_controllers.restore.snapshots import ClaimToFill
from snapctl_controllers.restore.source import BackupSource, objects_of_kind
from snapctl_controllers.restore.validation import replaces_existing
from snapctl_controllers.volumes.claims import NewClaim, claim_manifest, unbound_claim
from snapctl_controllers.volumes.live import LiveObjects

USE_DEFAULT_CLASS = "use-default-storage-class"
_NO_DATA = "the backup does not hold its data"


@dataclass(frozen=True)
class PlannedVolume:
    """One claim of the backup, the name that it is restored under, and how. One that exists may be left alone."""

    stored: BackupVolume | None
    """None for a claim that was not bound."""
    target: Key
    to_fill: ClaimToFill | None = None
    plain: PlainClaim | None = None
    no_data: str = ""
    """Why its data cannot be restored from this backup, if so."""
    copy: BucketCopy | None = None

    @property
    def new_claim(self) -> NewClaim | None:
        """The claim, as it is if its first source works. None if it gets no data."""
        source = self.to_fill or self.copy
        return source.claim if source else None


@dataclass(frozen=True)
class Plan:
    """Everything that a restore needs for its volumes, so that it downloads nothing while it waits."""

    spec: RestoreSpec
    volumes: Sequence[PlannedVolume]
    missing_classes: Sequence[Manifest]
    """The backup's StorageClasses that this cluster lacks, and that are to be created."""
    backup_gap: str
    """What the backup itself lacks, if it was a partial success."""


async def make_plan(source: BackupSource, restore: ApplicationRestore, no_movers: str, ctx: Context) -> Plan:
    """Check the whole restore and plan its volumes. Raises `FatalError` if it cannot succeed, or would lose data.

    `no_movers` says why no data can come from the bucket, if so.
    """
    restore_uid, copies = restore.metadata.uid, CopyPlanner(source, restore, no_movers)
    permissions = await RestorePermissions.of(source, ctx.client)
    async for _ in objects_of_kind(source.archive, files.CRDS, kinds.CRD):
        pass
    claims, workloads, unseen = [], set(), list(source.spec.include_resources)
    async for obj in source.objects():
        unseen = [entry for entry in unseen if not kinds.entry_matches(entry, obj)]
        if kinds.built_in_kind(obj) == kinds.CLAIM.name:
            if reason := permissions.why_not_allowed(obj):
                raise FatalError(f"claim {obj['metadata']['name']}: {reason}")
            claims.append(obj)
        elif kinds.is_workload(obj) and not permissions.why_not_allowed(obj):
            workloads.add((obj["kind"], source.mapping[obj["metadata"]["namespace"]], obj["metadata"]["name"]))
            copies.note_workload(obj)
    for entry in unseen:
        raise FatalError(
            f"spec.includeResources: {entry.kind} {Key(entry.namespace, entry.name)} is not among the objects "
            "to restore; name it as in the backup's status.resources"
        )
    planner = await _VolumePlanner.of(source, restore_uid, copies, ctx)
    volumes = [await planner.volume(claim) for claim in claims]
    nodes = await choose_nodes(copies.wishes, ctx.client)
    volumes = [_placed(each, nodes.get(each.target)) for each in volumes]
    volumes += _left_out(source, {each.target for each in volumes})
    if replaces_existing(source.spec):
        refilled = [each.target for each in volumes if each.new_claim]
        await check_pods(refilled, workloads, restore_uid, permissions.catalog, ctx.client)
    gap = printable(source.stored.reason[:300]) if source.stored.status == PARTIAL else ""
    return Plan(source.spec, volumes, list(planner.missing_classes.values()), gap)


def _placed(volume: PlannedVolume, node: str | None) -> PlannedVolume:
    """The volume with both its sources set up for a node, or for none. Raises `FatalError` if no source is left."""
    if volume.copy is None:
        return volume
    copy = volume.copy if node is None else on_node(volume.copy, node)
    if volume.to_fill is None and copy.obstacle:
        raise FatalError(f"claim {volume.target}: its data can only come from the bucket, but {copy.obstacle}")
    to_fill = volume.to_fill if copy.obstacle or volume.to_fill is None else with_fallback(volume.to_fill, node)
    return replace(volume, to_fill=to_fill, copy=copy)


def _left_out(source: BackupSource, planned: set[Key]) -> list[PlannedVolume]:
    """The volumes of the restored namespaces whose claims the backup lacks, as when their snapshots failed."""
    included = [] if source.spec.include_resources else source.stored.volumes
    return [
        PlannedVolume(each, target, no_data=_NO_DATA)
        for each in included
        if each.namespace in source.mapping
        and (target := Key(source.mapping[each.namespace], each.persistent_volume_claim)) not in planned
    ]


class _VolumePlanner:
    """Finds the snapshot and the StorageClass for each claim of a backup."""

    def __init__(self, source: BackupSource, restore_uid: str, copies: CopyPlanner, ctx: Context) -> None:
        self._source, self._restore_uid, self._copies, self._ctx = source, restore_uid, copies, ctx
        self._live, self._in_process = LiveObjects(ctx.client), installed_eligibility().in_process_drivers
        self._volumes = {Key(each.namespace, each.persistent_volume_claim): each for each in source.stored.volumes}
        self._own_contents: dict[Key, VolumeSnapshotContent] = {}
        self._stored_contents: Mapping[str, VolumeSnapshotContent] = {}
        self._stored_classes: dict[str, Manifest] = {}
        self._stored_volumes: dict[str, Manifest] | None = None
        self._classes: dict[str, StorageClass] = {}
        self._snapshot_classes: list[VolumeSnapshotClass] = []
        self.missing_classes: dict[str, Manifest] = {}

    @staticmethod
    async def of(source: BackupSource, restore_uid: str, copies: CopyPlanner, ctx: Context) -> "_VolumePlanner":
        """Build a planner from the backup's files, and from the contents in this cluster that belong to it."""
        archive, origin = source.archive, source.archive.origin
        planner = _VolumePlanner(source, restore_uid, copies, ctx)
        async for each in objects_of_kind(archive, files.STORAGE_CLASSES, kinds.STORAGE_CLASS):
            if source.trusted:
                planner._stored_classes[each["metadata"]["name"]] = each
        planner._stored_contents = (await archive.read_snapshots()).volume_snapshot_contents
        async for content in ctx.client.iterate(VolumeSnapshotContent, labels={BACKUP_UID: origin.uid}):
            if owner_of(content) == origin:
                planner._own_contents[snapshot_key(content)] = content
        planner._snapshot_classes = await ctx.client.list(VolumeSnapshotClass)
        planner._classes = {each.metadata.name: each for each in await ctx.client.list(StorageClass)}
        return planner

    async def volume(self, claim: Manifest) -> PlannedVolume:
        """Plan one claim: fill a new volume, keep the claim that exists, or restore it as an object only."""
        old = Key.of(claim)
        claim = for_target_namespace(claim, self._source.mapping, self._restore_uid)
        try:
            return await self._volume(claim, old, self._volumes.get(old))
        except FatalError as failure:
            raise FatalError(f"claim {old}: {failure}") from None

    async def _volume(self, claim: Manifest, old: Key, stored: BackupVolume | None) -> PlannedVolume:
        try:
            typed = from_json(Claim, claim_manifest(claim["metadata"], claim.get("spec", {})))
            size = requested_bytes(typed)
        except ValueError:
            raise FatalError("it is damaged in the backup; use another backup") from None
        target = Key.of(typed)
        if stored is None and typed.spec.volume_name:
            stored = BackupVolume(
                namespace=old.namespace,
                persistent_volume_claim=old.name,
                volume=typed.spec.volume_name,
                driver_name=NO_DRIVER,
            )
        if stored is None or stored.driver_name == NO_DRIVER:
            plain = await self._plain_claim(claim, typed, is_copy=target != old)
            return PlannedVolume(stored, target, plain=plain, no_data=_NO_DATA if stored else "")
        if stored.driver_name != CSI_DRIVER:
            reason = f"Stork's driver {printable(stored.driver_name[:60])} holds its data; restore it with Stork"
            return PlannedVolume(stored, target, no_data=reason)
        if stored.status not in (SUCCESSFUL, PARTIAL):
            return PlannedVolume(stored, target, no_data=_NO_DATA)
        existing = await self._live.claim(target)
        is_foreign = existing and not (
            is_restored_by(existing, self._restore_uid) or existing.metadata.deletion_timestamp
        )
        if is_foreign and not replaces_existing(self._source.spec):
            return PlannedVolume(stored, target)
        if not copy_of(stored) or (self._copies.never_falls_back and not is_only_in_bucket(stored)):
            if self._copies.only_from_bucket:
                raise FatalError(f"its data is not in the bucket; remove the annotation {RESTORE_FROM}")
            return PlannedVolume(stored, target, self._claim_to_fill(claim, typed.class_name, size, stored))
        to_fill, copy = None, self._copies.plan(claim, self._storage_class(typed.class_name), stored)
        if not (self._copies.only_from_bucket or is_only_in_bucket(stored)):
            with suppress(FatalError):  # as with another driver's class, or in another cluster
                to_fill = self._claim_to_fill(claim, typed.class_name, size, stored)
        return PlannedVolume(stored, target, to_fill, copy=copy)

    async def _plain_claim(self, claim: Manifest, typed: Claim, *, is_copy: bool) -> PlainClaim:
        """Plan a claim whose data the backup does not hold."""
        source, name = self._source, "" if is_copy else typed.spec.volume_name
        if name and self._stored_volumes is None:
            self._stored_volumes = {
                each["metadata"]["name"]: each
                async for each in source.archive.objects(files.RESOURCES)
                if source.trusted and kinds.built_in_kind(each) == kinds.VOLUME.name
            }
        own = typed.class_name or typed.spec.storage_class_name
        mapped = source.spec.storage_class_mapping.get(own or "", own)
        if mapped in self._stored_classes and mapped not in self._classes:
            self.missing_classes[mapped] = self._stored_classes[mapped]
        manifest = plain_manifest(claim, None if mapped == USE_DEFAULT_CLASS else mapped)
        return PlainClaim(manifest, name, (self._stored_volumes or {}).get(name))

    def _claim_to_fill(self, claim: Manifest, class_name: str, size: int, stored: BackupVolume) -> ClaimToFill:
        """Build the new claim, large enough for the snapshot and of a class that can restore it."""
        content, storage_class = self._content(stored), self._storage_class(class_name)
        if storage_class.provisioner != content.spec.driver:  # it might bind an empty volume
            raise FatalError(
                f"StorageClass {storage_class.metadata.name} cannot restore a snapshot of {content.spec.driver}; "
                "name a class of that driver in spec.storageClassMapping"
            )
        suffix = f"{uid_tail(self._restore_uid)}-{uid_tail(content.spec.volume_snapshot_ref.uid or '')}"
        claim = unbound_claim(claim, storage_class.metadata.name, f"restore-vs-{suffix}")
        if content.status and (content.status.restore_size or 0) > size:
            claim["spec"]["resources"] = {"requests": {"storage": str(content.status.restore_size)}}
        # A driver in process restores on the snapshot's node, and so waits for no pod.
        waits = storage_class.volume_binding_mode != "Immediate" and content.spec.driver not in self._in_process
        new = NewClaim(claim, storage_class, waits)
        return ClaimToFill(new, content, f"restore-vsc-{suffix}", self._snapshot_class(content))

    def _snapshot_class(self, content: VolumeSnapshotContent) -> str | None:
        """The content's VolumeSnapshotClass if this cluster has it, else its driver's default class, if any."""
        classes = {each.metadata.name: each for each in self._snapshot_classes if each.driver == content.spec.driver}
        defaults = (name for name, each in classes.items() if each.metadata.annotations.get(IS_DEFAULT_CLASS) == "true")
        own = content.spec.volume_snapshot_class_name
        return own if own in classes else min(defaults, default=None)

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

    def _storage_class(self, old: str) -> StorageClass:
        """The StorageClass for a claim whose class was `old`, after spec.storageClassMapping."""
        name = self._source.spec.storage_class_mapping.get(old, old)
        if name == USE_DEFAULT_CLASS:
            classes = self._classes.values()
            defaults = [each for each in classes if each.metadata.annotations.get(IS_DEFAULT_STORAGE_CLASS) == "true"]
            if len(defaults) != 1:
                raise FatalError(
                    f"there are {len(defaults)} default StorageClasses; name one in spec.storageClassMapping"
                )
            return defaults[0]
        if found := self._classes.get(name):
            return found
        if name not in self._stored_classes:
            raise FatalError(f"StorageClass {name!r} does not exist; name another in spec.storageClassMapping")
        self.missing_classes[name] = self._stored_classes[name]
        return from_json(StorageClass, self._stored_classes[name])
