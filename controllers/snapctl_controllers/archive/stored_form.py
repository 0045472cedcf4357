"""Pure rules: which of an object's fields a backup stores, and how it records the object's owners."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from snapctl_controllers.api.backups import STORK
from snapctl_controllers.api.keys import RESTORED_BY, STOPPED, SWAP, SWAP_OWNER, TIES
from snapctl_controllers.api.records import StoppedWorkload, StoredOwner, Ties
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest, built_in_kind, is_within, is_workload
from snapctl_controllers.common.left_out import describe

_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
# Kubernetes and snapctl put these finalizers on again wherever they are needed.
_OWN_FINALIZERS = ("orphan", "foregroundDeletion", "kubernetes.io", "k8s.io", "snapctl.io", STORK)


def stored_form(obj: Manifest, *, keep_addresses: bool = False, keep_status: bool = False) -> Manifest:
    """The object as resources.json holds it: `cleaned`, with its UID and a record of its `Ties`."""
    live, stored = obj["metadata"], cleaned(obj, keep_addresses=keep_addresses)
    ties = Ties(
        version=1,
        owners=msgspec.convert(live.get("ownerReferences", ()), tuple[StoredOwner, ...]),
        finalizers=[
            name for name in live.get("finalizers", ()) if not is_within(name.partition("/")[0], _OWN_FINALIZERS)
        ],
    )
    stored["metadata"]["uid"] = live["uid"]
    if ties.owners or ties.finalizers:
        stored["metadata"].setdefault("annotations", {})[TIES] = msgspec.json.encode(ties).decode()
    if keep_status and "status" in obj:
        stored["status"] = obj["status"]
    return stored


def ties_of(stored: Manifest) -> Ties:
    """The recorded owners and finalizers of an object from a backup. Raises `FatalError` if they are unreadable."""
    try:
        return msgspec.json.decode(stored["metadata"]["annotations"].get(TIES, '{"version": 1}'), type=Ties)
    except msgspec.DecodeError:
        raise FatalError(
            f"{TIES} of {describe(stored)} is damaged, or was written by a newer snapctl; "
            "upgrade, or use another backup"
        ) from None


def cleaned(obj: Manifest, *, keep_addresses: bool = False) -> Manifest:
    """The object without its status and the fields that are valid only in this cluster. It may change `obj`."""
    kept = {
        key: obj["metadata"][key] for key in ("name", "namespace", "labels", "annotations") if obj["metadata"].get(key)
    }
    spec = obj.get("spec", {})
    if is_workload(obj) and spec.get("replicas") == 0:
        with suppress(msgspec.DecodeError):  # a restore has stopped it for a moment
            record = kept.get("annotations", {}).get(STOPPED, "")
            spec["replicas"] = msgspec.json.decode(record, type=StoppedWorkload).replicas
    kept.get("labels", {}).pop(SWAP_OWNER, None)
    for key in (RESTORED_BY, STOPPED, SWAP, TIES):
        kept.get("annotations", {}).pop(key, None)
    match built_in_kind(obj):
        case "Service" if not (keep_addresses or has_stork_flag(obj, "skip-modify-resource") or _chose_address(obj)):
            for key in ("clusterIPs", *(["clusterIP"] if spec.get("clusterIP") != "None" else [])):
                spec.pop(key, None)
        case "Job":
            for labels in _job_labels(kept, spec):
                for key in _JOB_UID_LABELS:
                    labels.pop(key, None)
        case "PersistentVolume":
            spec.pop("claimRef", None)
            spec.pop("storageClassName", None)
    return {**{key: value for key, value in obj.items() if key != "status"}, "metadata": kept}


def has_stork_flag(obj: Manifest, name: str) -> bool:
    """Whether the object has Stork's annotation of this name set to true."""
    value = obj["metadata"].get("annotations", {}).get(f"{STORK}/{name}", "")
    return value.strip().lower() in ("true", "t", "1", "yes")


def _chose_address(service: Manifest) -> bool:
    """Whether the Service's author chose its cluster IP. One that the server assigned has no field manager."""
    managed = (each.get("fieldsV1", {}).get("f:spec", {}) for each in service["metadata"].get("managedFields", ()))
    return service["spec"].get("clusterIP") != "None" and any("f:clusterIP" in fields for fields in managed)


def _job_labels(metadata: Manifest, spec: Manifest) -> Iterator[dict[str, str]]:
    """Yield the three label maps of a Job: its own, its selector's and its pod template's."""
    yield metadata.get("labels", {})
    yield spec.get("selector", {}).get("matchLabels", {})
    yield spec.get("template", {}).get("metadata", {}).get("labels", {})
