"""The live reads of one pass, each made once for a whole namespace."""

from collections.abc import Mapping, Sequence
from typing import Any

from snapctl import Client, Key, Kind, MissingKindError, from_json, metadata_only, untyped
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest

_POD, _EVENT = untyped("v1", "Pod"), untyped("v1", "Event")


class LiveObjects:
    """The objects of some namespaces, as the API server had them when this pass first asked.

    A swap deletes claims, so it trusts no cache. The released role may not watch pods, events or volumes either.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lists: dict[tuple[Kind[Manifest], str], dict[str, Manifest]] = {}

    async def of_kind(self, kind: Kind[Manifest], namespace: str, fields: str = "") -> Mapping[str, Manifest]:
        """The objects of one kind by name. A kind that is not served has none."""
        if (kind, namespace) not in self._lists:
            try:
                found = await self._client.list(kind, namespace, fields=fields)
            except MissingKindError:
                found = []
            self._lists[kind, namespace] = {each["metadata"]["name"]: each for each in found}
        return self._lists[kind, namespace]

    async def raw_claim(self, key: Key) -> Manifest | None:
        return (await self.of_kind(kinds.CLAIM, key.namespace)).get(key.name)

    async def claim(self, key: Key) -> Claim | None:
        raw = await self.raw_claim(key)
        return from_json(Claim, raw) if raw else None

    async def claims(self, namespace: str) -> list[Claim]:
        return [from_json(Claim, each) for each in (await self.of_kind(kinds.CLAIM, namespace)).values()]

    async def create_claim(self, manifest: Manifest) -> None:
        """Create a claim, and count it among its namespace's claims from now on."""
        key = Key.of(manifest)
        await self.of_kind(kinds.CLAIM, key.namespace)
        self._lists[kinds.CLAIM, key.namespace][key.name] = await self._client.create(manifest)

    async def is_going(self, namespace: str) -> bool:
        """Whether the namespace is gone or being deleted, so that no claim can be created in it."""
        found = await self._client.find(metadata_only(kinds.NAMESPACE), namespace)
        return found is None or found.metadata.deletion_timestamp is not None

    async def pods_using(self, claim: Key) -> list[Manifest]:
        pods = await self.of_kind(_POD, claim.namespace)
        return [pod for pod in pods.values() if claim.name in claims_of(pod["spec"])]

    async def events_of(self, claim: Claim) -> list[Manifest]:
        events = await self.of_kind(_EVENT, claim.metadata.namespace, "involvedObject.kind=PersistentVolumeClaim")
        return [event for event in events.values() if event["involvedObject"].get("uid") == claim.metadata.uid]


def claims_of(pod_spec: Mapping[str, Any]) -> Sequence[str]:
    """The names of the claims that a pod, or a pod template, mounts."""
    sources = (volume.get("persistentVolumeClaim") for volume in pod_spec.get("volumes") or ())
    return [source["claimName"] for source in sources if source]
