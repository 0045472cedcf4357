"""The versioned records that we store: the JSON values of our annotations, and the version of a local snapshot.

What a release has written must stay readable, so a field is never renamed. A new format gets a new `version`.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from snapctl import Model
from snapctl_controllers.api.rules import RuleItem
from snapctl_controllers.api.snapshots import DeletionPolicy

LOCAL_MANIFEST_VERSION = 1
"""The version in the manifest.json of a local snapshot without checksums."""
LOCAL_CHECKSUMS_VERSION = 2
"""The version in the manifest.json of a local snapshot that has checksums."""
REPOSITORIES_VERSION = 1
"""The version in _volumes/version.json of a location: one restic repository for each claim, with a folder `volume`."""


class SyncedClass(msgspec.Struct, frozen=True, rename="camel"):
    """The values that class-sync last wrote to a VolumeSnapshotClass. Any difference from them is a user's edit."""

    version: Literal[1]
    name: str
    driver: str
    deletion_policy: DeletionPolicy
    parameters: Mapping[str, str]
    inherited: Mapping[str, str] | None
    """The parameters that were copied from the driver's default class, or None if there has been none."""


class CreatedSchedules(msgspec.Struct, frozen=True, rename="camel"):
    """The schedule requests of a claim that have been fulfilled, so that a deleted schedule stays deleted."""

    version: Literal[1]
    uid: str
    keys: Sequence[str] = ()
    class_parameters: bool = False  # Stork has already created those that the class's parameters ask for


class RunRecord(msgspec.Struct, frozen=True):
    """The policy section (`type`), slot and attempt for which a schedule created a run."""

    version: Literal[1]
    type: str
    slot: datetime
    attempt: int
    started: datetime


class PendingPostRule(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """Version 1 of a `PostRuleRecord`, which only schedules had. It is still read."""

    version: Literal[1]
    run: str
    rule: str
    failures: int = 0
    error: str = ""
    retry_at: datetime | None = None


class UnderRule(msgspec.Struct, frozen=True):
    """The deadline for cutting a snapshot, and how many background commands must still be running when it is cut."""

    version: Literal[1]
    deadline: datetime
    background: int


class BackupOwner(Model):
    """The backup that a content belongs to."""

    version: Literal[1]
    namespace: str
    name: str
    uid: str


class Checksums(Model):
    """The SHA-256 of each of a backup's files, by file name."""

    version: Literal[1]
    sha256: Mapping[str, str]


class SwapRecord(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """All that is needed to finish the swap of a claim's volume, or to undo it."""

    version: Literal[1]
    owner: str
    """The kind, namespace and name of the object that asked for it."""
    reclaim_policy: str
    """The old volume's own."""
    claim: dict[str, Any]
    """The manifest that creates the old claim again."""
    claim_uid: str
    new_volume: str = ""
    """Its name once it is filled. While this is empty, the claim is filled in place."""
    schedules: Sequence[str] = ()
    """The UIDs of the VolumeSnapshotSchedules that the claim owned."""
    evicted: Sequence[str] = ()
    """The UIDs of the claims of that name that were deleted because they had the wrong volume."""


class StoppedWorkload(msgspec.Struct, frozen=True):
    """The replicas that a workload had before it was scaled to 0."""

    version: Literal[1]
    replicas: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class RollbackClaim(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """One claim of a rollback, and what the spec meant for it when the rollback began."""

    name: str
    snapshot: str
    snapshot_uid: str
    restore_size: int
    safety_class: str
    """The VolumeSnapshotClass of its safety snapshot."""
    old_volume: str = ""
    """The volume that it had when its workloads were stopped."""
    new_volume: str = ""
    """The volume that it has once all claims are swapped."""


RollbackStage = Literal["Resolving", "Filling", "Stopping", "Protecting", "Swapping", "Swapped"]


class RollbackRecord(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """What a rollback works on, and how far it has come."""

    version: Literal[1]
    owner: str
    """The UID of the VolumeSnapshotRestore. Any other that has the record is a copy, and is not run."""
    stage: RollbackStage
    since: Annotated[datetime, msgspec.Meta(tz=True)]
    """When the stage began, or the undoing."""
    namespace: str = ""
    claims: Sequence[RollbackClaim] = ()
    workloads: Mapping[str, int] = {}
    """The generation of each stopped workload, by KIND/NAME. A later one means that it may have run since."""
    failure: str = ""
    """Why it has failed. From then on it only undoes what it did."""
    ended: bool = False


class RunClaim(msgspec.Struct, frozen=True):
    """The UID and the volume of the claim that a scheduled snapshot was taken of."""

    version: Literal[1]
    uid: str
    volume: str


class DroppedClaims(msgspec.Struct, frozen=True):
    """The claims that a schedule's older runs hold and its newest lacks, each as a digest of its name and UID."""

    version: Literal[1]
    since: Mapping[datetime, Sequence[str]] = {}
    """The claims that dropped out, by when that was first seen."""
    replaced: Sequence[str] = ()
    """The claims whose data lives on in a later claim of the same name."""


class AppliedRequest(msgspec.Struct, frozen=True, rename="camel"):
    """The values that pvc-watcher last wrote to a schedule. Any difference from them is a user's edit."""

    version: Literal[1]
    policy: str
    reclaim_policy: str
    annotations: Mapping[str, str]


class ClaimSettings(msgspec.Struct, frozen=True, rename="camel"):
    """The settings that a snapshot's claim had when the snapshot was taken, from which it can be created again."""

    version: Literal[1]
    storage_class: str
    size: str
    access_modes: Sequence[str]
    volume_mode: str | None
    labels: Mapping[str, str] | None
    """None if they were too large to record."""


class PostRuleRecord(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """A post rule that a schedule or a backup still has to run, with all that running it takes.

    It is the value of the annotation `POST_RULE`. Version 1 is `PendingPostRule`.
    """

    version: Literal[2]
    owner: str
    """The UID of the schedule or backup. On any other object, the record is a copy and means nothing."""
    run: str = ""
    """For a schedule, the name of the snapshot that the rules surround."""
    rule: str = ""
    """The name of the post rule, or "" if there is only a pre rule, or if a backup's post rule is over."""
    items: Sequence[RuleItem] | None = None
    """The post rule as it was before the pre rule ran. None means that it has to be read by its name."""
    namespaces: Sequence[str] = ()
    """The namespaces in which the pre rule runs."""
    pods: Sequence[Mapping[str, Sequence[str]]] = ()
    """For each of `items`, the names of the pods that it selected before the pre rule ran, by namespace."""
    background: int = 0
    """For a backup, how many background commands the pre rule has started."""
    failure: str = ""
    """For a backup that has failed, the reason. Its status says so only once the post rule is over."""
    failures: int = 0
    """How many tries of the post rule have failed."""
    error: str = ""
    """Why the last of them failed."""
    retry_at: datetime | None = None
    rule_digest: str = ""
    """A hash of the Rule as it was at the last failure, which shows whether someone has corrected it since."""


class KeptSnapshot(Model):
    """A snapshot in a storage system, and the claim that it was taken of."""

    namespace: str
    claim: str
    driver: str
    handle: str


class KeptSnapshots(Model):
    """The snapshots that a deleted backup has left in storage. It is a file in that backup's location."""

    version: Literal[1]
    backup: str
    """The path that the backup's files had."""
    snapshots: Sequence[KeptSnapshot]


class StoredOwner(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """An owner reference as it was when the backup was made."""

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class Ties(msgspec.Struct, frozen=True, omit_defaults=True):
    """An object's owners and finalizers.

    They are not stored in their own fields, because Stork would restore those as they are, and Kubernetes deletes an
    object whose owners' UIDs do not exist.
    """

    version: Literal[1]
    owners: Sequence[StoredOwner] = ()
    finalizers: Sequence[str] = ()


class SnapshotFolder(msgspec.Struct, frozen=True):
    """Where a snapshot's files lie on a node, so that a mover can read them with no second copy."""

    version: Literal[1]
    node: str
    path: str


class Verification(msgspec.Struct, frozen=True, omit_defaults=True):
    """The result of reading a backup back. `Failed` means that it could not be read, so nothing is known."""

    version: Literal[1]
    time: datetime
    percent: int
    result: Literal["Verified", "Damaged", "Failed"]
    message: str
    damaged: Sequence[str] = ()
    """The NAMESPACE/NAME of claims whose copy in the bucket is damaged. Damage that names none may be anywhere."""
