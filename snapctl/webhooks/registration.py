"""Keeping a webhook configuration, or a CRD's conversion, pointed at this server and trusting its CA.

Any replica repairs the caBundle. The rest may differ between an old replica and a new one, so only one of them may
insist on it: the leader or, without an election, the one that registered last.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import msgspec

from informers import Informer, Key
from snapctl.client.client import Client
from snapctl.client.writes import NO_SUCH_VERSION
from snapctl.model.kind import Kind
from snapctl.model.patches import difference, includes
from snapctl.webhooks.bundles import BundleKeeper
from snapctl.webhooks.configurations import CRD, Manifest
from workqueue import Clock

REGISTERED = "snapctl.io/webhooks"
"""Annotation on a webhook configuration or a CRD: a digest of what was last registered in it."""

_INJECTED = "cert-manager.io/inject-ca-from"
# An uninstall deletes the configuration first. One that came back would outlive its server, and refuse every write.
_TIME_TO_UNINSTALL = 30.0


class Registration(ABC):
    """One object in which webhooks are registered, and the part of it that we want."""

    def __init__(self, kind: Kind[Manifest], name: str, wanted: Any, client: Client, clock: Clock) -> None:
        self.kind, self.name, self._wanted, self._client, self._clock = kind, name, wanted, client, clock
        self.informer = Informer(client.source(kind, fields=f"metadata.name={name}"))
        self._digest = f"v1:{hashlib.sha256(msgspec.json.encode(wanted, order='sorted')).hexdigest()[:16]}"
        self._bundles = BundleKeeper(clock)
        self._has_registered = False
        self._read: tuple[object, Manifest | None] = None, None

    @property
    def cached(self) -> Manifest | None:
        """The object as last seen. A CRD can be large, so it is decoded only when it has changed."""
        key = Key("", self.name)
        if (stored := self.informer.lister.stored(key)) is not self._read[0]:
            self._read = stored, self.informer.lister.get(key)
        return self._read[1]

    @abstractmethod
    def change_for(self, live: Manifest | None, bundle: bytes, is_leader: bool | None) -> Manifest:
        """The merge patch that the object needs, which may be empty. `is_leader` is None without an election."""

    async def write(self, live: Manifest | None, change: Manifest) -> None:
        """Make a change that `change_for` gave. Raises `ConflictError` if the object has changed since `live`."""
        if live is not None:
            await self._client.patch(live, change, guard=True)
        else:  # by apply, since RBAC can limit that kind of create to one name
            metadata = {**change["metadata"], "name": self.name, "resourceVersion": NO_SUCH_VERSION}
            body = {**change, "apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": metadata}
            await self._client._apply(self.kind, body, None, True)
        self._has_registered |= "metadata" in change

    def _must_rewrite(self, live: Manifest, present: Any, is_leader: bool | None) -> bool:
        """Whether this replica is to replace what is present. What others add to it, such as a selector, may stay."""
        digest = _annotations(live).get(REGISTERED)
        if digest == self._digest:
            is_whole = includes(present, self._wanted) and len(present) == len(self._wanted)
            self._has_registered |= is_whole
            return not is_whole
        if is_leader is None:
            return digest is None or not self._has_registered
        return is_leader

    def _signature(self, live: Manifest) -> Manifest:
        """The patch that marks the object as registered by this version."""
        is_signed = _annotations(live).get(REGISTERED) == self._digest
        return {} if is_signed else {"metadata": {"annotations": {REGISTERED: self._digest}}}

    def _trusting(
        self, entries: Sequence[Manifest], bundle: bytes, live: Manifest, present: Sequence[Manifest]
    ) -> list[Manifest]:
        """Copies of the entries that trust the bundle. If someone else publishes one, they get the one present."""
        encoded = next(filter(None, (each["clientConfig"].get("caBundle") for each in present)), "")
        if bundle and not any(key.startswith(_INJECTED) for key in _annotations(live)):
            encoded = self._bundles.updated(encoded, bundle)
        elif entries is present:
            return list(entries)
        trust = {"caBundle": encoded} if encoded else {}
        return [{**each, "clientConfig": {**each["clientConfig"], **trust}} for each in entries]


class AdmissionRegistration(Registration):
    """The `webhooks` of a validating or a mutating configuration, which is created if it is missing."""

    _missing_since: float | None = None

    def change_for(self, live: Manifest | None, bundle: bytes, is_leader: bool | None) -> Manifest:
        if live is not None:
            self._missing_since = None
        elif self.informer.has_synced:  # at the start it is created at once
            now = self._clock.monotonic()
            self._missing_since = now if self._missing_since is None else self._missing_since
            if now - self._missing_since < _TIME_TO_UNINSTALL:
                return {}
        live = live or {"metadata": {}}
        present = live.get("webhooks", [])
        is_rewritten = self._must_rewrite(live, present, is_leader) or not present
        entries = self._trusting(self._wanted if is_rewritten else present, bundle, live, present)
        return ({} if entries == present else {"webhooks": entries}) | (self._signature(live) if is_rewritten else {})


class ConversionRegistration(Registration):
    """The `spec.conversion` of a CRD."""

    def __init__(self, name: str, wanted: Manifest, client: Client, clock: Clock) -> None:
        super().__init__(CRD, name, wanted, client, clock)

    def change_for(self, live: Manifest | None, bundle: bytes, is_leader: bool | None) -> Manifest:
        if live is None:
            return {}
        present = live["spec"].get("conversion", {})
        # A standby registers too: a cache may need the conversion to sync, so that cannot wait for the election.
        is_rewritten = self._must_rewrite(live, present, is_leader or None)
        wanted, before = self._wanted if is_rewritten else present, [present["webhook"]] if "webhook" in present else []
        if "webhook" not in wanted:
            return {}
        # `kubectl apply` of the next CRD, which names the Service, would fail on one that has a URL.
        if not before and len(live["spec"]["versions"]) < 2 and "url" in wanted["webhook"]["clientConfig"]:
            return {}
        (webhook,) = self._trusting([wanted["webhook"]], bundle, live, before)
        patch = difference(present, {**wanted, "webhook": webhook})
        return ({"spec": {"conversion": patch}} if patch else {}) | (self._signature(live) if is_rewritten else {})


def _annotations(live: Manifest) -> dict[str, str]:
    found: dict[str, str] = live["metadata"].get("annotations", {})
    return found
