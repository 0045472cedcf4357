"""Pure rules: which workloads a rollback stops to free some claims, and which pods make it refuse."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from snapctl import Client, Key, printable
from snapctl_controllers.common.kinds import POD, Manifest
from snapctl_controllers.volumes.live import LiveObjects, claims_of
from snapctl_controllers.volumes.workloads import SCALABLE, can_scale_to_zero, holds_claims, uses_any


@dataclass(frozen=True)
class StopPlan:
    """What it takes until no pod uses some claims of one namespace."""

    workloads: Sequence[Manifest]
    """The workloads to scale to 0, by kind and name. Those that are at 0 already are among them."""
    running: Sequence[Manifest]
    """The pods that use a claim and have not finished."""
    finished: Sequence[Manifest]
    """The finished pods to delete, since Kubernetes deletes no claim that they name."""
    stragglers: Sequence[Manifest]
    """The pods of stopped workloads that are not ready. A StatefulSet that has two of them never scales down."""
    refusals: Sequence[str]
    """For each pod or workload that cannot be stopped, a sentence with the fix. With any, nothing may be stopped."""


async def read_stop_plan(namespace: str, claims: Collection[str], source: Client | LiveObjects) -> StopPlan:
    """List a namespace's workloads and pods, and return the `plan_stop` for the claims of these names."""
    live = source if isinstance(source, LiveObjects) else LiveObjects(source)
    workloads = [each for kind in SCALABLE for each in (await live.of_kind(kind, namespace)).values()]
    return plan_stop(claims, workloads, (await live.of_kind(POD, namespace)).values())


def plan_stop(claims: Collection[str], workloads: Iterable[Manifest], pods: Iterable[Manifest]) -> StopPlan:
    """The plan for some claims, given all Deployments, StatefulSets, ReplicaSets and pods of their namespace."""
    by_uid = {each["metadata"]["uid"]: each for each in workloads}
    tops = {uid: each for uid, each in by_uid.items() if each["kind"] != "ReplicaSet" or can_scale_to_zero(each)}
    users = {uid: each for uid, each in tops.items() if uses_any(each, claims)}
    owned, running, finished, refusals = [], [], [], []
    for pod in pods:
        owner = by_uid.get(_controller(pod).get("uid", ""))
        top = owner and tops.get(owner["metadata"]["uid"], tops.get(_controller(owner).get("uid", "")))
        if owner and top:
            owned.append((pod, owner, top))
        if not (used := [name for name in claims_of(pod["spec"]) if name in claims]):
            continue
        if pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            finished += [pod] if holds_claims(pod) else []
            continue
        running.append(pod)
        if top:  # its template may have changed since, as in a rollout
            users[top["metadata"]["uid"]] = top
        elif not pod["metadata"].get("deletionTimestamp"):
            refusals.append(_why_not_stopped(pod, used[0], _controller(owner or pod)))
    chosen = sorted(users.values(), key=workload_name)
    refusals += [
        f"StatefulSet {Key.of(each)} would delete its claims if it were stopped; "
        "set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain"
        for each in chosen
        if replicas_of(each) and not can_scale_to_zero(each)
    ]
    stragglers = [pod for pod, owner, top in owned if top["metadata"]["uid"] in users and _straggles(pod, owner, top)]
    return StopPlan(chosen, running, finished, stragglers, refusals)


def workload_name(workload: Manifest) -> str:
    """Such as "StatefulSet/db"."""
    return f"{workload['kind']}/{workload['metadata']['name']}"


def replicas_of(workload: Manifest) -> int:
    return int(workload["spec"].get("replicas", 1))


def is_observed(workload: Manifest) -> bool:
    """False while the workload's controller has yet to see its last change, and so may still start a pod."""
    generation = workload["metadata"].get("generation", 0)
    return bool(workload.get("status", {}).get("observedGeneration", generation) >= generation)


def _straggles(pod: Manifest, owner: Manifest, top: Manifest) -> bool:
    """Whether the pod is not ready, and would not be replaced. Ready ones are left to stop in their own order."""
    conditions = pod.get("status", {}).get("conditions", ())
    is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return not is_ready and not replicas_of(top) and is_observed(top) and is_observed(owner)


def _controller(obj: Manifest) -> Mapping[str, str]:
    """The reference to the owner that controls the object, else to its first owner, else an empty one."""
    owners: list[Manifest] = obj["metadata"].get("ownerReferences") or [{}]
    return next((each for each in owners if each.get("controller")), owners[0])


def _why_not_stopped(pod: Manifest, claim: str, owner: Mapping[str, str]) -> str:
    start = f"pod {Key.of(pod)} uses claim {claim}"
    if not owner:
        return f"{start}, and has no workload that would start it again; delete it first"
    name = printable(f"{owner['kind']} {owner['name']}"[:300])
    fix = "let it finish, or delete it" if owner["kind"] == "Job" else "stop it yourself first"
    return f"{start}, and belongs to {name}, which a rollback cannot stop; {fix}"
