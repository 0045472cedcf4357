"""Keeping a webhook configuration, or a CRD's conversion, pointed at this server and trusting its CA.

Any replica repairs the caBundle. The rest may differ between an old replica and a new one, so only one of them may
insist on it: the leader or, without an election, the one that registered last.
"""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from informers import Informer, Key
from snapctl.client.client import Client
from snapctl.client.writes import NO_SUCH_VERSION
from snapctl.model.kind import Kind
from snapctl.model.patches import difference, includes
from snapctl.webhooks.configurations import CRD, Manifest

REGISTERED = "snapctl.io/webhooks"
"""Annotation on a webhook configuration or a CRD: a digest of what was last registered in it."""

_INJECTED = "cert-manager.io/inject-ca-from"


class Registration:
    """One object in which webhooks are registered. `wanted` is its `webhooks`, or for a CRD its `spec.conversion`."""

    def __init__(self, kind: Kind[Manifest], name: str, wanted: Any, client: Client) -> None:
        self.kind, self.name, self._wanted, self._client = kind, name, wanted, client
        self.informer = Informer(client.source(kind, fields=f"metadata.name={name}"))
        self._digest = f"v1:{hashlib.sha256(msgspec.json.encode(wanted, order='sorted')).hexdigest()[:16]}"
        self._has_registered = False
        self._read: tuple[object, Manifest | None] = None, None

    @property
    def cached(self) -> Manifest | None:
        """The object as last seen. A CRD can be large, so it is decoded only when it has changed."""
        key = Key("", self.name)
        if (stored := self.informer.lister.stored(key)) is not self._read[0]:
            self._read = stored, self.informer.lister.get(key)
        return self._read[1]

    def change_for(self, live: Manifest | None, bundle: bytes, is_leader: bool | None) -> Manifest | None:
        """The merge patch that the object needs, if any. `is_leader` is None without an election."""
        if live is None:
            if self.kind == CRD:
                return None
            return {
                "metadata": {"annotations": {REGISTERED: self._digest}},
                "webhooks": _trusting(self._wanted, bundle),
            }
        annotations = live["metadata"].get("annotations", {})
        if any(key.startswith(_INJECTED) for key in annotations):
            bundle = b""
        is_ours = annotations.get(REGISTERED) == self._digest
        present = live["spec"].get("conversion", {}) if self.kind == CRD else live.get("webhooks", [])
        if is_ours and includes(present, self._wanted) and len(present) == len(self._wanted):
            self._has_registered, is_rewritten = True, False
        elif is_leader is None or self.kind == CRD:
            # A cache may need the conversion to sync, so that cannot wait for the election.
            is_rewritten = bool(is_leader) or is_ours or not self._has_registered or REGISTERED not in annotations
        else:
            is_rewritten = is_leader or is_ours or not present
        patch = self._patch(live, present, self._wanted if is_rewritten else present, bundle)
        if patch is not None and is_rewritten and not is_ours:
            patch["metadata"] = {"annotations": {REGISTERED: self._digest}}
        return patch or None

    async def write(self, live: Manifest | None, change: Manifest) -> None:
        """Make a change that `change_for` gave. Raises `ConflictError` if the object has changed since `live`."""
        if live is not None:
            await self._client.patch(live, change, guard=True)
        else:  # by apply, since RBAC can limit that kind of create to one name
            metadata = {**change["metadata"], "name": self.name, "resourceVersion": NO_SUCH_VERSION}
            body = {**change, "apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": metadata}
            await self._client._apply(self.kind, body, None, True)
        self._has_registered |= "metadata" in change

    def _patch(self, live: Manifest, present: Any, wanted: Any, bundle: bytes) -> Manifest | None:
        """The patch that turns `present` into `wanted` with the bundle, or None if the object is to be left alone."""
        if self.kind != CRD:
            entries = _trusting(wanted, bundle, present)
            return {} if entries == present else {"webhooks": entries}
        if "webhook" not in wanted:
            return None
        # `kubectl apply` of the next CRD, which names the Service, would fail on one that has a URL.
        if (
            "webhook" not in present
            and len(live["spec"]["versions"]) < 2
            and "url" in wanted["webhook"]["clientConfig"]
        ):
            return None
        (webhook,) = _trusting([wanted["webhook"]], bundle, [present["webhook"]] if "webhook" in present else [])
        conversion = difference(present, {**wanted, "webhook": webhook})
        return {"spec": {"conversion": conversion}} if conversion else {}


def _trusting(entries: Sequence[Manifest], bundle: bytes, present: Sequence[Mapping[str, Any]] = ()) -> list[Manifest]:
    """Copies of the entries with this caBundle. Without one, they keep the one that is `present`."""
    kept = next(filter(None, (each["clientConfig"].get("caBundle") for each in present)), "")
    if not bundle and entries is present:
        return list(entries)
    encoded = base64.b64encode(bundle).decode() or kept
    trust = {"caBundle": encoded} if encoded else {}
    return [{**each, "clientConfig": {**each["clientConfig"], **trust}} for each in entries]
