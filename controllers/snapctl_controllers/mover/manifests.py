"""Pure rules: the Job, the Secret and the claim of a transfer."""

import base64
from dataclasses import dataclass, field

import msgspec

from snapctl import owner_reference, to_json
from snapctl_controllers.api.keys import SELECTED_NODE, SKIP_RESOURCE, TRANSFER
from snapctl_controllers.api.snapshots import GROUP
from snapctl_controllers.api.transfers import TransferVolume, VolumeTransfer
from snapctl_controllers.archive.locations.restic_access import ResticAccess
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.mover.agent import protocol
from snapctl_controllers.mover.settings import MoverSettings
from snapctl_controllers.volumes.claims import claim_manifest

CONTAINER = "mover"
_HOME = "/mover"
# All are within the baseline Pod Security profile.
_CAPABILITIES = {
    "Backup": ["DAC_OVERRIDE"],
    "Restore": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD", "SETFCAP"],
}


@dataclass(frozen=True)
class Mount:
    """The volume that a mover reads or fills, if any, and the node that it must run on, if any."""

    source: Manifest = field(default_factory=dict)
    node: str = ""


def metadata_for(transfer: VolumeTransfer, suffix: str = "") -> Manifest:
    """The metadata of a temporary object. No backup takes it, since one of them holds keys."""
    name = transfer.metadata.name
    return {
        "name": name + suffix,
        "namespace": transfer.state.namespace,
        "labels": {TRANSFER: name},
        "annotations": {SKIP_RESOURCE: "true"},
    }


def claim_for(transfer: VolumeTransfer, volume: TransferVolume) -> Manifest:
    """The mover's claim: a clone of the lent snapshot for a Backup, and an empty volume for a Restore."""
    metadata = metadata_for(transfer)
    metadata["annotations"] |= {SELECTED_NODE: volume.node} if volume.node else {}
    spec: Manifest = {
        "storageClassName": volume.storage_class,
        "accessModes": [mode for mode in volume.access_modes if mode != "ReadOnlyMany"] or ["ReadWriteOnce"],
        "resources": {"requests": {"storage": str(volume.size)}},
    }
    if transfer.spec.operation == "Backup":
        spec["dataSource"] = {"apiGroup": GROUP, "kind": "VolumeSnapshot", "name": metadata["name"]}
    elif volume.access_modes:
        spec["accessModes"] = list(dict.fromkeys([*volume.access_modes, *spec["accessModes"]]))
    if volume.attributes_class:
        spec["volumeAttributesClassName"] = volume.attributes_class
    return claim_manifest(metadata, spec)


def secret_for(transfer: VolumeTransfer, data: dict[str, bytes], suffix: str = "", type: str = "Opaque") -> Manifest:
    encoded = {name: base64.b64encode(value).decode() for name, value in data.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": _owned(transfer, suffix), "type": type, "data": encoded}


def order_for(transfer: VolumeTransfer, access: ResticAccess, settings: MoverSettings) -> Manifest:
    """The Secret that tells the mover what to do. It is the only place where it finds a key."""
    spec = transfer.spec
    order = protocol.Order(
        operation=spec.operation,
        repository=access.repository,
        password=access.password,
        environment=access.environment,
        secrets=access.secrets,
        files=access.files,
        tag=f"backup={spec.backup_path}",
        snapshot=spec.restic_snapshot,
        percent=spec.percent,
        skip_unchanged_files=spec.skip_unchanged_files,
        is_retry=transfer.state.attempt > 1,
        stall_seconds=settings.timeout.total_seconds(),
    )
    return secret_for(transfer, {protocol.ORDER.rpartition("/")[2]: msgspec.json.encode(order)})


def pull_suffix(index: int) -> str:
    return f"-pull-{index}"


def job_for(
    transfer: VolumeTransfer, mount: Mount, access: ResticAccess, hostname: str, settings: MoverSettings
) -> Manifest:
    """A Job of one pod that is never restarted. The controller decides on each further attempt."""
    name, operation, pod = transfer.metadata.name, transfer.spec.operation, settings.pod
    volumes: list[tuple[Manifest, Manifest]] = [
        ({"name": "order", "secret": {"secretName": name}}, _at(protocol.ORDER.rpartition("/")[0], readOnly=True)),
        ({"name": "scratch", "emptyDir": {}}, _at(protocol.SCRATCH)),
    ]
    if mount.source:
        # Only the mount is read-only. A file system that was snapshotted in use must still replay its journal.
        volumes.append(({"name": "volume", **mount.source}, _at(protocol.VOLUME, readOnly=operation == "Backup")))
    if access.folder:
        store = _at(protocol.STORE, subPath=access.folder, readOnly=operation in ("Restore", "Verify"))
        volumes.append(({**pod.backup_volume, "name": "store"}, store))
    needs_files = ["DAC_OVERRIDE"] if access.folder else []
    container = {
        "name": CONTAINER,
        "image": settings.image,
        "imagePullPolicy": pod.image_pull_policy,
        "command": ["python", "-m", "snapctl_controllers.mover.agent"],
        "workingDir": _HOME,
        "env": pod.env,
        "resources": pod.resources,
        "terminationMessagePath": f"{_HOME}/{protocol.REPORT}",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], "add": _CAPABILITIES.get(operation, needs_files)},
        },
        "volumeMounts": [{"name": volume["name"], **where} for volume, where in volumes],
    }
    spec: Manifest = {
        "restartPolicy": "Never",
        "hostname": hostname,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsUser": 0, "runAsGroup": 0, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [volume for volume, _ in volumes],
        "imagePullSecrets": [{"name": name + pull_suffix(index)} for index in range(len(pod.image_pull_secrets))],
        "priorityClassName": pod.priority_class_name,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": pod.tolerations,
    }
    labels = {TRANSFER: name}
    if mount.node:
        here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [mount.node]}]}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [here]}}
        }
        spec["tolerations"] = [{"operator": "Exists"}]  # the data is there, whoever the node is reserved for
    if access.uses_identity:
        spec["serviceAccountName"] = pod.service_account_name
        labels["azure.workload.identity/use"] = "true"
    # A sidecar would keep the pod from ending, and the autoscaler would end it early.
    annotations = {"sidecar.istio.io/inject": "false", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    template = {"metadata": {"labels": labels, "annotations": annotations | {SKIP_RESOURCE: "true"}}, "spec": spec}
    job = {"backoffLimit": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": _owned(transfer), "spec": job}


def _owned(transfer: VolumeTransfer, suffix: str = "") -> Manifest:
    """Metadata with an owner, so that the object also goes if someone removes the transfer's finalizer."""
    owner = to_json(owner_reference(transfer)) | {"blockOwnerDeletion": False}
    return metadata_for(transfer, suffix) | {"ownerReferences": [owner]}


def _at(path: str, **options: object) -> Manifest:
    return {"mountPath": f"{_HOME}/{path}", **options}
