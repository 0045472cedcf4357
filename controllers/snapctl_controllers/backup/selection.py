"""Pure rules: which objects a backup includes, and which of their fields."""

from collections.abc import Iterator, Mapping
from typing import Any

from snapctl_controllers.api.backups import STORK, BackupSpec
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.common.kinds import RBAC, Manifest, built_in_kind, entry_matches, group_of

_MADE_BY_THE_CLUSTER = {
    ("Service", "kubernetes"),
    ("Endpoints", "kubernetes"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ResourceQuota", "gke-resource-quotas"),
}
_STOCK_ACCOUNTS = ("default", "builder", "deployer")
_STOCK_SECRETS = tuple(f"{account}-{use}-" for account in _STOCK_ACCOUNTS for use in ("token", "dockercfg"))
_MADE_AGAIN_BY_THEIR_OWNER = (
    *("Deployment", "DeploymentConfig", "StatefulSet", "ReplicaSet"),
    *("Service", "ServiceAccount", "Role", "RoleBinding"),
)
_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def is_chosen(obj: Manifest, spec: BackupSpec) -> bool:
    """Whether the backup's selectors and lists select this namespaced object."""
    metadata = obj["metadata"]
    if metadata.get("deletionTimestamp") or not spec.selectors.items() <= metadata.get("labels", {}).items():
        return False
    if is_skipped(obj):
        return False
    if included := [each for each in spec.include_resources if each.namespace == metadata["namespace"]]:
        return any(entry_matches(each, obj) for each in included)
    return not spec.resource_types or obj["kind"].lower() in map(str.lower, spec.resource_types)


def is_skipped(obj: Manifest) -> bool:
    """Whether no backup includes the object: it is annotated to be skipped, or the cluster creates it by itself."""
    metadata, kind = obj["metadata"], built_in_kind(obj)
    name, owners = metadata["name"], {owner["kind"] for owner in metadata.get("ownerReferences", ())}
    if (
        _has_stork_flag(obj, "skip-resource")
        or _has_stork_flag(obj, "skipresource")
        or (kind, name) in _MADE_BY_THE_CLUSTER
    ):
        return True
    if "Pod" in owners and not _has_stork_flag(obj, "skip-owner-ref-check"):
        return True
    if group_of(obj) == RBAC:
        return name.startswith("system:") or "rbac-defaults" in metadata.get("labels", {}).values()
    match kind:
        case "ServiceAccount" if name in _STOCK_ACCOUNTS:
            return all(each.get("name", "").startswith(_STOCK_SECRETS) for each in obj.get("imagePullSecrets", ()))
        case "Secret" if name.startswith(_STOCK_SECRETS):
            return "kubernetes.io/service-account.name" in metadata.get("annotations", {})
        case "Endpoints":
            return not _has_stork_flag(obj, "include-resource") and _is_generated(obj)
        case "VolumeSnapshotSchedule":
            return "PersistentVolumeClaim" in owners  # pvc-watcher makes it again
    return False


def recreating_owners(obj: Manifest) -> list[Mapping[str, Any]]:
    """The owner references whose owners would re-create this object if they were restored."""
    if built_in_kind(obj) not in _MADE_AGAIN_BY_THEIR_OWNER or _has_stork_flag(obj, "skip-owner-ref-check"):
        return []
    return list(obj["metadata"].get("ownerReferences", ()))


def cleaned(obj: Manifest, *, keep_addresses: bool = False) -> Manifest:
    """The object without its status and the fields that are valid only in this cluster. It may change `obj`."""
    kept = {
        key: obj["metadata"][key] for key in ("name", "namespace", "labels", "annotations") if obj["metadata"].get(key)
    }
    kept.get("annotations", {}).pop(RESTORED_BY, None)
    spec = obj.get("spec", {})
    match built_in_kind(obj):
        case "Service" if not (keep_addresses or _has_stork_flag(obj, "skip-modify-resource")):
            for key in ("clusterIPs", "loadBalancerIP", *(["clusterIP"] if spec.get("clusterIP") != "None" else [])):
                spec.pop(key, None)
        case "Job":
            for labels in _job_labels(kept, spec):
                for key in _JOB_UID_LABELS:
                    labels.pop(key, None)
        case "PersistentVolume":
            spec.pop("claimRef", None)
            spec.pop("storageClassName", None)
    return {**{key: value for key, value in obj.items() if key != "status"}, "metadata": kept}


def _job_labels(metadata: Manifest, spec: Manifest) -> Iterator[dict[str, str]]:
    """Yield the three label maps of a Job: its own, its selector's and its pod template's."""
    yield metadata.get("labels", {})
    yield spec.get("selector", {}).get("matchLabels", {})
    yield spec.get("template", {}).get("metadata", {}).get("labels", {})


def _has_stork_flag(obj: Manifest, name: str) -> bool:
    """Whether the object has Stork's annotation of this name set to true."""
    return obj["metadata"].get("annotations", {}).get(f"{STORK}/{name}", "").strip().lower() in (
        "true",
        "t",
        "1",
        "yes",
    )


def _is_generated(endpoints: Manifest) -> bool:
    """Whether an Endpoints object looks as if a controller wrote it, rather than a user."""
    metadata = endpoints["metadata"]
    annotations = metadata.get("annotations", {}).keys() - {RESTORED_BY}
    addresses = (each for subset in endpoints.get("subsets", ()) for each in subset.get("addresses", ()))
    return (
        any("targetRef" in each for each in addresses)
        or "service.kubernetes.io/headless" in metadata.get("labels", {})
        or "endpoints.kubernetes.io/managed-by" in metadata.get("labels", {})
        or bool(annotations and "kubectl.kubernetes.io/last-applied-configuration" not in annotations)
    )
