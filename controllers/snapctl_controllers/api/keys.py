"""The keys of the labels, annotations and finalizers that the reconcilers read and write.

Every `snapctl.io/*` key of theirs is defined here. All are stored in clusters, so none may ever change. A key whose
value is JSON has its format in `records`.
"""

from snapctl_controllers.api.backups import STORK

# --- Shared with the CSI sidecars and upstream's snapshot controller

_PREFIX = "snapshot.storage.kubernetes.io/"

SOURCE_FINALIZER = f"{_PREFIX}volumesnapshot-as-source-protection"
BOUND_FINALIZER = f"{_PREFIX}volumesnapshot-bound-protection"
GROUP_FINALIZER = f"{_PREFIX}volumesnapshot-in-group-protection"
CONTENT_FINALIZER = f"{_PREFIX}volumesnapshotcontent-bound-protection"
CLAIM_FINALIZER = f"{_PREFIX}pvc-as-source-protection"
PROVISIONER_FINALIZER = "provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection"
SNAPSHOT_FINALIZERS = (SOURCE_FINALIZER, BOUND_FINALIZER, GROUP_FINALIZER)
"""The finalizers that the snapshot controller takes off a deleted snapshot."""

IS_DEFAULT_CLASS = f"{_PREFIX}is-default-class"
SECRET_NAME = f"{_PREFIX}deletion-secret-name"
SECRET_NAMESPACE = f"{_PREFIX}deletion-secret-namespace"
BEING_CREATED = f"{_PREFIX}volumesnapshot-being-created"
BEING_DELETED = f"{_PREFIX}volumesnapshot-being-deleted"
ALLOW_MODE_CHANGE = f"{_PREFIX}allow-volume-mode-change"
MANAGED_BY = f"{_PREFIX}managed-by"
RESERVED_PARAMETER_PREFIX = "csi.storage.k8s.io/"
"""Starts each parameter of a snapshot class that is for Kubernetes, and is not passed to the driver."""

# --- Kubernetes' own

BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
HOSTNAME = "kubernetes.io/hostname"
IS_DEFAULT_STORAGE_CLASS = "storageclass.kubernetes.io/is-default-class"
SELECTED_NODE = "volume.kubernetes.io/selected-node"

# --- Shared with Stork

SCHEDULE_REQUEST_PREFIX = f"snapshotschedule.{STORK}/"
"""Starts each annotation or StorageClass parameter that asks for a snapshot schedule."""
STORK_SCHEDULE_CREATED = f"{STORK}/snapshot-schedule-created"
"""Annotation on a claim: its schedules have been created."""
BACKUP_SCHEDULE_NAME = f"{STORK}/applicationBackupScheduleName"
"""Annotation on a backup: the schedule that created it."""
BACKUP_FINALIZER = f"{STORK}/finalizer-cleanup"
"""Finalizer on each backup and restore."""
RESTORE_UID = "restoreUID"
"""Label on the temporary snapshots and contents of a restore: that restore's UID."""
SKIP_RESOURCE = f"{STORK}/skip-resource"
"""Annotation on any object: true means that backups leave it out."""
FULL_SNAPSHOT_OPTION = "portworx.io/cloudsnap-incremental-count"
"""The option that a schedule adds to a run on its forceFullSnapshotDay."""

# --- Ours, set by users

CLASS_SYNC_ENABLED = "snapctl.io/snapshot-class"
"""Annotation on a StorageClass: false means that class-sync makes no VolumeSnapshotClass for it."""
CLASS_DELETION_POLICY = "snapctl.io/snapshot-deletion-policy"
"""Annotation on a StorageClass: the deletionPolicy of its VolumeSnapshotClass."""
CLASS_PARAMETERS = "snapctl.io/snapshot-parameters"
"""Annotation on a StorageClass: the parameters of its VolumeSnapshotClass, as YAML."""
TRUSTED_BUCKET = "snapctl.io/trusted-bucket"
"""Annotation on a BackupLocation: true means that no tenant can write there."""

# --- Ours, set by the reconcilers

SOURCE_CLAIM = "snapctl.io/source-claim"
"""Annotation on a content: the name of its claim, so that the claim stays protected after the snapshot has gone."""
CLASS_SYNCED = "snapctl.io/synced"
"""Annotation on a VolumeSnapshotClass: a `SyncedClass`."""
SCHEDULES_CREATED = "snapctl.io/schedules-created"
"""Annotation on a claim: a `CreatedSchedules`."""
SCHEDULE_UID = "snapctl.io/schedule-uid"
"""Label on a run: the UID of its schedule."""
RUN = "snapctl.io/run"
"""Annotation on a run: a `RunRecord`."""
POST_RULE = "snapctl.io/post-rule"
"""Annotation and finalizer on a schedule: a `PendingPostRule`."""
UNDER_RULE = "snapctl.io/under-rule"
"""Annotation on a snapshot, until it is known whether it was cut while its pre rule was in force: an `UnderRule`."""
RULE_FAILURE = "snapctl.io/rule-failure"
"""Annotation on a snapshot that was not cut while its pre rule was in force: the reason, as text."""
BACKUP_UID = "snapctl.io/backup-uid"
"""Label on a backup's snapshots and contents: that backup's UID."""
BACKUP_OWNER = "snapctl.io/backup"
"""Annotation on a content: a `BackupOwner`."""
CHECKSUMS = "snapctl.io/checksums"
"""Annotation in a backup's metadata.json: a `Checksums`."""
SYNCED_FROM = "snapctl.io/synced-from"
"""Annotation on a backup that was imported from a location: its path there."""
RESTORE = "snapctl.io/restore"
"""Annotation on a temporary content of a restore: that restore's namespace and name."""
SWAP_OWNER = "snapctl.io/swap-owner"
"""Label on a staging claim, an old volume and a stopped workload: the UID of the restore that swaps the volume."""
SWAP = "snapctl.io/swap"
"""Annotation on a claim's old volume, until the claim is bound to its new one: a `SwapRecord`."""
STOPPED = "snapctl.io/stopped"
"""Annotation on a workload that is scaled to 0 for a swap: a `StoppedWorkload`."""
RESTORE_FAILURE = "snapctl.io/restore-failure"
"""Annotation on a restore that has failed, and is undoing its swaps or has done so: the reason, as text."""
RESTORED_BY = "snapctl.io/restored-by"
"""Annotation on each restored object: the UID of the restore that created it."""
