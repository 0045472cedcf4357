"""Pure rules: the manifests of the claims that filling and swapping create."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from snapctl import Key, from_json
from snapctl_controllers.api.keys import (
    SCHEDULE_REQUEST_PREFIX,
    SCHEDULES_CREATED,
    SELECTED_NODE,
    SKIP_RESOURCE,
    STORK_SCHEDULE_CREATED,
    SWAP_OWNER,
)
from snapctl_controllers.api.snapshots import GROUP
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.drivers.restore_checks import requested_bytes

# With these annotations a new claim would count as bound, or as already having its schedules.
_BINDING = "pv.kubernetes.io/"
_DROPPED = (_BINDING, "volume.kubernetes.io/", "volume.beta.kubernetes.io/", STORK_SCHEDULE_CREATED, SCHEDULES_CREATED)
_SPEC_FIELDS = ("accessModes", "resources", "volumeMode", "volumeAttributesClassName")
_NAME_TEMPLATES = ("${pvc.name}", "${pvc.metadata.name}", "${.PVC.name}", "{{ .PVCName }}")


@dataclass(frozen=True)
class NewClaim:
    """A claim as it should be in the end. If its manifest has no snapshot as its data source, a mover fills it."""

    manifest: Manifest
    storage_class: StorageClass
    needs_a_node: bool
    """True if its volume is not made until a node is chosen, as under WaitForFirstConsumer."""
    patience: timedelta | None = None
    """How long its snapshot may take to fill it, if its data can also be had elsewhere."""
    volume: str = ""
    """The volume that the mover has filled, once it has."""
    origin: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the spec that only a claim on a filled volume can have, such as the data source that it first had."""

    @property
    def key(self) -> Key:
        return Key.of(self.manifest)

    @property
    def snapshot(self) -> Key | None:
        source = self.manifest["spec"].get("dataSource")
        return Key(self.key.namespace, source["name"]) if source else None

    @property
    def needs_its_own_namespace(self) -> bool:
        """Whether the class builds a Secret's name or a path from the claim's namespace."""
        templates = [each.replace("name", "namespace").replace("Name", "Namespace") for each in _NAME_TEMPLATES]
        return any(each in value for value in self.storage_class.parameters.values() for each in templates)

    @property
    def needs_its_own_name(self) -> bool:
        """Whether the class builds a Secret's name or a path from the claim's name, which staging would get wrong."""
        return any(each in value for value in self.storage_class.parameters.values() for each in _NAME_TEMPLATES)


def unbound_metadata(claim: Manifest) -> Manifest:
    """The claim's name, labels and annotations, without those that tie it to a volume or to its schedules."""
    metadata = claim["metadata"]
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if not key.startswith(_DROPPED)}
    names = {key: metadata[key] for key in ("name", "namespace")}
    return {**names, "labels": metadata.get("labels", {}), "annotations": annotations}


def unbound_claim(claim: Manifest, storage_class: str, snapshot: str | None) -> Manifest:
    """A copy of the claim that is bound to no volume, and restores from `snapshot` if there is one."""
    spec = {
        **{key: claim["spec"][key] for key in _SPEC_FIELDS if key in claim["spec"]},
        "storageClassName": storage_class,
        **({"dataSource": {"apiGroup": GROUP, "kind": "VolumeSnapshot", "name": snapshot}} if snapshot else {}),
    }
    return claim_manifest(unbound_metadata(claim), spec)


def recreatable(claim: Manifest) -> Manifest:
    """A live claim as a manifest that creates it again, on the same volume and with the same owners."""
    metadata = claim["metadata"]
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if not key.startswith(_BINDING)}
    # Some clusters let only those who may update an owner's finalizers set blockOwnerDeletion.
    owners = [_without(owner, "blockOwnerDeletion") for owner in metadata.get("ownerReferences", ())]
    return claim_manifest(
        {**unbound_metadata(claim), "annotations": annotations, "ownerReferences": owners}, claim["spec"]
    )


def successor(new: Manifest, old: Manifest, node: str | None = None) -> Manifest:
    """The claim that takes the place of `old`. It keeps its owners, is no smaller, and is provisioned on `node`."""
    metadata = {**new["metadata"], "ownerReferences": old["metadata"].get("ownerReferences", [])}
    if node:
        metadata["annotations"] = {**metadata["annotations"], SELECTED_NODE: node}
    larger = max(new, old, key=size_of)
    return claim_manifest(metadata, {**new["spec"], "resources": larger["spec"]["resources"]})


def staging_key(claim: Key, owner_uid: str) -> Key:
    """The namespace and name of the staging claim under which a claim's new volume is filled."""
    return Key(claim.namespace, f"restore-{hashlib.sha256(f'{owner_uid}/{claim.name}'.encode()).hexdigest()[:16]}")


def has_staging_name(claim: Claim) -> bool:
    """Whether `staging_key` could have named the claim. Unlike a label, a name cannot be put on a claim later."""
    return bool(re.fullmatch(r"restore-[0-9a-f]{16}", claim.metadata.name))


def staging_claim(claim: Manifest, owner_uid: str, *, with_labels: bool) -> Manifest:
    """A claim like this one, which has another name and which no backup, schedule or owner takes for its own."""
    metadata = claim["metadata"]
    kept = {key: value for key, value in metadata["annotations"].items() if not key.startswith(SCHEDULE_REQUEST_PREFIX)}
    staging = {
        "name": staging_key(Key.of(claim), owner_uid).name,
        "namespace": metadata["namespace"],
        "labels": {**(metadata["labels"] if with_labels else {}), SWAP_OWNER: owner_uid},
        "annotations": {**kept, SKIP_RESOURCE: "true"},
    }
    return claim_manifest(staging, claim["spec"])


def bound_to(claim: Manifest, volume: Manifest) -> Manifest:
    """A copy of the claim that names this volume instead of a data source, and asks for no more than that has."""
    spec = {**_without(claim["spec"], "dataSource"), "volumeName": volume["metadata"]["name"]}
    whole = {**spec, "resources": {"requests": volume["spec"]["capacity"]}}
    return min((claim_manifest(claim["metadata"], each) for each in (spec, whole)), key=size_of)


def claim_manifest(metadata: Manifest, spec: Manifest) -> Manifest:
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def size_of(claim: Manifest) -> int:
    return requested_bytes(from_json(Claim, claim))


def _without(fields: Mapping[str, Any], name: str) -> Manifest:
    return {key: value for key, value in fields.items() if key != name}
