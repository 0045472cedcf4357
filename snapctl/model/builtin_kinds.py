"""The plural and scope of each built-in Kubernetes kind, so that manifests can be made without a cluster."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    """How a built-in kind is served: the plural in its URL, and whether its objects are in a namespace."""

    plural: str
    namespaced: bool


# A star marks a kind that has no namespace.
_KINDS = {
    "": """Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController
        ResourceQuota Secret Service ServiceAccount *ComponentStatus *Namespace *Node *PersistentVolume""",
    "admissionregistration.k8s.io": """*MutatingAdmissionPolicy *MutatingAdmissionPolicyBinding
        *MutatingWebhookConfiguration *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding
        *ValidatingWebhookConfiguration""",
    "apiextensions.k8s.io": "*CustomResourceDefinition",
    "apiregistration.k8s.io": "*APIService",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "authentication.k8s.io": "*SelfSubjectReview *TokenReview",
    "authorization.k8s.io": """LocalSubjectAccessReview *SelfSubjectAccessReview *SelfSubjectRulesReview
        *SubjectAccessReview""",
    "autoscaling": "HorizontalPodAutoscaler",
    "batch": "CronJob Job",
    "certificates.k8s.io": "PodCertificateRequest *CertificateSigningRequest *ClusterTrustBundle",
    "coordination.k8s.io": "Lease LeaseCandidate",
    "discovery.k8s.io": "EndpointSlice",
    "events.k8s.io": "Event",
    "flowcontrol.apiserver.k8s.io": "*FlowSchema *PriorityLevelConfiguration",
    "networking.k8s.io": "Ingress NetworkPolicy *IPAddress *IngressClass *ServiceCIDR",
    "node.k8s.io": "*RuntimeClass",
    "policy": "PodDisruptionBudget",
    "rbac.authorization.k8s.io": "Role RoleBinding *ClusterRole *ClusterRoleBinding",
    "resource.k8s.io": "ResourceClaim ResourceClaimTemplate *DeviceClass *DeviceTaintRule *ResourceSlice",
    "scheduling.k8s.io": "*PriorityClass",
    "storage.k8s.io": """CSIStorageCapacity *CSIDriver *CSINode *StorageClass *VolumeAttachment
        *VolumeAttributesClass""",
    "storagemigration.k8s.io": "*StorageVersionMigration",
}


def plural_of(kind: str) -> str:
    """The conventional plural of a kind's name: `NetworkPolicy` gives `networkpolicies`."""
    name = kind.lower()
    if name == "endpoints":
        return name
    if name.endswith("y") and not name.endswith(("ay", "ey", "oy", "uy")):
        return name[:-1] + "ies"
    return name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")


BUILT_IN = {
    (group, word.lstrip("*")): BuiltIn(plural_of(word.lstrip("*")), not word.startswith("*"))
    for group, words in _KINDS.items()
    for word in words.split()
}
BUILT_IN_GROUPS = frozenset(_KINDS)
