"""The steps of `cluster.install`: collecting manifests, and applying CRDs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from snapctl.client.client import Client
from snapctl.deploy.crds import crds_of
from snapctl.errors import ApiError, MissingKindError
from snapctl.model.kind import untyped
from snapctl.runtime.controller import Controller
from snapctl.webhooks.admission import Mutate, Validate

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# By a CRD's UID, its resourceVersion after our last apply, and what we applied. Tests install the same CRDs again and
# again, and even an apply that changes nothing is costly for the API server.
_last_applied: dict[str, tuple[str, str]] = {}


def manifests_of(things: Sequence[object]) -> list[dict[str, Any]]:
    """The CRDs of the controllers, webhooks and classes among `things`, and the manifests in the rest."""
    manifests = crds_of([thing for thing in things if isinstance(thing, Controller | Validate | Mutate | type)])
    for thing in things:
        if isinstance(thing, Path | str):
            text = thing.read_bytes() if isinstance(thing, Path) else thing
            manifests.extend(filter(None, yaml.load_all(text, _LOADER)))
        elif isinstance(thing, Mapping):
            manifests.append(dict(thing))
        elif not isinstance(thing, Controller | Validate | Mutate | type):
            raise TypeError(f"install takes controllers, resource classes and manifests, not a {type(thing).__name__}")
    for each in manifests:
        if not isinstance(each, dict) or "kind" not in each:
            raise ValueError("install takes manifests that have a kind; to name a file, pass a Path, not a str")
    return manifests


async def install_crd(definition: dict[str, Any], client: Client) -> bool:
    """Apply a CRD. Returns whether it is new or has changed."""
    kind = untyped(definition["apiVersion"], definition["kind"])
    known = await client.find(kind, definition["metadata"]["name"])
    definition = {name: value for name, value in definition.items() if name != "status"}
    text = repr(definition)
    if known and _last_applied.get(known["metadata"]["uid"]) == (known["metadata"]["resourceVersion"], text):
        return False
    if known and "url" in known["spec"].get("conversion", {}).get("webhook", {}).get("clientConfig", {}):
        # A controller has registered its URL, beside which a Service would be refused.
        if "conversion" in definition["spec"]:
            definition["spec"] = {**definition["spec"], "conversion": known["spec"]["conversion"]}
        else:
            await client.patch(known, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    applied = await client.apply(definition, force=True)
    _last_applied[applied["metadata"]["uid"]] = applied["metadata"]["resourceVersion"], text
    return known is None or known["metadata"]["generation"] != applied["metadata"]["generation"]


async def is_served(definition: dict[str, Any], client: Client) -> bool:
    """Whether a CRD's kind can be listed, and shows in discovery."""
    spec = definition["spec"]
    version = next(version["name"] for version in spec["versions"] if version["served"])
    with suppress(MissingKindError):
        path = f"/apis/{spec['group']}/{version}/{spec['names']['plural']}"
        try:
            await client.request("GET", path, params={"limit": "1"})
        except ApiError as error:
            if "conversion webhook" not in str(error):  # which does not run yet
                raise
        return any(kind.plural == spec["names"]["plural"] for kind in await client.discover(spec["group"]))
    return False
