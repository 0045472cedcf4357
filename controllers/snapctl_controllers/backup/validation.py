"""Checks of an ApplicationBackup's spec."""

from informers import Selector
from snapctl_controllers.api.backups import STORK, BackupSpec
from snapctl_controllers.api.keys import FULL_SNAPSHOT_OPTION, KEEP_SNAPSHOTS, SKIP_UNCHANGED_FILES
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.parsing import is_off, parse_switch
from snapctl_controllers.common.specs import is_delete_policy, refuse_unsupported

CLASS_OPTION = f"{STORK}/csi-snapshot-class-name"
_COPY_OPTIONS = (KEEP_SNAPSHOTS, SKIP_UNCHANGED_FILES)
_OPTIONS = (CLASS_OPTION, FULL_SNAPSHOT_OPTION, *_COPY_OPTIONS)


def check_backup(spec: BackupSpec) -> None:
    """Raise `FatalError` if the spec is incomplete or invalid, or asks for something that we do not support."""
    refuse_unsupported(
        {
            "backupType": spec.backup_type.lower() not in ("", "normal", "generic"),
            "directKDMP": spec.direct_kdmp,
            "backupObjectType": spec.backup_object_type not in ("", "All"),
            "skipAutoExecRules": spec.skip_auto_exec_rules,
            "platformCredential": spec.platform_credential,
            "rancherProjects": spec.rancher_projects,
            **{f"options.{name}": name not in _OPTIONS for name in spec.options},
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
    for name in spec.options.keys() & _COPY_OPTIONS:
        try:
            parse_switch(spec.options[name], f"spec.options.{name}", False)
        except ValueError as error:
            raise FatalError(str(error)) from None
        if not copies_data(spec):
            raise FatalError(f"spec.options.{name} needs spec.backupType: Generic; set that, or remove the option")


def copies_data(spec: BackupSpec) -> bool:
    """Whether the backup copies its volumes' data to its location."""
    return spec.backup_type.lower() == "generic"


def keeps_snapshots(spec: BackupSpec) -> bool:
    return not is_off(spec.options.get(KEEP_SNAPSHOTS, ""))


def skips_unchanged_files(spec: BackupSpec) -> bool:
    return parse_switch(spec.options.get(SKIP_UNCHANGED_FILES, ""), SKIP_UNCHANGED_FILES, False)
