"""Choosing the node on which a new volume is made, where the StorageClass would wait for the scheduler."""

from snapctl import Client, Key
from snapctl_controllers.api.keys import SELECTED_NODE
from snapctl_controllers.api.storage import Node, Volume
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.nodes import can_reach, named_node
from snapctl_controllers.volumes.live import LiveObjects


async def choose_node(claim: Manifest, volume: Volume, live: LiveObjects, client: Client) -> str | None:
    """A node that reaches the claim's old volume, so that its pods can run where they did.

    The node of a pod that uses the claim comes first, then the one that the old volume was made for.
    """
    used = [pod["spec"].get("nodeName") for pod in await live.pods_using(Key.of(claim))]
    known = [*used, claim["metadata"].get("annotations", {}).get(SELECTED_NODE), named_node(volume)]
    nodes = await client.list(Node, fields="spec.unschedulable=false")
    reaching = sorted(node.metadata.name for node in nodes if can_reach(node, volume))
    choices = [*(name for name in known if name in reaching), *reaching, *known, *(n.metadata.name for n in nodes)]
    return next(filter(None, choices), None)
