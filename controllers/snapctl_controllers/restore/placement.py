"""Choosing a node for each new volume whose StorageClass waits for a first consumer, before any pod exists.

The scheduler would make that choice for the application's pod. So it follows the pod's node selector, required node
affinity and tolerations, keeps one pod's volumes together, and spreads the pods of one workload.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from snapctl import Client, Key, from_json, untyped
from snapctl_controllers.api.storage import Claim, Node, NodeTerm, StorageClass, Volume
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.nodes import can_reach, matches_term
from snapctl_controllers.volumes.live import claims_of

_NODE = untyped("v1", "Node")
_CSI_NODE = untyped("storage.k8s.io/v1", "CSINode")
_ZONE = "topology.kubernetes.io/zone"


@dataclass(frozen=True)
class Consumer:
    """A pod that will use some claims. Claims with equal consumers belong to one pod."""

    workload: str
    pod: str
    spec: Manifest = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Wish:
    """What is known of one claim."""

    consumer: Consumer
    storage_class: StorageClass
    was_on: str = ""
    """The node that its volume was first made for."""


def consumer_of(claim: Key, was_on: str, workloads: Iterable[Manifest]) -> Consumer:
    """The pod that uses a claim. If no workload names it, the claims that shared a node are taken for one pod's."""
    for obj in workloads:
        name, spec = obj["metadata"]["name"], obj.get("spec", {})
        pod = spec.get("jobTemplate", {}).get("spec", spec).get("template", {}).get("spec", spec)
        identity = f"{claim.namespace}/{obj['kind']}/{name}"
        if claim.name in claims_of(pod):
            return Consumer(identity, "", pod)
        for template in spec.get("volumeClaimTemplates", ()):
            if found := re.fullmatch(rf"{re.escape(f'{_template_name(template)}-{name}-')}(\d+)", claim.name):
                return Consumer(identity, found[1], pod)
    return Consumer(claim.namespace, was_on)


def _template_name(template: Manifest) -> str:
    return str(template.get("metadata", {}).get("name", ""))


async def choose_nodes(wishes: Mapping[Key, Wish], client: Client) -> dict[Key, str]:
    """A node for each claim, or "" if none will do. It reads the nodes, and the volumes that the claims have now."""
    if not wishes:
        return {}
    drivers = {
        each["metadata"]["name"]: {driver["name"] for driver in each["spec"].get("drivers") or ()}
        for each in await client.list(_CSI_NODE)
    }
    volumes = {}
    for key in wishes:
        claim = await client.find(Claim, key)
        if claim and claim.spec.volume_name and (volume := await client.find(Volume, claim.spec.volume_name)):
            volumes[key] = volume
    return place(wishes, await client.list(_NODE), drivers, volumes)


def place(
    wishes: Mapping[Key, Wish],
    nodes: Sequence[Manifest],
    drivers: Mapping[str, set[str]],
    volumes: Mapping[Key, Volume],
) -> dict[Key, str]:
    """The pure rule behind `choose_nodes`. The same cluster always gives the same choice."""
    pods: dict[Consumer, list[Key]] = {}
    for key in sorted(wishes):
        pods.setdefault(wishes[key].consumer, []).append(key)
    typed = [(from_json(Node, each), each["spec"].get("taints", ())) for each in nodes]
    registered = {driver for each in drivers.values() for driver in each}
    used: Counter[tuple[str, ...]] = Counter()
    chosen: dict[Key, str] = {}
    for consumer, keys in pods.items():
        fitting = [node for node, taints in typed if _can_run(consumer.spec, node, taints)]
        for storage_class in (wishes[key].storage_class for key in keys):
            fitting = [node for node in fitting if _is_allowed(storage_class, node)]
            if (driver := storage_class.provisioner) in registered:
                fitting = [node for node in fitting if driver in drivers.get(node.metadata.name, ())]
        node = _best(fitting, consumer, [volumes[key] for key in keys if key in volumes], wishes[keys[0]].was_on, used)
        if node:
            used.update(_places(node, consumer))
        chosen |= dict.fromkeys(keys, node.metadata.name if node else "")
    return chosen


def _best(
    fitting: Sequence[Node], consumer: Consumer, volumes: Sequence[Volume], was_on: str, used: Counter[tuple[str, ...]]
) -> Node | None:
    """A node that reaches the pod's present volumes, else its old node, else one with few of its siblings."""

    def rank(node: Node) -> tuple[object, ...]:
        unreached = sum(not can_reach(node, volume) for volume in volumes)
        on_node, in_zone, anyone = (used[each] for each in _places(node, consumer))
        return unreached, on_node, node.metadata.name != was_on, in_zone, anyone, node.metadata.name

    return min(fitting, key=rank, default=None)


def _places(node: Node, consumer: Consumer) -> list[tuple[str, ...]]:
    name, zone = node.metadata.name, node.metadata.labels.get(_ZONE, "")
    return [("node", name, consumer.workload), ("zone", zone, consumer.workload), ("node", name)]


def _can_run(pod: Manifest, node: Node, taints: Sequence[Manifest]) -> bool:
    """Whether the scheduler would consider the node. Kubernetes taints one that is cordoned or not ready."""
    taints = [each for each in taints if each["effect"] != "PreferNoSchedule"]
    if not all(any(_tolerates(each, taint) for each in pod.get("tolerations") or ()) for taint in taints):
        return False
    affinity = (pod.get("affinity") or {}).get("nodeAffinity") or {}
    terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms")
    return (
        pod.get("nodeName") in (None, "", node.metadata.name)
        and (pod.get("nodeSelector") or {}).items() <= node.metadata.labels.items()
        and (not terms or any(_matches(term, node) for term in terms))
    )


def _tolerates(toleration: Manifest, taint: Manifest) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]) or "tolerationSeconds" in toleration:
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    return (toleration.get("key"), toleration.get("value", "")) == (taint["key"], taint.get("value", ""))


def _matches(term: Manifest, node: Node) -> bool:
    try:
        return matches_term(from_json(NodeTerm, term), node)
    except ValueError:  # an invalid term is the workload's fault, and no reason to leave its data in the bucket
        return True


def _is_allowed(storage_class: StorageClass, node: Node) -> bool:
    """Whether the class's allowedTopologies include the node."""
    labels = node.metadata.labels
    return not storage_class.allowed_topologies or any(
        all(labels.get(each["key"]) in each["values"] for each in term.get("matchLabelExpressions", ()))
        for term in storage_class.allowed_topologies
    )
