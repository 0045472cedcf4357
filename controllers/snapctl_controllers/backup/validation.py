"""Checks of an ApplicationBackup's spec."""

from informers import Selector
from snapctl_controllers.api.backups import STORK, BackupSpec
from snapctl_controllers.api.keys import FULL_SNAPSHOT_OPTION
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.specs import is_delete_policy, refuse_unsupported

CLASS_OPTION = f"{STORK}/csi-snapshot-class-name"


def check_backup(spec: BackupSpec) -> None:
    """Raise `FatalError` if the spec is incomplete or invalid, or asks for something that we do not support."""
    refuse_unsupported(
        {
            "backupType": spec.backup_type not in ("", "Normal"),
            "directKDMP": spec.direct_kdmp,
            "backupObjectType": spec.backup_object_type not in ("", "All"),
            "skipAutoExecRules": spec.skip_auto_exec_rules,
            "platformCredential": spec.platform_credential,
            "rancherProjects": spec.rancher_projects,
            **{f"options.{name}": name not in (CLASS_OPTION, FULL_SNAPSHOT_OPTION) for name in spec.options},
        }
    )
    if not spec.backup_location:
        raise FatalError("spec.backupLocation is missing; name a BackupLocation")
    if not (spec.namespaces or spec.namespace_selector):
        raise FatalError("spec.namespaces is missing; name the namespaces to back up")
    is_delete_policy(spec.reclaim_policy, "spec.reclaimPolicy", by_default=True)
    for name, labels in (("selectors", spec.selectors), ("namespaceSelector", spec.namespace_selector)):
        try:
            Selector(labels)
        except ValueError as error:
            raise FatalError(f"spec.{name}: {error}") from None
