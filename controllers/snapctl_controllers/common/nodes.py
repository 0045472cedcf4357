"""Finding the node that holds a volume, from the volume's node affinity."""

from collections.abc import Iterable

from informers import Selector
from snapctl import CachedKind, Index
from snapctl_controllers.api.keys import HOSTNAME
from snapctl_controllers.api.storage import Node, NodeTerm, Volume

NODES_BY_LABEL = Index(Node, lambda node: node.metadata.labels.items())


def named_node(volume: Volume) -> str | None:
    """The node that the volume's affinity names, if it names exactly one. This needs no right to read nodes."""
    names = {name for term in volume.node_terms for name in _names(term) or [None]}
    return names.pop() if len(names) == 1 else None


def first_matching_node(volume: Volume, nodes: CachedKind[Node]) -> str | None:
    """The first node, by name, that the volume's affinity matches, if any."""
    matching = (
        node.metadata.name
        for term in volume.node_terms
        for node in _candidates(term, nodes)
        if matches_term(term, node)
    )
    return min(matching, default=None)


def can_reach(node: Node, volume: Volume) -> bool:
    """Whether the volume's affinity allows the node. A volume without one is reached from every node."""
    return not volume.node_terms or any(matches_term(term, node) for term in volume.node_terms)


def _names(term: NodeTerm) -> list[str | None]:
    """The node names or hostnames that an affinity term lists."""
    return [
        value
        for requirement in (*term.match_expressions, *term.match_fields)
        if requirement.operator == "In" and requirement.key in (HOSTNAME, "metadata.name")
        for value in requirement.values
    ]


def _candidates(term: NodeTerm, nodes: CachedKind[Node]) -> Iterable[Node]:
    """The nodes that may match an affinity term, found through an index where possible."""
    for requirement in term.match_expressions:
        if requirement.operator == "In":
            return [node for value in requirement.values for node in nodes.by(NODES_BY_LABEL, (requirement.key, value))]
    for requirement in term.match_fields:
        if requirement.operator == "In":
            return filter(None, map(nodes.get, requirement.values))
    return nodes.list() if term.match_expressions or term.match_fields else ()


def matches_term(term: NodeTerm, node: Node) -> bool:
    """Whether the node meets every condition of a term of a node affinity."""
    expressions = [{"key": r.key, "operator": r.operator, "values": r.values} for r in term.match_expressions]
    return Selector.from_spec({"matchExpressions": expressions}).matches(node.metadata.labels) and all(
        (node.metadata.name in requirement.values) == (requirement.operator == "In")
        for requirement in term.match_fields
    )
