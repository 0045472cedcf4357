"""What a spec may ask for. Whatever we would not carry out is refused by name."""

import re
from collections.abc import Mapping

from informers import Selector
from snapctl import Context
from snapctl_controllers.api.backups import STORK, ApplicationBackup, ApplicationRestore, BackupSpec, RestoreSpec
from snapctl_controllers.api.keys import FULL_SNAPSHOT_OPTION
from snapctl_controllers.archive.tenancy import NAMESPACE_NAME
from snapctl_controllers.common.parsing import delete_or_retain
from snapctl_controllers.common.progress import Failure
from snapctl_controllers.common.unknown_fields import unknown_fields

CLASS_OPTION = f"{STORK}/csi-snapshot-class-name"


def check_backup(spec: BackupSpec) -> None:
    _refuse(
        {
            "backupType": spec.backup_type not in ("", "Normal"),
            "directKDMP": spec.direct_kdmp,
            "backupObjectType": spec.backup_object_type not in ("", "All"),
            "skipAutoExecRules": spec.skip_auto_exec_rules,
            "platformCredential": spec.platform_credential,
            "rancherProjects": spec.rancher_projects,
            "options." + CLASS_OPTION + " beside csiSnapshotClassMap": (
                CLASS_OPTION in spec.options and spec.csi_snapshot_class_map
            ),
            **{f"options.{name}": name not in (CLASS_OPTION, FULL_SNAPSHOT_OPTION) for name in spec.options},
        }
    )
    if not spec.backup_location:
        raise Failure("spec.backupLocation is missing; name a BackupLocation")
    if not (spec.namespaces or spec.namespace_selector):
        raise Failure("spec.namespaces is missing; name the namespaces to back up")
    deletes(spec.reclaim_policy, "spec.reclaimPolicy", by_default=True)
    for name, labels in (("selectors", spec.selectors), ("namespaceSelector", spec.namespace_selector)):
        try:
            Selector(labels)
        except ValueError as error:
            raise Failure(f"spec.{name}: {error}") from None


def check_restore(spec: RestoreSpec) -> None:
    _refuse(
        {
            "rancherProjectMapping": spec.rancher_project_mapping,
            "backupObjectType": spec.backup_object_type not in ("", "All"),
            **{
                f"includeOptionalResourceTypes {name!r}": name.lower() not in ("job", "jobs")
                for name in spec.include_optional_resource_types
            },
        }
    )
    if not spec.backup_name:
        raise Failure("spec.backupName is missing; name an ApplicationBackup in this namespace")
    replaces(spec)
    targets = list(spec.namespace_mapping.values())
    for target in targets:
        if not re.fullmatch(NAMESPACE_NAME, target) or targets.count(target) > 1:
            raise Failure(f"spec.namespaceMapping leads to {target!r}; give each namespace a valid name of its own")


def deletes(policy: str, field: str, *, by_default: bool) -> bool:
    try:
        return delete_or_retain(policy, field, "Delete" if by_default else "Retain") == "Delete"
    except ValueError as error:
        raise Failure(str(error)) from None


def replaces(spec: RestoreSpec) -> bool:
    return deletes(spec.replace_policy, "spec.replacePolicy", by_default=False)


async def check_unknown_fields(obj: ApplicationBackup | ApplicationRestore, ctx: Context) -> None:
    _refuse({path.removeprefix("spec."): True for path in await unknown_fields(obj, "spec", ctx.client)})


def _refuse(used: Mapping[str, object]) -> None:
    if names := [f"spec.{name}" for name, value in used.items() if value]:
        raise Failure(f"{', '.join(names)} is not supported; remove it")
