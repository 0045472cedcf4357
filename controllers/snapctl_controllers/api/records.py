"""The versioned records that we store: the JSON values of our annotations, and the version of a local snapshot.

What a release has written must stay readable, so a field is never renamed. A new format gets a new `version`.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from snapctl import Model
from snapctl_controllers.api.snapshots import DeletionPolicy

LOCAL_MANIFEST_VERSION = 1
"""The version in the manifest.json of a local snapshot."""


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
    """A post rule that still has to run for a schedule, and its failed attempts so far."""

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
    replicas: int
