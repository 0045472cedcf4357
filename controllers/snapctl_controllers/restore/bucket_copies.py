"""Planning the restore of claims whose data is in the bucket."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta

import msgspec

from snapctl import Key
from snapctl_controllers.api.backups import ApplicationRestore, BackupVolume
from snapctl_controllers.api.keys import RESTORE_FROM, SELECTED_NODE
from snapctl_controllers.api.storage import NO_PROVISIONER, StorageClass
from snapctl_controllers.api.transfers import TransferSpec, TransferVolume
from snapctl_controllers.archive.transfers import copy_of, owner_for
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.restore.placement import Wish, consumer_of
from snapctl_controllers.restore.snapshots import ClaimToFill
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.volumes.claims import NewClaim, claim_manifest, size_of, unbound_claim

PATIENCE = timedelta(minutes=5)
"""How long a snapshot may take to be found, and then to fill a volume, before the bucket is used."""


@dataclass(frozen=True)
class BucketCopy:
    """A claim's data in the bucket, and the claim to restore it into."""

    claim: NewClaim
    transfer: TransferSpec
    obstacle: str = ""
    """Why it cannot be used in this cluster, if so."""


class CopyPlanner:
    """Plans each `BucketCopy` of one restore, and collects the `wishes` of those that need a node."""

    def __init__(self, source: BackupSource, restore: ApplicationRestore, no_movers: str) -> None:
        self._source, self._restore, self._no_movers = source, restore, no_movers
        self._has_copies = any(map(copy_of, source.stored.volumes))
        self._workloads: dict[str, list[Manifest]] = defaultdict(list)
        self.wishes: dict[Key, Wish] = {}
        asked = restore.metadata.annotations.get(RESTORE_FROM, "")
        if asked.strip().lower() not in ("", "bucket", "snapshot"):
            raise FatalError(f"annotation {RESTORE_FROM} is {asked[:60]!r}; write bucket or snapshot, or remove it")
        self.only_from_bucket = asked.strip().lower() == "bucket"
        self.never_falls_back = asked.strip().lower() == "snapshot"

    def note_workload(self, obj: Manifest) -> None:
        if self._has_copies:
            self._workloads[self._source.mapping[obj["metadata"]["namespace"]]].append(obj)

    def plan(self, claim: Manifest, storage_class: StorageClass, stored: BackupVolume) -> BucketCopy:
        """The copy for a claim that is already in its new namespace."""
        key, class_name = Key.of(claim), storage_class.metadata.name
        if storage_class.volume_binding_mode != "Immediate" and storage_class.provisioner != NO_PROVISIONER:
            was_on = claim["metadata"]["annotations"].get(SELECTED_NODE, "")
            self.wishes[key] = Wish(consumer_of(key, was_on, self._workloads[key.namespace]), storage_class, was_on)
        manifest = unbound_claim(claim, class_name, None)
        if (stored.total_size or 0) > size_of(manifest):
            manifest["spec"]["resources"] = {"requests": {"storage": str(stored.total_size)}}
        volume = TransferVolume(
            storage_class=class_name,
            size=size_of(manifest),
            access_modes=manifest["spec"].get("accessModes", ()),
            attributes_class=manifest["spec"].get("volumeAttributesClassName", ""),
        )
        transfer = TransferSpec(
            operation="Restore",
            owner=owner_for(self._restore),
            location=self._source.location,
            namespace=stored.namespace,
            claim=stored.persistent_volume_claim,
            backup_path=self._source.archive.origin.path,
            restic_snapshot=copy_of(stored),
            target=str(key),
            volume=volume,
        )
        new, obstacle = NewClaim(manifest, storage_class, False), self._no_movers
        if new.needs_its_own_name or new.needs_its_own_namespace:
            obstacle = (
                f"StorageClass {class_name} has the claim's name or namespace in a parameter, and a mover's claim "
                "has others; name another class in spec.storageClassMapping"
            )
        return BucketCopy(new, transfer, obstacle)


def on_node(copy: BucketCopy, node: str) -> BucketCopy:
    """The copy, with its volume made for this node. "" means that no node will do."""
    assert copy.transfer.volume is not None
    volume = msgspec.structs.replace(copy.transfer.volume, node=node)
    no_node = "no node suits both its StorageClass and its workload's node selector, affinity and tolerations; add one"
    obstacle = copy.obstacle or ("" if node else no_node)
    return replace(copy, transfer=msgspec.structs.replace(copy.transfer, volume=volume), obstacle=obstacle)


def with_fallback(to_fill: ClaimToFill, node: str | None) -> ClaimToFill:
    """The claim from a snapshot, set up so that a failure shows while the bucket can still take over.

    So it waits for no pod, and not for ever.
    """
    new = to_fill.claim
    metadata = new.manifest["metadata"]
    if node and new.needs_a_node:
        metadata = {**metadata, "annotations": {**metadata["annotations"], SELECTED_NODE: node}}
    return replace(
        to_fill, claim=replace(new, manifest=claim_manifest(metadata, new.manifest["spec"]), patience=PATIENCE)
    )
