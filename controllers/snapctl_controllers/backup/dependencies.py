"""Finding the cluster-scoped objects that the objects of a backup depend on."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence

from snapctl import Client, Kind
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest, subject_namespace


class Dependencies:
    """Collects the names of what the stored objects need, and reads it. A tenant's backup gets none of it."""

    def __init__(self, trusted: bool, client: Client) -> None:
        self._trusted, self._client = trusted, client
        self.definitions: set[str] = set()
        self.storage_classes: set[str] = set()
        self.policies: set[str] = set()
        self._cluster_roles: set[str] = set()
        self._priority_classes: set[str] = set()

    def note(self, kind: Kind[Manifest], obj: Manifest) -> None:
        """Remember the CRD, ClusterRole or PriorityClass that the object needs."""
        if not kinds.built_in_kind(obj):
            self.definitions.add(kind.resource)
        elif kind.name in ("RoleBinding", "ClusterRoleBinding") and obj["roleRef"]["kind"] == "ClusterRole":
            self._cluster_roles.add(obj["roleRef"]["name"])
        elif kinds.is_workload(obj):
            spec = obj["spec"].get("jobTemplate", obj)["spec"]
            name = spec.get("template", {}).get("spec", {}).get("priorityClassName", "")
            if name and not name.startswith("system-"):  # only the API server may create those
                self._priority_classes.add(name)

    async def named(self, kind: Kind[Manifest], names: Iterable[str]) -> AsyncIterator[Manifest]:
        """Yield the cluster-scoped objects of these names that exist."""
        for name in sorted(set(names) - {""}) if self._trusted else ():
            if obj := await self._client.find(kind, name):
                yield obj

    async def shared(self, namespaces: Sequence[str], labels: Mapping[str, str]) -> AsyncIterator[Manifest]:
        """Yield the cluster's RBAC, PriorityClasses and webhooks that the namespaces' objects depend on."""
        if not self._trusted:
            return
        async for binding in self._client.iterate(kinds.CLUSTER_BINDING, labels=labels):
            if subjects := [each for each in binding.get("subjects", ()) if subject_namespace(each) in namespaces]:
                self.note(kinds.CLUSTER_BINDING, binding)
                yield {**binding, "subjects": subjects}
        for kind, names in ((kinds.CLUSTER_ROLE, self._cluster_roles), (kinds.PRIORITY_CLASS, self._priority_classes)):
            async for obj in self.named(kind, names):
                yield obj
        for kind in kinds.WEBHOOKS:
            async for obj in self._client.iterate(kind, labels=labels):
                services = (hook["clientConfig"].get("service", {}) for hook in obj.get("webhooks", ()))
                if any(service.get("namespace") in namespaces for service in services):
                    yield obj
