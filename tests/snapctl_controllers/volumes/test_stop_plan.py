"""Which workloads a rollback stops, and which pods make it refuse."""

import pytest

from snapctl_controllers.volumes.stop_plan import plan_stop, workload_name
from tests.snapctl_controllers.rollback.support import pod_spec, workload

READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def owned_by(owner):
    kind, _, name = owner.partition("/")
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": owner, "controller": True}]} if owner else {}


def stored(name, claim="data", owner="", seen=2, **spec):
    obj = workload(*name.split("/"), claim, **spec)
    obj["metadata"] |= {"namespace": "shop", "uid": name, "generation": 2, **owned_by(owner)}
    return obj | {"status": {"observedGeneration": seen}}


def pod(owner="", claim="data", status=None, **metadata):
    metadata = {"name": "pod", "namespace": "shop", **owned_by(owner), **metadata}
    return {"metadata": metadata, "spec": pod_spec(claim), "status": status or {}}


WEB_SET = stored("ReplicaSet/web-1", owner="Deployment/web")
DELETING = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}


@pytest.mark.parametrize(
    ("workloads", "pods", "stopped", "refusal"),
    [
        ([stored("Deployment/web"), WEB_SET], [pod("ReplicaSet/web-1")], ["Deployment/web"], ""),
        ([stored("Deployment/web", "other"), WEB_SET], [pod("ReplicaSet/web-1")], ["Deployment/web"], ""),
        ([stored("Deployment/web", "other"), WEB_SET], [], [], ""),
        ([stored("StatefulSet/db"), stored("ReplicaSet/a")], [], ["ReplicaSet/a", "StatefulSet/db"], ""),
        ([stored("StatefulSet/db", **DELETING)], [], ["StatefulSet/db"], "would delete its claims"),
        ([stored("StatefulSet/db", replicas=0, **DELETING)], [], ["StatefulSet/db"], ""),
        ([stored("ReplicaSet/a", owner="Rollout/web")], [pod("ReplicaSet/a")], [], "belongs to Rollout web"),
        ([stored("Deployment/web")], [pod(labels={"app": "web"})], ["Deployment/web"], "has no workload"),
        ([], [pod("DaemonSet/agent")], [], "belongs to DaemonSet agent"),
        ([], [pod("Job/import")], [], "let it finish"),
        ([], [pod("Cluster/\x1b[2J")], [], r"belongs to Cluster \x1b[2J"),
        ([], [pod("Job/import", status={"phase": "Failed"}), pod(status={"phase": "Succeeded"})], [], ""),
        ([], [pod(deletionTimestamp="2030-01-01T00:00:00Z"), pod(claim="other")], [], ""),
    ],
)
def test_what_is_stopped_and_what_is_refused(workloads, pods, stopped, refusal):
    plan = plan_stop(["data"], workloads, pods)
    assert [workload_name(each) for each in plan.workloads] == stopped
    assert [refusal in each for each in plan.refusals] == ([True] if refusal else [])


@pytest.mark.parametrize(
    ("replicas", "seen", "status", "is_deleted"),
    [(0, 2, {}, True), (0, 2, READY, False), (0, 1, {}, False), (1, 2, {}, False)],
)
def test_only_a_pod_that_is_not_ready_and_would_not_come_back_is_deleted(replicas, seen, status, is_deleted):
    sibling = pod("StatefulSet/db", "other", status)
    plan = plan_stop(
        ["data"], [stored("StatefulSet/db", seen=seen, replicas=replicas)], [sibling, pod("Job/a", "other")]
    )
    assert (plan.stragglers, plan.running) == ([sibling] if is_deleted else [], [])
