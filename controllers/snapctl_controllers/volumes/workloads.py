"""Stopping the pods that use a claim, and starting their workloads again."""

import re
from collections.abc import Collection

import msgspec

from informers import Selector
from snapctl import ApiError, Client, Key, untyped
from snapctl_controllers.api.keys import STOPPED, SWAP_OWNER
from snapctl_controllers.api.records import StoppedWorkload
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.volumes.filling import ClaimFailedError
from snapctl_controllers.volumes.live import LiveObjects, claims_of

SCALABLE = [untyped("apps/v1", name) for name in ("Deployment", "StatefulSet", "ReplicaSet")]


async def stop_workloads(claims: Collection[Key], owner_uid: str, live: LiveObjects, client: Client) -> str:
    """Scale the workloads that use the claims to 0. Returns the pod that is still waited for, as text, or "".

    Other pods would be replaced at once, so `delete_pods` deletes those after their claim. A pod without an owner
    raises `ClaimFailedError`, since nothing would start it again.
    """
    for claim in claims:
        for pod in await live.pods_using(claim):
            if not (pod["metadata"].get("ownerReferences") or pod["metadata"].get("deletionTimestamp")):
                raise ClaimFailedError(
                    claim, f"pod {Key.of(pod)} uses it, and has no workload; stop it, and restore again"
                )
    waiting = ""
    for namespace in sorted({claim.namespace for claim in claims}):
        names = {claim.name for claim in claims if claim.namespace == namespace}
        stopped = [
            Selector.from_spec(workload["spec"]["selector"])
            for kind in SCALABLE
            for workload in (await live.of_kind(kind, namespace)).values()
            if uses_any(workload, names)
            and can_scale_to_zero(workload)
            and await scale_to_zero(workload, owner_uid, client)
        ]
        for name in names:
            for pod in await live.pods_using(Key(namespace, name)):
                if holds_claims(pod) and any(each.matches(pod["metadata"].get("labels", {})) for each in stopped):
                    await delete_pod(pod, client)
                    waiting = f"waiting for pod {Key.of(pod)} to stop"
    return waiting


async def delete_pods(claim: Key, live: LiveObjects, client: Client) -> str:
    """Delete the pods that keep a deleted claim from going, but for those without an owner. Returns one's name."""
    pods = [pod for pod in await live.pods_using(claim) if holds_claims(pod)]
    for pod in pods:
        if pod["metadata"].get("ownerReferences"):
            await delete_pod(pod, client)
    return str(Key.of(pods[0])) if pods else ""


async def start_workloads(owner_uid: str, client: Client) -> None:
    """Give each workload that was stopped for this owner its replicas back, unless someone has scaled it since.

    If one is refused, the others are started before the error is raised.
    """
    errors = []
    for kind in SCALABLE:
        for workload in await client.list(kind, labels={SWAP_OWNER: owner_uid}):
            patch: Manifest = {"metadata": {"labels": {SWAP_OWNER: None}, "annotations": {STOPPED: None}}}
            if workload["spec"].get("replicas") == 0:
                patch["spec"] = {"replicas": _replicas_before(workload)}
            try:
                await client.patch(workload, patch, guard=True)
            except ApiError as error:
                errors.append(error)
    if errors:
        raise errors[0]


def uses_any(workload: Manifest, claims: Collection[str]) -> bool:
    """Whether a workload's pods mount one of the claims, by name or through a volumeClaimTemplate."""
    spec, name = workload["spec"], workload["metadata"]["name"]
    prefixes = [f"{each['metadata']['name']}-{name}-" for each in spec.get("volumeClaimTemplates") or ()]
    return any(each in claims for each in claims_of(spec["template"]["spec"])) or any(
        re.fullmatch(rf"{re.escape(prefix)}\d+", claim) for prefix in prefixes for claim in claims
    )


def can_scale_to_zero(workload: Manifest) -> bool:
    """False for a ReplicaSet that a Deployment scales, and for a StatefulSet that would delete its claims."""
    if workload["kind"] == "ReplicaSet":
        return not workload["metadata"].get("ownerReferences")
    return bool(workload["spec"].get("persistentVolumeClaimRetentionPolicy", {}).get("whenScaled") != "Delete")


async def scale_to_zero(workload: Manifest, owner_uid: str, client: Client) -> bool:
    """Scale a workload to 0, and return whether it stays so. If an operator scales it up again, it is left alone."""
    replicas = workload["spec"].get("replicas", 1)
    if replicas == 0 or SWAP_OWNER in workload["metadata"].get("labels", {}):
        return bool(replicas == 0)
    record = msgspec.json.encode(StoppedWorkload(version=1, replicas=replicas)).decode()
    metadata = {"labels": {SWAP_OWNER: owner_uid}, "annotations": {STOPPED: record}}
    await client.patch(workload, {"metadata": metadata, "spec": {"replicas": 0}}, guard=True)
    return True


def _replicas_before(workload: Manifest) -> int:
    """The replicas that a stopped workload had; 1 if its record was removed or spoilt."""
    try:
        text = workload["metadata"].get("annotations", {}).get(STOPPED, "")
        return msgspec.json.decode(text, type=StoppedWorkload).replicas
    except msgspec.DecodeError:
        return 1


def holds_claims(pod: Manifest) -> bool:
    """Whether the pod keeps its claims from being deleted. One without a node does not."""
    return bool(pod["spec"].get("nodeName"))


async def delete_pod(pod: Manifest, client: Client) -> None:
    if not pod["metadata"].get("deletionTimestamp"):
        await client.delete(pod)
