"""Stork's ApplicationBackup and ApplicationRestore. The docstrings become the descriptions in the CRDs."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from snapctl import Column, Model, Resource, field

STORK = "stork.libopenstorage.org"
STORK_VERSION = f"{STORK}/v1alpha1"

CSI_DRIVER, NO_DRIVER = "csi", "none"
"""The `driverName` of a backup's volume that has a VolumeSnapshot, and of one that no driver can snapshot."""


class ResourceEntry(Model):
    """One Kubernetes object of a backup or restore. In a status it also has the result."""

    name: str = ""
    namespace: str = ""
    group: str = ""
    version: str = ""
    kind: str = ""
    status: str = ""
    reason: str = ""


class BackupSpec(Model):
    """What to back up, and where to."""

    namespaces: Sequence[str] = ()
    """The namespaces to back up; * means all."""
    namespace_selector: str = ""
    """A label selector for further namespaces."""
    backup_location: str = ""
    """A BackupLocation in this namespace."""
    selectors: Mapping[str, str] = {}
    """Only objects with these labels."""
    include_resources: Sequence[ResourceEntry] = ()
    """Back up only these objects, in the namespaces that this list mentions."""
    resource_types: Sequence[str] = ()
    """Back up only these kinds, in the namespaces that includeResources does not mention."""
    reclaim_policy: str = ""
    """Delete (the default) or Retain: whether deleting this object also deletes its files and snapshots."""
    csi_snapshot_class_map: Mapping[str, str] = {}
    """The VolumeSnapshotClass for each driver."""
    options: Mapping[str, str] = {}
    skip_service_update: bool | None = None
    """Keep the addresses of Services."""
    pre_exec_rule: str = ""
    """A Rule to run before the snapshots."""
    post_exec_rule: str = ""
    """A Rule to run once the snapshots are cut."""
    backup_type: str = ""
    """Generic also copies each volume's data to the location. Normal, the default, leaves it in storage snapshots."""
    direct_kdmp: bool | None = field(default=None, name="directKDMP")
    backup_object_type: str = ""
    skip_auto_exec_rules: bool | None = None
    platform_credential: str = ""
    rancher_projects: Mapping[str, str] = {}


class JobSecurityContext(Model):
    """The user and group of a Stork backup job. Not used."""

    run_as_user: int | None = None
    run_as_group: int | None = None


class BackupVolume(Model):
    """The snapshot of one claim in a backup, and its progress."""

    persistent_volume_claim: str = ""
    persistent_volume_claim_uid: str = field(default="", name="persistentVolumeClaimUID")
    namespace: str = ""
    volume: str = ""
    backup_id: str = field(default="", name="backupID")
    driver_name: str = ""
    zones: Sequence[str] = ()
    status: str = ""
    reason: str = ""
    total_size: int | None = None
    actual_size: int | None = None
    storage_class: str = ""
    provisioner: str = ""
    volume_snapshot: str = ""
    options: Mapping[str, str] = field(default={}, name="Options")
    job_security_context: JobSecurityContext | None = field(default=None, name="JobSecurityContext")


class BackupStatus(Model):
    """The progress and the result of the backup."""

    stage: str = ""
    status: str = ""
    reason: str = ""
    backup_path: str = ""
    trigger_timestamp: datetime | None = None
    last_update_timestamp: datetime | None = None
    finish_timestamp: datetime | None = None
    total_size: int | None = None
    resource_count: int | None = None
    failed_vol_count: int | None = None
    large_resource_enabled: bool | None = None
    resources: Sequence[ResourceEntry] = ()
    volumes: Sequence[BackupVolume] = ()


_COLUMNS = [
    Column("Stage", ".status.stage"),
    Column("Status", ".status.status"),
    Column("Reason", ".status.reason", wide=True),
]


class ApplicationBackup(Resource, api_version=STORK_VERSION, plural="applicationbackups", columns=_COLUMNS):
    """A backup of some namespaces: their objects, and a snapshot of each claim."""

    spec: BackupSpec
    status: BackupStatus | None = None


class RestoreSpec(Model):
    """What to restore, and where to."""

    backup_name: str = ""
    """An ApplicationBackup in this namespace."""
    backup_location: str = ""
    """If given, it must equal the backup's spec.backupLocation."""
    namespace_mapping: Mapping[str, str] = {}
    """The namespaces to restore, and the new name of each. By default all, under their old names."""
    replace_policy: str = ""
    """Retain (the default) or Delete: whether objects and claims that exist are kept or replaced."""
    include_resources: Sequence[ResourceEntry] = ()
    """Only these objects, named as in the backup."""
    include_optional_resource_types: Sequence[str] = ()
    """With Job, Jobs are restored too, and so run again."""
    storage_class_mapping: Mapping[str, str] = {}
    """The new StorageClass for each old one; use-default-storage-class means the default."""
    rancher_project_mapping: Mapping[str, str] = {}
    backup_object_type: str = ""


class RestoreVolume(Model):
    """One claim of a restore, and its progress."""

    persistent_volume_claim: str = ""
    persistent_volume_claim_uid: str = field(default="", name="persistentVolumeClaimUID")
    source_namespace: str = ""
    source_volume: str = ""
    restore_volume: str = ""
    driver_name: str = ""
    zones: Sequence[str] = ()
    status: str = ""
    reason: str = ""
    total_size: int | None = None
    options: Mapping[str, str] = {}


class RestoreStatus(Model):
    """The progress and the result of the restore."""

    stage: str = ""
    status: str = ""
    reason: str = ""
    finish_timestamp: datetime | None = None
    last_update_timestamp: datetime | None = None
    total_size: int | None = None
    resource_count: int | None = None
    restored_resource_count: int | None = field(default=None, name="restoredresourceCount")
    large_resource_enabled: bool | None = None
    resources: Sequence[ResourceEntry] = ()
    volumes: Sequence[RestoreVolume] = ()


class ApplicationRestore(Resource, api_version=STORK_VERSION, plural="applicationrestores", columns=_COLUMNS):
    """A request to re-create the claims and objects of a backup."""

    spec: RestoreSpec
    status: RestoreStatus | None = None
