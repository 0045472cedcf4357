"""Pure rules: turning an object from a backup into the object to create."""

from collections.abc import Mapping

from snapctl_controllers.api.keys import RESTORED_BY, TIES
from snapctl_controllers.common.kinds import Manifest, built_in_kind, subject_namespace

ACCOUNT_UID = "kubernetes.io/service-account.uid"


def for_target_namespace(obj: Manifest, mapping: Mapping[str, str], restore_uid: str) -> Manifest:
    """Change `obj` in place for its new namespace, references to mapped namespaces included, and return it.

    It is also annotated with the restore's UID, by which a repeated pass knows its own work.
    """
    metadata = obj["metadata"]
    metadata["namespace"] = mapping.get(metadata["namespace"], "")
    metadata["annotations"][RESTORED_BY] = restore_uid
    metadata["annotations"].pop(TIES, None)
    metadata.pop("uid", None)
    match built_in_kind(obj):
        case "RoleBinding" | "ClusterRoleBinding":
            for subject in obj.get("subjects") or ():
                _move_subject(subject, mapping)
        case "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration":
            for hook in obj.get("webhooks") or ():
                move_service(hook["clientConfig"], mapping)
        case "ApplicationBackupSchedule":  # it would back up a cluster that is half restored
            obj["spec"] = {**(obj.get("spec") or {}), "suspend": True}
        case "Secret" if is_token(obj):
            obj.pop("data", None)
            metadata["annotations"].pop(ACCOUNT_UID, None)
    return obj


def is_token(obj: Manifest) -> bool:
    """Whether the object is a Secret that Kubernetes fills with a service account's token."""
    return built_in_kind(obj) == "Secret" and obj.get("type") == "kubernetes.io/service-account-token"


def move_service(client_config: Manifest, mapping: Mapping[str, str]) -> None:
    """Point a webhook at its Service's new namespace."""
    if service := client_config.get("service"):
        service["namespace"] = mapping.get(service["namespace"], service["namespace"])


def _move_subject(subject: dict[str, str], mapping: Mapping[str, str]) -> None:
    """Point an RBAC subject at its service account's new namespace."""
    if new := mapping.get(subject_namespace(subject)):
        if subject["kind"] == "ServiceAccount":
            subject["namespace"] = new
        else:
            parts = subject["name"].split(":")
            subject["name"] = ":".join([*parts[:2], new, *parts[3:]])
