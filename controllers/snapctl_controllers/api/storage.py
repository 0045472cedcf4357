"""Views of Kubernetes' own kinds, with only the fields that we read. All reconcilers share them, and so one cache."""

from collections.abc import Mapping, Sequence
from typing import Any

from snapctl import Key, Model, Resource
from snapctl_controllers.api.snapshots import GROUP

NO_PROVISIONER = "kubernetes.io/no-provisioner"
"""The provisioner of a StorageClass whose volumes are made by hand."""


class DataSource(Model):
    """The object from which a claim's volume is filled."""

    api_group: str | None = None
    kind: str = ""
    name: str = ""
    namespace: str | None = None


class Requests(Model):
    """The size that a claim asks for."""

    storage: str = "0"


class Resources(Model):
    """A claim's `spec.resources`."""

    requests: Requests = Requests()


class ClaimSpec(Model):
    """The spec of a PersistentVolumeClaim."""

    access_modes: Sequence[str] = ()
    resources: Resources = Resources()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str | None = None
    selector: Mapping[str, Any] | None = None
    data_source: DataSource | None = None
    data_source_ref: DataSource | None = None


class Phase(Model):
    """The status of a claim or a volume, of which we read only the phase."""

    phase: str = "Pending"


class Claim(Resource, api_version="v1", kind="PersistentVolumeClaim"):
    """A PersistentVolumeClaim."""

    spec: ClaimSpec
    status: Phase | None = None

    @property
    def phase(self) -> str:
        return self.status.phase if self.status else "Pending"

    @property
    def class_name(self) -> str:
        """The name of its StorageClass, or "". As in Kubernetes, the old beta annotation overrides the field."""
        legacy = self.metadata.annotations.get("volume.beta.kubernetes.io/storage-class")
        return (self.spec.storage_class_name or "") if legacy is None else legacy

    @property
    def restores_from(self) -> Key | None:
        """The VolumeSnapshot that the claim names as its data source, if any."""
        for source in (self.spec.data_source_ref, self.spec.data_source):
            if source and (source.api_group, source.kind) == (GROUP, "VolumeSnapshot"):
                return Key(source.namespace or self.metadata.namespace, source.name)
        return None


class ClaimReference(Model):
    """The claim that a volume is bound to."""

    namespace: str = ""
    name: str = ""
    uid: str = ""


class CsiSource(Model):
    """The CSI driver of a volume, and that driver's name for it."""

    driver: str
    volume_handle: str


class NodeRequirement(Model):
    """One condition on a node's label or field."""

    key: str
    operator: str
    values: Sequence[str] = ()


class NodeTerm(Model):
    """A set of conditions that a node must all meet."""

    match_expressions: Sequence[NodeRequirement] = ()
    match_fields: Sequence[NodeRequirement] = ()


class NodeTerms(Model):
    """Alternative sets of conditions, of which a node must meet one."""

    node_selector_terms: Sequence[NodeTerm] = ()


class NodeAffinity(Model):
    """The nodes from which a volume can be reached."""

    required: NodeTerms | None = None


class VolumeSpec(Model):
    """The spec of a PersistentVolume."""

    claim_ref: ClaimReference | None = None
    persistent_volume_reclaim_policy: str = "Retain"
    volume_mode: str | None = None
    node_affinity: NodeAffinity | None = None
    csi: CsiSource | None = None
    # The kinds of volume that have no CSI driver, for drivers in process.
    host_path: Mapping[str, Any] | None = None
    local: Mapping[str, Any] | None = None
    nfs: Mapping[str, Any] | None = None
    iscsi: Mapping[str, Any] | None = None
    fc: Mapping[str, Any] | None = None
    flex_volume: Mapping[str, Any] | None = None


class Volume(Resource, api_version="v1", kind="PersistentVolume"):
    """A PersistentVolume. `spec` has `csi`, and `host_path`, `local`, `nfs`, `iscsi`, `fc`, `flex_volume` as dicts."""

    spec: VolumeSpec
    status: Phase | None = None

    @property
    def claim_key(self) -> Key | None:
        """The namespace and name of the claim that the volume is bound to, if any."""
        return Key(self.spec.claim_ref.namespace, self.spec.claim_ref.name) if self.spec.claim_ref else None

    @property
    def node_terms(self) -> Sequence[NodeTerm]:
        """The terms of the volume's required node affinity; empty if it has none."""
        affinity = self.spec.node_affinity
        return affinity.required.node_selector_terms if affinity and affinity.required else ()


class StorageClass(Resource, api_version="storage.k8s.io/v1"):
    """A StorageClass, with the fields that provisioning needs."""

    provisioner: str
    parameters: Mapping[str, str] = {}
    reclaim_policy: str = "Delete"
    volume_binding_mode: str = "Immediate"
    mount_options: Sequence[str] = ()
    allowed_topologies: Sequence[Mapping[str, Any]] = ()


class Node(Resource, api_version="v1"):
    """A Node, of which we read only the name and labels."""


class CSIDriver(Resource, api_version="storage.k8s.io/v1"):
    """A CSIDriver. That it exists tells us that its driver is installed."""


class Secret(Resource, api_version="v1"):
    """A Secret, with its values decoded from base64."""

    data: Mapping[str, bytes] = {}
