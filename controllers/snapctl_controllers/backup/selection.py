"""Pure rules: which objects a backup includes. One is left out on request, or on evidence that it is made again."""

from collections.abc import Mapping

from snapctl_controllers.api.backups import BackupSpec
from snapctl_controllers.api.keys import RESTORED_BY, SCHEDULE_REQUEST_PREFIX, SWAP_OWNER
from snapctl_controllers.archive.stored_form import has_stork_flag
from snapctl_controllers.common.kinds import RBAC, Manifest, built_in_kind, entry_matches, group_of
from snapctl_controllers.common.names import valid_name
from snapctl_controllers.common.parsing import is_off

MADE_BY_THE_CLUSTER, MADE_BY_ITS_OWNER = "the cluster makes it again", "its owner makes it again"

_SLICE_CONTROLLERS = ("endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io")
_ACCOUNT_ANNOTATIONS = {
    "kubernetes.io/service-account.name",
    "openshift.io/internal-registry-auth-token.service-account",
}
_REPLICA_SETS = {"Deployment": "ReplicaSet", "DeploymentConfig": "ReplicationController"}


def is_chosen(obj: Manifest, spec: BackupSpec) -> bool:
    """Whether the spec asks for this namespaced object, and nothing about the object itself rules it out."""
    return is_asked_for(obj, spec) and not why_skipped(obj)


def is_asked_for(obj: Manifest, spec: BackupSpec) -> bool:
    """Whether the backup's selectors and lists select this namespaced object."""
    metadata = obj["metadata"]
    if not spec.selectors.items() <= metadata.get("labels", {}).items():
        return False
    if included := [each for each in spec.include_resources if each.namespace == metadata["namespace"]]:
        return any(entry_matches(each, obj) for each in included)
    return asks_for_kind(obj["kind"], metadata["namespace"], spec)


def asks_for_kind(kind: str, namespace: str, spec: BackupSpec) -> bool:
    """Whether the spec may select objects of this kind in the namespace."""
    named = [each.kind for each in spec.include_resources if each.namespace == namespace] or spec.resource_types
    return not named or kind.lower() in map(str.lower, named)


def why_skipped(obj: Manifest) -> str:
    """The reason why no backup includes the object, or ""."""
    metadata = obj["metadata"]
    if built_in_kind(obj) == "PersistentVolumeClaim" and SWAP_OWNER in metadata.get("labels", {}):
        return "a restore's staging claim"
    if has_stork_flag(obj, "skip-resource") or has_stork_flag(obj, "skipresource"):
        return "annotated skip-resource"
    if metadata.get("deletionTimestamp"):
        return "being deleted"
    owners = (built_in_kind(owner) for owner in metadata.get("ownerReferences", ()))
    if "Pod" in owners and not has_stork_flag(obj, "skip-owner-ref-check"):
        return "a pod owns it"
    return MADE_BY_THE_CLUSTER if _is_made_by_the_cluster(obj) else ""


def _is_made_by_the_cluster(obj: Manifest) -> bool:
    """Whether the object itself shows that Kubernetes or its distribution makes it, just as it is."""
    metadata = obj["metadata"]
    name, labels = metadata["name"], metadata.get("labels", {})
    annotations = metadata.get("annotations", {}).keys() - {RESTORED_BY}
    if group_of(obj) == RBAC:
        is_addon = labels.get("addonmanager.kubernetes.io/mode") == "Reconcile"
        return bool(is_addon or labels.get("kubernetes.io/bootstrapping") == "rbac-defaults")
    match built_in_kind(obj):
        case "Service" | "Endpoints" | "EndpointSlice" if (metadata["namespace"], name) == ("default", "kubernetes"):
            return True  # the API server's own address, which it keeps up to date
        case "EndpointSlice":
            return labels.get("endpointslice.kubernetes.io/managed-by") in _SLICE_CONTROLLERS
        case "ConfigMap" if name == "kube-root-ca.crt":
            return bool(obj.get("data", {}).keys() == {"ca.crt"})
        case "ConfigMap" if name == "openshift-service-ca.crt":
            return "service.beta.openshift.io/inject-cabundle" in annotations
        case "ServiceAccount" if name == "default":
            return not (labels or annotations or obj.keys() - {"apiVersion", "kind", "metadata"})
        case "Secret" if obj.get("type") == "kubernetes.io/dockercfg":  # OpenShift makes one for each account
            return bool(annotations & _ACCOUNT_ANNOTATIONS)
    return False


class Makers:
    """Remembers the objects of one namespace that make others, to tell which of those others need no backup.

    Only Kubernetes' controllers and our own count. What an operator made may hold something that it cannot make again.
    """

    def __init__(self, *, on_gke: bool) -> None:
        self._on_gke = on_gke
        self._services_with_selector: set[str] = set()
        self._child_kinds: dict[str, str] = {}
        self._requested_schedules: dict[tuple[str, str], str] = {}

    def note_service(self, service: Manifest) -> None:
        if service["spec"].get("selector") and service["spec"].get("type") != "ExternalName":
            self._services_with_selector.add(service["metadata"]["name"])

    def note_stored(self, obj: Manifest) -> None:
        """Remember an object that the backup holds. A paused Deployment makes no ReplicaSet."""
        if (child := _REPLICA_SETS.get(built_in_kind(obj))) and not obj["spec"].get("paused"):
            self._child_kinds[obj["metadata"]["uid"]] = child

    def note_stored_claim(self, claim: Manifest, storage_class: Manifest | None) -> None:
        """Remember the schedules that a claim in the backup asks for, by itself or through its class."""
        metadata, of_class = claim["metadata"], storage_class or {"metadata": {}}
        asked: Mapping[str, str] = {
            **of_class.get("parameters", {}),
            **of_class["metadata"].get("annotations", {}),
            **metadata.get("annotations", {}),
        }
        for key, text in asked.items():
            if key.startswith(SCHEDULE_REQUEST_PREFIX) and not is_off(text):
                name = valid_name(f"{metadata['name']}-{key.removeprefix(SCHEDULE_REQUEST_PREFIX)}")
                self._requested_schedules[metadata["uid"], name] = text

    def why_made_again(self, obj: Manifest) -> str:
        """The reason why the object will be made again as it is, or ""."""
        metadata, kind = obj["metadata"], built_in_kind(obj)
        if kind == "Endpoints" and not has_stork_flag(obj, "include-resource"):
            return MADE_BY_THE_CLUSTER if metadata["name"] in self._services_with_selector else ""
        if self._on_gke and (kind, metadata["name"]) == ("ResourceQuota", "gke-resource-quotas"):
            return MADE_BY_THE_CLUSTER
        if not kind or has_stork_flag(obj, "skip-owner-ref-check"):
            return ""
        owners = (owner["uid"] for owner in metadata.get("ownerReferences", ()))
        is_made = any(self._child_kinds.get(uid) == kind or self._is_as_requested(obj, uid) for uid in owners)
        return MADE_BY_ITS_OWNER if is_made else ""

    def _is_as_requested(self, obj: Manifest, owner_uid: str) -> bool:
        """Whether the object is a schedule that this claim still asks for, and that nobody has edited."""
        metadata = obj["metadata"]
        request = self._requested_schedules.get((owner_uid, metadata["name"]))
        if request is None or obj["kind"] != "VolumeSnapshotSchedule":
            return False
        is_unedited = metadata.get("generation") == 1 and RESTORED_BY not in metadata.get("annotations", {})
        return is_unedited and not metadata.get("labels") and policy_name(obj) in request


def policy_name(schedule: Manifest) -> str:
    """The name of the policy that a schedule runs by. Stork's CRDs let a spec of any shape through."""
    spec = schedule.get("spec")
    name = spec.get("schedulePolicyName") if isinstance(spec, dict) else None
    return name if isinstance(name, str) else ""
