"""Dropping a field from an object once the target cluster has refused it, where the object works without it."""

import copy
import re
from collections.abc import Awaitable, Callable

from snapctl import ApiError
from snapctl_controllers.common.kinds import Manifest, built_in_kind

# These match the API server's own words. Its reason and causes are the same for every invalid value.
_NODE_PORT = re.compile(r"spec\.ports\[(\d+)\]\.nodePort")
_HEALTH_PORT = re.compile(r"spec\.healthCheckNodePort|HealthCheck NodePort")
_SECOND_DEFAULT = "already marked as default"


async def send_what_is_accepted(obj: Manifest, send: Callable[[Manifest], Awaitable[object]]) -> str:
    """Send the object, and send it again without each field that is refused. Returns a note on what was dropped."""
    notes: dict[str, None] = {}
    while True:
        try:
            await send(obj)
            return "; ".join(notes)
        except ApiError as error:
            smaller = copy.deepcopy(obj)
            note = _drop_refused_field(smaller, str(error))
            if smaller == obj:
                raise
            obj, notes[note] = smaller, None


def _drop_refused_field(obj: Manifest, refusal: str) -> str:
    """Take the field that a refusal names out of `obj`, if it can be spared, and return a note that says so."""
    kind = built_in_kind(obj)
    if kind == "PriorityClass" and _SECOND_DEFAULT in refusal and obj.pop("globalDefault", None):
        return "the cluster has another default, so it is not the globalDefault"
    if kind != "Service":
        return ""
    spec = obj["spec"]
    if "spec.ipFamilies" in refusal and spec.pop("ipFamilies", None):
        spec.pop("clusterIPs", None)
        return "its IP families were refused, so it has the cluster's"
    if "spec.clusterIP" in refusal and spec.get("clusterIP") not in (None, "None"):
        del spec["clusterIP"]
        spec.pop("clusterIPs", None)
        return "its cluster IP was taken or out of range, so it has a new one"
    refused = {int(number) for number in _NODE_PORT.findall(refusal)}
    for number, port in enumerate(spec.get("ports", ())):
        if number in refused:
            port.pop("nodePort", None)
    if _HEALTH_PORT.search(refusal):
        spec.pop("healthCheckNodePort", None)
    return "a node port of it was taken or out of range, so it has a new one"
