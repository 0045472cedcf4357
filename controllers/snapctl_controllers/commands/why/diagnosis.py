"""Pure rules: what a snapshot or claim waits for, and what a person can do about it."""

from collections.abc import Sequence

from snapctl import Model, Resource
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.keys import DRIVER_WARNING, FOUND_DAMAGED
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.commands.common.binding_mode import waits_for_pod
from snapctl_controllers.commands.common.display import Report
from snapctl_controllers.common.binding import blocks_deletion, bound_name, group_name, points_back
from snapctl_controllers.drivers.restore_checks import ProvisioningBlocked, restorable_handle

_IN_USE_FINALIZER = "kubernetes.io/pvc-protection"
_CHECK_CONTROLLER = "check that the snapshot controller runs, and read its log"


class Finding(Report):
    """One thing that an object waits for, what to do about it, and the finalizer involved, if any."""

    cause: str
    advice: str
    finalizer: str | None = None


class _ClaimUse(Model):
    """A pod volume's reference to a claim."""

    claim_name: str = ""


class _PodVolume(Model):
    """One of a pod's volumes."""

    name: str = ""
    persistent_volume_claim: _ClaimUse | None = None
    ephemeral: Model | None = None


class _PodSpec(Model):
    """A pod's node and volumes."""

    node_name: str = ""
    volumes: Sequence[_PodVolume] = ()


class Pod(Resource, api_version="v1"):
    """A Pod, with the fields that show which claims it uses."""

    spec: _PodSpec

    def uses_claim(self, claim: str) -> bool:
        """Whether the pod keeps this claim from being deleted. Kubernetes counts only a pod that has a node."""
        named = [each.persistent_volume_claim.claim_name for each in self.spec.volumes if each.persistent_volume_claim]
        own = [f"{self.metadata.name}-{each.name}" for each in self.spec.volumes if each.ephemeral]
        return bool(self.spec.node_name) and claim in (*named, *own)


def of_unready_snapshot(snapshot: VolumeSnapshot, content: VolumeSnapshotContent | None) -> Finding:
    """Explain why a snapshot is not ready."""
    error = snapshot.status.error if snapshot.status else None
    if content and FOUND_DAMAGED in content.metadata.annotations and error and error.message:
        return Finding(error.message, "use another snapshot; this one is ready again once its data is repaired")
    if content and points_back(content, snapshot) and not content.ready:
        return _of_driver(content, "make it ready")
    if error and error.message:
        return Finding(error.message, "fix that; the snapshot controller notices the change by itself")
    if name := bound_name(snapshot):
        return Finding(f"it waits for content {name}", f"check that its driver runs; {_CHECK_CONTROLLER}")
    return Finding("no controller has started on it", _CHECK_CONTROLLER)


def of_ready_snapshot(snapshot: VolumeSnapshot, content_problem: str) -> list[Finding]:
    """Explain why a snapshot that says it is ready may still not be good."""
    annotations, findings = snapshot.metadata.annotations, []
    if content_problem:
        findings.append(Finding(f"it says that it is ready, but {content_problem}", "do not rely on it; take another"))
    for key, what in ((DRIVER_WARNING, "its driver warns"), (keys.RULE_FAILURE, "its rules failed")):
        if text := annotations.get(key):
            findings.append(Finding(f"{what}: {text}", "it can be restored, but check the data"))
    return findings


def of_deleted_snapshot(
    snapshot: VolumeSnapshot, content: VolumeSnapshotContent | None, claims: Sequence[Claim]
) -> list[Finding]:
    """Explain each finalizer of a deleted snapshot that we know the meaning of."""
    finalizers, findings = snapshot.metadata.finalizers, list[Finding]()
    ours = [name for name in keys.SNAPSHOT_FINALIZERS if name in finalizers]
    holders = [claim.metadata for claim in claims if blocks_deletion(claim, snapshot)]
    group = group_name(snapshot)
    for name in finalizers:
        if name in ours and group:
            findings.append(Finding(f"it is a member of VolumeGroupSnapshot {group}", "delete that group", name))
        elif holders and name in (*ours[:1], keys.PROVISIONER_FINALIZER):
            findings += [
                Finding(
                    f"the pending claim {claim.name} restores from it",
                    f"wait until it is bound, or delete it: kubectl delete pvc {claim.name} -n {claim.namespace}",
                    name,
                )
                for claim in holders
            ]
        elif name in ours and holders:
            findings.append(
                Finding("its data is kept for that restore", "nothing more; this finalizer is then removed too", name)
            )
        elif name in ours and content and points_back(content, snapshot) and content.metadata.deletion_timestamp:
            found = _of_driver(content, "delete its data")
            findings.append(Finding(found.cause, found.advice, name))
        elif name in ours:
            findings.append(Finding("the snapshot controller has not removed its finalizer", _CHECK_CONTROLLER, name))
    return findings


def _of_driver(content: VolumeSnapshotContent, task: str) -> Finding:
    """The finding for a content that waits for its driver to do `task`."""
    driver, error = content.spec.driver, content.status.error if content.status else None
    node = content.metadata.labels.get(keys.MANAGED_BY)
    cause = f"content {content.metadata.name} waits for driver {driver} to {task}"
    if error and error.message:
        return Finding(f"{cause}, which reports: {error.message}", "fix that, and the driver tries again")
    return Finding(cause, f"give it time, or check that the driver runs{f' on node {node}' if node else ''}")


def of_deleted_claim(claim: Claim, pods: Sequence[Pod], snapshots: Sequence[VolumeSnapshot]) -> list[Finding]:
    """Explain which pods and snapshots keep a deleted claim."""
    name, namespace, finalizers = claim.metadata.name, claim.metadata.namespace, claim.metadata.finalizers
    findings = [
        Finding(f"pod {pod.metadata.name} uses it", "delete that pod, or scale down its owner", _IN_USE_FINALIZER)
        for pod in pods
        if _IN_USE_FINALIZER in finalizers and pod.uses_claim(name)
    ]
    if keys.CLAIM_FINALIZER in finalizers:
        taking = [
            s.metadata.name for s in snapshots if s.spec.source.persistent_volume_claim_name == name and not s.ready
        ]
        findings += [
            Finding(
                f"snapshot {snapshot} of it is not ready",
                f"see snapctl why vs/{snapshot} -n {namespace}, or delete that snapshot",
                keys.CLAIM_FINALIZER,
            )
            for snapshot in taking
        ] or [Finding("a snapshot of it may still be under way", _CHECK_CONTROLLER, keys.CLAIM_FINALIZER)]
    return findings


def with_other_finalizers(obj: Resource, findings: Sequence[Finding]) -> list[Finding]:
    """The findings for a terminating object: those about a finalizer, plus one for each finalizer not explained."""
    held = [finding for finding in findings if finding.finalizer]
    advice = "check that the controller which owns it runs; removing it by hand skips that controller's cleanup"
    unexplained = [name for name in obj.metadata.finalizers if all(each.finalizer != name for each in held)]
    return [*held, *(Finding("this finalizer has not been removed", advice, name) for name in unexplained)]


def of_restore_source(claim: Claim, snapshot: VolumeSnapshot | None) -> Finding | None:
    """Explain why the snapshot that a claim restores from cannot be used, or return None if it can."""
    key = claim.restores_from
    if key and snapshot is None:
        return Finding(f"its source, snapshot {key}, does not exist", "create it, or restore from another")
    if key and snapshot and snapshot.metadata.deletion_timestamp:
        return Finding(f"its source, snapshot {key}, is being deleted", "if it does not bind, restore from another")
    if key and snapshot and not snapshot.ready:
        return Finding(f"its source, snapshot {key}, is not ready", f"see snapctl why vs/{key.name} -n {key.namespace}")
    return None


def of_unbound_claim(
    claim: Claim,
    classes: Sequence[StorageClass] | None,
    snapshot: VolumeSnapshot | None,
    content: VolumeSnapshotContent | None,
) -> Finding:
    """Explain why a claim is not bound. `classes` is None if the user may not list StorageClasses."""
    if volume := claim.spec.volume_name:
        return Finding(f"it is not bound to its volume {volume}", f"see kubectl describe pv {volume}")
    if not claim.class_name:
        return Finding("it has no StorageClass, and no volume fits it", "create one that fits, or a default class")
    if classes is None:
        return Finding(f"StorageClass {claim.class_name} has given it no volume", "check that its provisioner runs")
    storage_class = next((each for each in classes if each.metadata.name == claim.class_name), None)
    if storage_class is None:
        return Finding(f"StorageClass {claim.class_name} does not exist", "create it, or make the claim with another")
    if content:
        try:
            restorable_handle(claim, snapshot, content, storage_class.provisioner)
        except ProvisioningBlocked as blocked:
            return Finding(blocked.cause, blocked.advice)
    if waits_for_pod(claim, storage_class):
        return Finding(f"StorageClass {claim.class_name} waits for a first consumer", "start a pod that uses the claim")
    return Finding(
        f"provisioner {storage_class.provisioner} has made no volume", "check that it runs, and read its log"
    )
