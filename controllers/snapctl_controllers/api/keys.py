"""The finalizers, annotations and labels that we share with sidecars, provisioners and administrators."""

_PREFIX = "snapshot.storage.kubernetes.io/"

SOURCE_FINALIZER = f"{_PREFIX}volumesnapshot-as-source-protection"
BOUND_FINALIZER = f"{_PREFIX}volumesnapshot-bound-protection"
GROUP_FINALIZER = f"{_PREFIX}volumesnapshot-in-group-protection"
CONTENT_FINALIZER = f"{_PREFIX}volumesnapshotcontent-bound-protection"
CLAIM_FINALIZER = f"{_PREFIX}pvc-as-source-protection"
PROVISIONER_FINALIZER = "provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection"

IS_DEFAULT_CLASS = f"{_PREFIX}is-default-class"
SECRET_NAME = f"{_PREFIX}deletion-secret-name"
SECRET_NAMESPACE = f"{_PREFIX}deletion-secret-namespace"
BEING_CREATED = f"{_PREFIX}volumesnapshot-being-created"
BEING_DELETED = f"{_PREFIX}volumesnapshot-being-deleted"
ALLOW_MODE_CHANGE = f"{_PREFIX}allow-volume-mode-change"
MANAGED_BY = f"{_PREFIX}managed-by"

# Ours: it lets a content protect its claim after the snapshot has gone.
SOURCE_CLAIM = "snapctl.io/source-claim"

HOSTNAME = "kubernetes.io/hostname"
