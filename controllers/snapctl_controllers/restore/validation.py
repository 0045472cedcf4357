"""Checks of an ApplicationRestore's spec."""

from snapctl_controllers.api.backups import RestoreSpec
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.names import is_namespace_name
from snapctl_controllers.common.specs import is_delete_policy, refuse_unsupported


def check_restore(spec: RestoreSpec) -> None:
    """Raise `FatalError` if the spec is incomplete or invalid, or asks for something that we do not support."""
    refuse_unsupported(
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
        raise FatalError("spec.backupName is missing; name an ApplicationBackup in this namespace")
    replaces_existing(spec)
    targets = list(spec.namespace_mapping.values())
    for target in targets:
        if not is_namespace_name(target) or targets.count(target) > 1:
            raise FatalError(f"spec.namespaceMapping leads to {target!r}; give each namespace a valid name of its own")


def replaces_existing(spec: RestoreSpec) -> bool:
    """Whether spec.replacePolicy says to replace the objects and claims that exist."""
    return is_delete_policy(spec.replace_policy, "spec.replacePolicy", by_default=False)
