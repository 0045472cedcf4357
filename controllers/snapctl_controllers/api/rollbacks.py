"""Stork's VolumeSnapshotRestore: a rollback in place. The docstrings become the descriptions in the CRD."""

from collections.abc import Mapping, Sequence

from snapctl import Column, Model, Resource
from snapctl_controllers.api.backups import STORK_VERSION


class RollbackSpec(Model):
    """The snapshots to go back to: one, a group's, or one for each claim."""

    source_name: str = ""
    """A VolumeSnapshot or, with groupSnapshot, a VolumeGroupSnapshot. Each snapshot goes back to its own claim."""
    source_namespace: str = ""
    """The namespace of the snapshots and claims. By default this one; only the admin namespace may name another."""
    group_snapshot: bool | None = None
    """Whether sourceName is a VolumeGroupSnapshot."""
    pvcs: Mapping[str, str] = {}
    """In place of sourceName: the VolumeSnapshot for each claim."""


class RollbackVolume(Model):
    """One claim of a rollback, and its progress."""

    pvc: str = ""
    namespace: str = ""
    snapshot: str = ""
    """The snapshot that the claim goes back to."""
    volume: str = ""
    """The claim's PersistentVolume: the new one once the rollback is Successful."""
    status: str = ""
    reason: str = ""
    safety_snapshot: str = ""
    """The snapshot of the data that the claim held just before. Rolling back to it undoes this rollback."""


class RollbackStatus(Model):
    """The progress and the result of the rollback."""

    status: str = ""
    """Pending, Staged, InProgress, Successful or Failed."""
    reason: str = ""
    """What it is waiting for, or why it failed."""
    volumes: Sequence[RollbackVolume] = ()


class VolumeSnapshotRestore(
    Resource,
    api_version=STORK_VERSION,
    plural="volumesnapshotrestores",
    columns=[Column("Source", ".spec.sourceName"), Column("Status", ".status.status")],
):
    """A request to put the data of snapshots back into their claims, which keep their names."""

    spec: RollbackSpec
    status: RollbackStatus | None = None
