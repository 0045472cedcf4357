"""The kinds that backups can hold, and helpers for their objects as plain JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from snapctl import Client, Kind, SnapctlError, metadata_only, untyped
from snapctl_controllers.api.backups import STORK, STORK_VERSION, ResourceEntry

Manifest = dict[str, Any]

RBAC = "rbac.authorization.k8s.io"
POD = untyped("v1", "Pod")
SERVICE = untyped("v1", "Service")
NAMESPACE = untyped("v1", "Namespace")
CRD = untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition")
STORAGE_CLASS = untyped("storage.k8s.io/v1", "StorageClass")
CLAIM = untyped("v1", "PersistentVolumeClaim")
VOLUME = untyped("v1", "PersistentVolume")
CLUSTER_ROLE = untyped(f"{RBAC}/v1", "ClusterRole")
CLUSTER_BINDING = untyped(f"{RBAC}/v1", "ClusterRoleBinding")
PRIORITY_CLASS = untyped("scheduling.k8s.io/v1", "PriorityClass")
SCHEDULE_POLICY = untyped(STORK_VERSION, "SchedulePolicy", plural="schedulepolicies", namespaced=False)
WEBHOOKS = [
    untyped("admissionregistration.k8s.io/v1", f"{name}WebhookConfiguration") for name in ("Mutating", "Validating")
]

ADMIN_KINDS = ("BackupLocation", "ApplicationBackupSchedule")
"""The kinds that are backed up only from the admin namespace."""

# In the order of their restore: what pods need comes before what starts pods. An owner that Kubernetes makes children
# for comes before them, so that a backup knows whether it holds that owner.
_BUILT_IN_KINDS = (
    ("", "PersistentVolumeClaim ServiceAccount Secret ConfigMap LimitRange ResourceQuota Service Endpoints"),
    ("discovery.k8s.io", "EndpointSlice"),
    (RBAC, "Role RoleBinding"),
    ("networking.k8s.io", "NetworkPolicy Ingress"),
    ("resource.k8s.io", "ResourceClaimTemplate ResourceClaim"),
    ("apps", "Deployment StatefulSet DaemonSet ReplicaSet"),
    ("batch", "Job CronJob"),
    ("policy", "PodDisruptionBudget"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("apps.openshift.io", "DeploymentConfig"),
    ("", "ReplicationController PodTemplate"),
    ("image.openshift.io", "ImageStream"),
    ("route.openshift.io", "Route"),
    ("template.openshift.io", "Template"),
    (STORK, f"NamespacedSchedulePolicy Rule VolumeSnapshotSchedule {' '.join(ADMIN_KINDS)}"),
)
_BUILT_IN_GROUPS = {group for group, _ in _BUILT_IN_KINDS}
_STORAGE_GROUPS = (
    "snapshot.storage.k8s.io",
    "groupsnapshot.storage.k8s.io",
    "external-storage.k8s.io",
    "libopenstorage.org",
    "portworx.com",
)
_WORKLOAD_GROUPS = ("apps", "batch", "apps.openshift.io")


class Catalog:
    """The kinds that this cluster serves and that a backup can hold. `namespaced` has each in its preferred version."""

    def __init__(self, served: list[Kind[Manifest]], groups: set[str], unavailable: Mapping[str, SnapctlError]) -> None:
        cluster_scoped = [CLUSTER_ROLE, CLUSTER_BINDING, PRIORITY_CLASS, SCHEDULE_POLICY, *WEBHOOKS]
        self._by_type = {(kind.api_version, kind.name): kind for kind in (*served, *cluster_scoped)}
        self._versions: dict[str, list[Kind[Manifest]]] = {}
        for kind in served:
            self._versions.setdefault(kind.resource, []).append(kind)
        self.namespaced = [versions[0] for versions in self._versions.values()]
        self.custom_groups = groups
        """The API groups of the cluster's CRDs."""
        self.unavailable = unavailable
        """The API groups whose discovery failed, so that their kinds are unknown."""

    @staticmethod
    async def discover(client: Client) -> "Catalog":
        """Build the catalog from API discovery.

        Only the groups that backups use are asked, so a broken metrics server stops no backup. Nor does a failure of
        any other group that is not Kubernetes' own.
        """
        custom = {each.metadata.name async for each in client.iterate(metadata_only(CRD))}
        groups = {name.partition(".")[2] for name in custom}
        others = sorted(each for each in groups - _BUILT_IN_GROUPS if not is_within(each, _STORAGE_GROUPS))
        found: dict[str, list[Kind[Manifest]]] = {}
        unavailable = {}
        for group in (*sorted(_BUILT_IN_GROUPS), *others):
            try:
                found[group] = await client.discover(group)
            except SnapctlError:
                if group not in others and not is_within(group, ["openshift.io"]):
                    raise
                try:
                    found[group] = await client.discover(group)
                except SnapctlError as error:
                    found[group], unavailable[group] = [], error
        served: list[Kind[Manifest]] = []
        for group, names in _BUILT_IN_KINDS:
            served += [kind for name in names.split() for kind in found[group] if kind.name == name]
        for group in others:
            served += [kind for kind in found[group] if kind.namespaced and kind.resource in custom]
        return Catalog(served, groups, unavailable)

    def versions(self, kind: Kind[Manifest]) -> list[Kind[Manifest]]:
        """A namespaced kind in each version that is served, the preferred one first."""
        return self._versions[kind.resource]

    def kind_of(self, typed: Mapping[str, Any]) -> Kind[Manifest] | None:
        """The kind of an object or an owner reference, or None if it is not in the catalog."""
        return self._by_type.get((typed["apiVersion"], typed["kind"]))


def group_of(obj: Mapping[str, Any]) -> str:
    """The API group of an object; "" for the core group."""
    return str(obj["apiVersion"]).rpartition("/")[0]


def built_in_kind(obj: Manifest) -> str:
    """The object's kind if it is one that we know, else "". A custom resource may well be called Service too."""
    group = group_of(obj)
    return str(obj["kind"]) if group in _BUILT_IN_GROUPS or group in (PRIORITY_CLASS.group, WEBHOOKS[0].group) else ""


def built_in_name(kind: Kind[Manifest]) -> str:
    """As `built_in_kind`, for a kind instead of an object."""
    return built_in_kind({"apiVersion": kind.api_version, "kind": kind.name})


def is_workload(obj: Manifest) -> bool:
    """Whether the object is of a kind that starts pods, such as a Deployment or a Job."""
    return group_of(obj) in _WORKLOAD_GROUPS or built_in_kind(obj) == "ReplicationController"


def is_within(name: str, domains: Iterable[str]) -> bool:
    """Whether a name, such as an API group's, is one of the domains or a subdomain of one."""
    return any(name == domain or name.endswith(f".{domain}") for domain in domains)


def entry_of(obj: Manifest, *, core: str = "") -> ResourceEntry:
    """The object's entry for a status. `core` is the name to write for the core group."""
    group, _, version = obj["apiVersion"].rpartition("/")
    name, namespace = obj["metadata"]["name"], obj["metadata"].get("namespace") or ""
    return ResourceEntry(name=name, namespace=namespace, group=group or core, version=version, kind=obj["kind"])


def entry_matches(entry: ResourceEntry, obj: Manifest) -> bool:
    """Whether an entry of spec.includeResources names this object. Any version matches, and so does an empty group."""
    metadata = obj["metadata"]
    same = (entry.name, entry.namespace) == (metadata["name"], metadata.get("namespace") or "")
    return same and entry.kind.lower() == obj["kind"].lower() and entry.group in ("", group_of(obj) or "core")


def subject_namespace(subject: Mapping[str, str]) -> str:
    """The namespace of an RBAC subject that is a service account, even one written as a user or group; else ""."""
    if subject["kind"] == "ServiceAccount":
        return subject.get("namespace", "")
    prefixes = ("system:serviceaccount:", "system:serviceaccounts:")
    return subject["name"].split(":")[2] if subject["name"].startswith(prefixes) else ""
