"""Pure rules: comparing an object from a backup with the one that exists, and the patches that make them alike."""

import copy
from typing import Any

from snapctl_controllers.api.keys import DISTANT_OWNER, RESTORED_BY
from snapctl_controllers.archive.stored_form import cleaned
from snapctl_controllers.common.kinds import Manifest, built_in_kind
from snapctl_controllers.restore.rewriting import ACCOUNT_UID, is_token

# These say how an object came to be, and nothing about how it works.
_HISTORY = (
    *(RESTORED_BY, DISTANT_OWNER, ACCOUNT_UID, "kubectl.kubernetes.io/last-applied-configuration"),
    *("deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"),
)
_HEADER = ("apiVersion", "kind", "metadata")
_AUTOMOUNT = "automountServiceAccountToken"


def is_identical(existing: Manifest, wanted: Manifest) -> bool:
    """Whether the two differ only in what the cluster fills in, such as a Service's assigned address."""
    live = cleaned(copy.deepcopy(existing), keep_addresses=True)
    if "status" in wanted:
        live["status"] = existing.get("status")
    if built_in_kind(wanted) == "Service" and not needs_another_address(existing, wanted):
        dual = ["ipFamilies"] if wanted["spec"].get("ipFamilyPolicy") == "PreferDualStack" else []
        live, wanted = (_without_in_spec(each, "clusterIP", "clusterIPs", *dual) for each in (live, wanted))
    return _essence(live) == _essence(wanted)


def needs_another_address(existing: Manifest, wanted: Manifest) -> bool:
    """Whether a Service is to have a certain cluster IP, or to become or stop being headless. No patch does that."""
    if built_in_kind(wanted) != "Service":
        return False
    present, asked = existing["spec"].get("clusterIP"), wanted["spec"].get("clusterIP")
    return bool(present and present != asked and (asked or present == "None"))


def replacing_patch(existing: Manifest, wanted: Manifest, gone_owners: set[str]) -> list[Manifest]:
    """The JSON patch that gives the existing object the wanted one's labels, annotations and fields.

    It keeps its finalizers and its owners, except those with the UIDs `gone_owners`.
    """
    present = existing["metadata"].get("annotations", {})
    kept = {key: present[key] for key in (DISTANT_OWNER, ACCOUNT_UID) if key in present}
    owners = [each for each in existing["metadata"].get("ownerReferences", ()) if each["uid"] not in gone_owners]
    metadata = {
        "labels": wanted["metadata"]["labels"],
        "annotations": {**wanted["metadata"]["annotations"], **kept},
        "ownerReferences": owners,
    }
    untouched = {*wanted, "status", *(["data"] if is_token(wanted) else [])}
    return [
        *({"op": "add", "path": f"/metadata/{key}", "value": value} for key, value in metadata.items()),
        *({"op": "add", "path": _pointer(key), "value": value} for key, value in wanted.items() if key not in _HEADER),
        *({"op": "remove", "path": _pointer(key)} for key in existing if key not in untouched),
    ]


def merging_patch(existing: Manifest, wanted: Manifest, *, overwrite: bool) -> tuple[Manifest, list[str]]:
    """The merge patch that adds what a ServiceAccount or ClusterRoleBinding lacks, and the settings that still differ.

    With `overwrite` the backup's value of a setting wins. Of a binding, only the subjects count.
    """
    patch: Manifest = {}
    differing: list[str] = []

    def changes(present: Manifest, asked: Manifest) -> Manifest:
        changed = {key: value for key, value in asked.items() if key not in _HISTORY and present.get(key) != value}
        differing.extend(key for key in changed if key in present and not overwrite)
        return {key: value for key, value in changed.items() if overwrite or key not in present}

    for field in ("subjects", "imagePullSecrets", "secrets"):
        present = existing.get(field) or []
        if missing := [each for each in wanted.get(field) or () if each not in present]:
            patch[field] = [*present, *missing]
    if wanted["kind"] == "ServiceAccount":
        patch |= changes(existing, {_AUTOMOUNT: wanted.get(_AUTOMOUNT)})
        for field in ("labels", "annotations"):
            if changed := changes(existing["metadata"].get(field, {}), wanted["metadata"][field]):
                patch.setdefault("metadata", {})[field] = changed
    return patch, differing


def _essence(obj: Manifest) -> Manifest:
    """The parts of an object that decide how it works."""
    kind, metadata = built_in_kind(obj), obj["metadata"]
    if kind == "ApplicationBackupSchedule":
        obj = _without_in_spec(obj, "suspend")
    filled_in = "data" if is_token(obj) else "rules" if kind == "ClusterRole" and obj.get("aggregationRule") else ""
    fields = {key: value for key, value in obj.items() if key not in (*_HEADER, filled_in)}
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key not in _HISTORY}
    return {
        "labels": metadata.get("labels", {}),
        "annotations": annotations,
        "fields": _without_nulls(fields) if kind else fields,
    }


def _without_in_spec(obj: Manifest, *names: str) -> Manifest:
    return {**obj, "spec": {key: value for key, value in obj.get("spec", {}).items() if key not in names}}


def _without_nulls(value: Any) -> Any:
    """Leave out what is null, as some versions of Kubernetes do and others do not."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")
