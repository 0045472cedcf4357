"""Keeping a copy, which is a restore under other namespace names, from changing what the original and others use."""

from collections.abc import Mapping

from snapctl import Client, Kind
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest, subject_namespace

_AGGREGATION_LABEL = f"{kinds.RBAC}/aggregate-to-"


class NotForACopyError(Exception):
    """A copy must not create this object. The message says why."""


def is_copy(mapping: Mapping[str, str]) -> bool:
    return any(old != new for old, new in mapping.items())


async def adapt_to_copy(kind: Kind[Manifest], obj: Manifest, mapping: Mapping[str, str], client: Client) -> str:
    """Take out of a stored object, in place, whatever would affect others. Returns a note on that, or "".

    Raises `NotForACopyError`. That a copy changes no cluster-scoped object that exists is `ObjectWriter`'s part.
    """
    name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
    if kind == kinds.CLUSTER_BINDING:
        obj["subjects"] = [each for each in obj.get("subjects") or () if subject_namespace(each) in mapping]
        if not obj["subjects"]:
            raise NotForACopyError("it binds no account of the restored namespaces")
    elif kind == kinds.SERVICE and mapping[namespace] != namespace:
        return _drop_addresses(obj, await client.find(kind, name, namespace))
    elif not kind.namespaced and await client.find(kind, name) is None:
        if kind in kinds.WEBHOOKS:
            for hook in obj.get("webhooks") or ():
                if await calls_an_original(hook["clientConfig"], mapping, client):
                    raise NotForACopyError("it would have the cluster call the copy, while the original runs")
        elif any([await client.find(kinds.NAMESPACE, old) for old, new in mapping.items() if old != new]):
            return _drop_cluster_wide_effects(obj)
    return ""


async def calls_an_original(client_config: Manifest, mapping: Mapping[str, str], client: Client) -> bool:
    """Whether a stored webhook calls a Service that is being copied, and that still exists."""
    service = client_config.get("service")
    if not service or mapping.get(service["namespace"], service["namespace"]) == service["namespace"]:
        return False
    return await client.find(kinds.SERVICE, service["name"], service["namespace"]) is not None


def _drop_addresses(service: Manifest, original: Manifest | None) -> str:
    """Drop the addresses that the original still has. Sharing an outside one would split its traffic."""
    spec, held = service["spec"], original["spec"] if original else {}
    names = ("clusterIP", "loadBalancerIP", "externalIPs")
    shared = [name for name in names if spec.get(name) not in (None, "None", []) and held.get(name)]
    for name in shared:
        del spec[name]
    if "clusterIP" in shared:
        spec.pop("clusterIPs", None)
    return f"the original keeps its {' and '.join(shared)}" if shared else ""


def _drop_cluster_wide_effects(obj: Manifest) -> str:
    """Keep a new PriorityClass from becoming everyone's default, and a new ClusterRole from extending others."""
    labels = obj["metadata"]["labels"]
    if aggregating := [key for key in labels if key.startswith(_AGGREGATION_LABEL)]:
        obj["metadata"]["labels"] = {key: value for key, value in labels.items() if key not in aggregating}
        return "for a copy, it is not aggregated to other roles"
    return "for a copy, it is not the globalDefault" if obj.pop("globalDefault", None) else ""
