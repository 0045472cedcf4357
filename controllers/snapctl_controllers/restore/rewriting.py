"""Pure rules: turning an object from a backup into the object to create."""

from collections.abc import Mapping

from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.common.kinds import Manifest, built_in_kind, subject_namespace


def for_target_namespace(obj: Manifest, mapping: Mapping[str, str], restore_uid: str) -> Manifest:
    """Change `obj` in place for its new namespace, references to mapped namespaces included, and return it.

    It is also annotated with the restore's UID, by which a repeated pass knows its own work.
    """
    metadata = obj["metadata"]
    metadata["namespace"] = mapping.get(metadata["namespace"], "")
    metadata["annotations"][RESTORED_BY] = restore_uid
    match built_in_kind(obj):
        case "RoleBinding" | "ClusterRoleBinding":
            for subject in obj.get("subjects") or ():
                _move_subject(subject, mapping)
        case "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration":
            for hook in obj.get("webhooks") or ():
                if service := hook["clientConfig"].get("service"):
                    service["namespace"] = mapping.get(service["namespace"], service["namespace"])
        case "Secret" if obj.get("type") == "kubernetes.io/service-account-token":
            obj.pop("data", None)
            metadata["annotations"].pop("kubernetes.io/service-account.uid", None)
    return obj


def _move_subject(subject: dict[str, str], mapping: Mapping[str, str]) -> None:
    """Point an RBAC subject at its service account's new namespace."""
    if new := mapping.get(subject_namespace(subject)):
        if subject["kind"] == "ServiceAccount":
            subject["namespace"] = new
        else:
            parts = subject["name"].split(":")
            subject["name"] = ":".join([*parts[:2], new, *parts[3:]])


def without_node_ports(service: Manifest) -> Manifest:
    """A copy of the Service without its node ports, so that the server assigns new ones."""
    spec = {key: value for key, value in service["spec"].items() if key != "healthCheckNodePort"}
    spec["ports"] = [{key: value for key, value in port.items() if key != "nodePort"} for port in spec.get("ports", ())]
    return {**service, "spec": spec}
