"""VolumeTransfer, the work of one mover. The docstrings become the descriptions in the CRD."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from snapctl import Column, Key, Model, Resource

Operation = Literal["Backup", "Restore", "Verify", "Forget"]
Phase = Literal["Queued", "Running", "Retrying", "Succeeded", "Failed"]


class TransferOwner(Model):
    """The ApplicationBackup, or for a Restore the ApplicationRestore, that asked for the transfer."""

    namespace: str
    name: str
    uid: str


class TransferVolume(Model):
    """The volume to make for the mover: a clone of the snapshot, or the empty one to fill."""

    storage_class: str = ""
    size: int = 0
    """In bytes."""
    access_modes: Sequence[str] = ()
    attributes_class: str = ""
    """Its VolumeAttributesClass."""
    node: str = ""
    """The node to make it for, if its class waits for a first consumer."""


class TransferSpec(Model):
    """What to do, in which restic repository."""

    operation: Operation
    owner: TransferOwner
    location: str
    """A BackupLocation in the owner's namespace."""
    namespace: str
    claim: str
    """With namespace, the claim that was backed up. Each has a repository of its own."""
    backup_path: str
    """The backup's NAMESPACE/NAME/UID, with which its restic snapshots are tagged."""
    content: str = ""
    """For a Backup, the VolumeSnapshotContent to copy."""
    skip_unchanged_files: bool = False
    """For a Backup, do not read a file whose size and modification time are as in the last one."""
    restic_snapshot: str = ""
    """For a Restore or a Verify, the restic snapshot to read."""
    target: str = ""
    """For a Restore, the NAMESPACE/NAME of the claim that is to get the volume."""
    percent: int = 100
    """For a Verify, how much of the data to read."""
    volume: TransferVolume | None = None


class TransferStatus(Model):
    """The progress and the result of the transfer."""

    phase: Phase = "Queued"
    reason: str = ""
    attempt: int = 0
    last_error: str = ""
    """Why the last attempt that ended has failed, if it has."""
    namespace: str = ""
    """Where its Job and its temporary objects are. They have the transfer's name."""
    active: bool = False
    """True from the start of an attempt until its pod and its temporary objects are gone."""
    last_progress_time: datetime | None = None
    """When the attempt began, last moved on, or ended."""
    progress_mark: int = 0
    """A counter of the mover's, which rises whenever restic moves on."""
    bytes_done: int = 0
    bytes_total: int = 0
    bytes_uploaded: int = 0
    """What a Backup has added to the repository, after deduplication and compression."""
    restic_snapshot: str = ""
    """The restic snapshot that a Backup has made."""
    volume: str = ""
    """The PersistentVolume that a Restore has filled."""
    damaged: bool = False
    """True if it failed because data in the repository is missing or changed."""


class VolumeTransfer(
    Resource,
    api_version="snapctl.io/v1alpha1",
    plural="volumetransfers",
    namespaced=False,
    columns=[
        Column("Operation", ".spec.operation"),
        Column("Namespace", ".spec.namespace"),
        Column("Claim", ".spec.claim"),
        Column("Phase", ".status.phase"),
        Column("Reason", ".status.reason", wide=True),
    ],
):
    """One copy of a claim's data to or from a BackupLocation, or one check or removal of such a copy.

    The backup controller creates and deletes these. They are cluster-scoped, so that no tenant can write one.
    """

    spec: TransferSpec
    status: TransferStatus | None = None

    @property
    def state(self) -> TransferStatus:
        """The status, which is that of a queued transfer until one is stored."""
        return self.status or TransferStatus()

    @property
    def claim_key(self) -> Key:
        return Key(self.spec.namespace, self.spec.claim)

    @property
    def owner_key(self) -> Key:
        return Key(self.spec.owner.namespace, self.spec.owner.name)

    @property
    def location_key(self) -> Key:
        return Key(self.spec.owner.namespace, self.spec.location)

    @property
    def has_ended(self) -> bool:
        return self.state.phase in ("Succeeded", "Failed")

    @property
    def fails_to_prune(self) -> bool:
        return self.spec.operation == "Forget" and bool(self.state.last_error) and not self.metadata.deletion_timestamp
