"""The rules by which a restore chooses the node for a volume that waits for a first consumer."""

import pytest

from snapctl import Key, ObjectMeta
from snapctl_controllers.api.storage import StorageClass
from snapctl_controllers.restore.placement import Wish, consumer_of, place

ZONE = "topology.kubernetes.io/zone"
TAINT = {"key": "reserved", "value": "db", "effect": "NoSchedule"}
NODES = [
    {"metadata": {"name": name, "labels": {ZONE: zone, "cores": cores}}, "spec": {"taints": taints}}
    for name, zone, cores, taints in [
        ("a", "1", "2", [TAINT]),
        ("b", "1", "2", []),
        ("c", "1", "4", []),
        ("d", "2", "8", []),
    ]
]


def workload(kind, name, pod, **spec):
    return {"kind": kind, "metadata": {"name": name}, "spec": {"template": {"spec": pod}, **spec}}


def placed(claims, workloads, was_on="", drivers=None, **fields):
    storage_class = StorageClass(metadata=ObjectMeta(name="disks"), provisioner="disk", **fields)
    keys = [Key("shop", name) for name in claims]
    wishes = {key: Wish(consumer_of(key, was_on, workloads), storage_class, was_on) for key in keys}
    chosen = place(wishes, NODES, drivers or {}, {})
    return [chosen[key] for key in keys]


def requiring(key, operator, *values):
    terms = [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


@pytest.mark.parametrize(
    ("pod", "options", "node"),
    [
        ({}, {}, "b"),
        ({}, {"was_on": "c"}, "c"),
        ({}, {"was_on": "a"}, "b"),
        ({}, {"drivers": {"b": {"other"}, "c": {"disk"}}}, "c"),
        ({}, {"allowed_topologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["2"]}]}]}, "d"),
        ({"tolerations": [TAINT]}, {}, "a"),
        ({"tolerations": [TAINT | {"value": "web"}]}, {}, "b"),
        ({"nodeSelector": {ZONE: "2"}}, {"was_on": "c"}, "d"),
        ({"nodeSelector": {ZONE: "3"}}, {}, ""),
        (requiring(ZONE, "NotIn", "1"), {}, "d"),
        (requiring("cores", "Gt", "4"), {}, "d"),
        (requiring("cores", "Lt", "4"), {"was_on": "c"}, "b"),
        (requiring("memory", "Gt", "4"), {}, ""),
    ],
)
def test_a_volume_goes_where_its_pod_can_run(pod, options, node):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    assert placed(["data"], [workload("Deployment", "web", pod | {"volumes": volumes})], **options) == [node]


def test_one_pods_volumes_stay_together_and_a_stateful_sets_pods_spread_over_zones_and_nodes():
    templates = [{"metadata": {"name": name}} for name in ("data", "log")]
    claims = [f"{name}-db-{pod}" for name in ("data", "log") for pod in range(3)]
    assert placed(claims, [workload("StatefulSet", "db", {}, volumeClaimTemplates=templates)]) == 2 * ["b", "d", "c"]
