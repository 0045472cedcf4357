"""Reading the objects to back up from the cluster, a page at a time."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any

from cachetools import LRUCache

from informers import Selector
from snapctl import Client, Key, Kind, metadata_only
from snapctl_controllers.api.backups import ApplicationBackup, BackupSpec, BackupVolume
from snapctl_controllers.backup.selection import cleaned, is_chosen, is_skipped, recreating_owners
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Catalog, Manifest, subject_namespace
from snapctl_controllers.common.progress import SUCCESSFUL

_SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")


async def chosen_namespaces(backup: ApplicationBackup, trusted: bool, client: Client) -> list[str]:
    """The names of the namespaces that a backup covers. A tenant's backup covers only its own."""
    spec, home = backup.spec, backup.metadata.namespace
    if not trusted:
        return [home]
    found = set(spec.namespaces) - {"*"}
    if "*" in spec.namespaces or spec.namespace_selector:
        labels = Selector("" if "*" in spec.namespaces else spec.namespace_selector)
        async for each in client.iterate(metadata_only(kinds.NAMESPACE), labels=labels):
            if each.metadata.name not in _SYSTEM_NAMESPACES and each.metadata.deletion_timestamp is None:
                found.add(each.metadata.name)
    return sorted(found)


async def namespaces_to_back_up(backup: ApplicationBackup, trusted: bool, client: Client) -> list[str]:
    """The names of the backup's namespaces. Raises `FatalError` if one is missing or being deleted."""
    names = await chosen_namespaces(backup, trusted, client)
    return [each["metadata"]["name"] async for each in existing_namespaces(names, client)]


async def existing_namespaces(names: Sequence[str], client: Client) -> AsyncIterator[Manifest]:
    """Yield each Namespace as a backup stores it. Raises `FatalError` if one is missing or being deleted."""
    if not names:
        raise FatalError("spec.namespaces and spec.namespaceSelector match no namespace; correct them")
    for name in names:
        namespace = await client.find(kinds.NAMESPACE, name)
        if namespace is None or namespace["metadata"].get("deletionTimestamp"):
            raise FatalError(f"namespace {name!r} does not exist, or is being deleted; take it out of spec.namespaces")
        yield cleaned(namespace)


def check_types(spec: BackupSpec, catalog: Catalog) -> None:
    """Raise `FatalError` if the spec names an unknown kind. A typo would give an empty backup that looks fine."""
    known = {kind.name.lower() for kind in (*catalog.namespaced, kinds.VOLUME)}
    for name in (*spec.resource_types, *(each.kind for each in spec.include_resources if each.namespace)):
        if name.lower() not in known:
            raise FatalError(f"spec.resourceTypes or includeResources: {name!r} is not a backed-up kind; correct it")


class ObjectCollector:
    """Reads the objects of one backup. It reads cluster-scoped objects only if the backup is `trusted`."""

    def __init__(self, spec: BackupSpec, trusted: bool, catalog: Catalog, client: Client) -> None:
        self._spec, self._trusted, self._catalog, self._client = spec, trusted, catalog, client
        self._owners_chosen: LRUCache[str, bool] = LRUCache(maxsize=4096)
        self.late_claims: list[Key] = []
        """Those that were bound, or chosen, only after the snapshots were planned."""
        self._resources: set[str] = set()
        self._cluster_roles: set[str] = set()
        self._priority_classes: set[str] = set()

    async def objects(self, namespaces: Sequence[str], planned: Sequence[BackupVolume]) -> AsyncIterator[Manifest]:
        """Yield every object to store. A claim is included only if its snapshot succeeded."""
        volumes = [each for each in planned if each.status == SUCCESSFUL]
        unseen = {each.persistent_volume_claim_uid: each for each in volumes}
        planned_uids = {each.persistent_volume_claim_uid for each in planned}
        unmatched = [each for each in self._spec.include_resources if each.kind.lower() != kinds.VOLUME.name.lower()]
        for namespace in namespaces:
            for kind in self._catalog.namespaced:
                async for obj in self._client.iterate(kind, namespace):
                    unmatched = [entry for entry in unmatched if not kinds.entry_matches(entry, obj)]
                    if kind == kinds.CLAIM and obj["metadata"]["uid"] not in planned_uids and self._wants_volume(obj):
                        self.late_claims.append(Key.of(obj))
                    if unseen.pop(obj["metadata"]["uid"], None) if kind == kinds.CLAIM else await self._includes(obj):
                        self._note_dependencies(kind, obj)
                        yield cleaned(obj, keep_addresses=bool(self._spec.skip_service_update))
        for entry in unmatched:  # a schedule would count the empty backups, and prune the good ones
            raise FatalError(
                f"spec.includeResources: there is no {entry.kind} {Key(entry.namespace, entry.name)} "
                "in the namespaces that are backed up; correct it"
            )
        for gone in unseen.values():
            raise FatalError(f"claim {Key(gone.namespace, gone.persistent_volume_claim)} was deleted; back up again")
        async for obj in self.named(kinds.VOLUME, (each.volume for each in volumes)):
            yield obj
        if self._trusted and not (self._spec.resource_types or self._spec.include_resources):
            async for obj in self._cluster_dependencies(namespaces):
                if not is_skipped(obj):
                    yield cleaned(obj)

    def definitions(self) -> AsyncIterator[Manifest]:
        """Yield the CRDs of the custom resources that `objects` has yielded."""
        return self.named(kinds.CRD, self._resources)

    async def named(self, kind: Kind[Manifest], names: Iterable[str]) -> AsyncIterator[Manifest]:
        """Yield the cluster-scoped objects of these names that exist. A tenant's backup gets none."""
        for name in sorted(set(names)) if self._trusted else ():
            if obj := await self._client.find(kind, name):
                yield cleaned(obj)

    def _wants_volume(self, claim: Manifest) -> bool:
        return claim["status"].get("phase") == "Bound" and is_chosen(claim, self._spec)

    async def _includes(self, obj: Manifest) -> bool:
        """Whether to store the object: the spec selects it, and no owner in the backup would re-create it."""
        if not is_chosen(obj, self._spec):
            return False
        for owner in recreating_owners(obj):
            if await self._is_owner_chosen(owner, obj["metadata"]["namespace"]):
                return False
        return True

    async def _is_owner_chosen(self, reference: Mapping[str, Any], namespace: str) -> bool:
        """Whether the owner that a reference names exists, and is selected for the backup too."""
        uid = reference["uid"]
        if uid not in self._owners_chosen:
            kind = self._catalog.kind_of(reference)
            owner = await self._client.find(kind, reference["name"], namespace) if kind and kind.namespaced else None
            if owner and not (self._trusted or kinds.built_in_kind(owner)):
                owner = None  # a tenant's restore may have to refuse that custom resource
            self._owners_chosen[uid] = bool(owner and owner["metadata"]["uid"] == uid and is_chosen(owner, self._spec))
        return self._owners_chosen[uid]

    def _note_dependencies(self, kind: Kind[Manifest], obj: Manifest) -> None:
        """Remember the CRD, ClusterRole or PriorityClass that the object needs."""
        if not kinds.built_in_kind(obj):
            self._resources.add(kind.resource)
        elif kind.name == "RoleBinding":
            self._note_role(obj)
        elif kinds.is_workload(obj):
            spec = obj["spec"].get("jobTemplate", obj)["spec"]
            name = spec.get("template", {}).get("spec", {}).get("priorityClassName", "")
            if name and not name.startswith("system-"):
                self._priority_classes.add(name)

    def _note_role(self, binding: Manifest) -> None:
        if binding["roleRef"]["kind"] == "ClusterRole":
            self._cluster_roles.add(binding["roleRef"]["name"])

    async def _cluster_dependencies(self, namespaces: Sequence[str]) -> AsyncIterator[Manifest]:
        """Yield the cluster's RBAC, PriorityClasses and webhooks that the namespaces' objects depend on."""
        labels = self._spec.selectors
        async for binding in self._client.iterate(kinds.CLUSTER_BINDING, labels=labels):
            if subjects := [each for each in binding.get("subjects", ()) if subject_namespace(each) in namespaces]:
                self._note_role(binding)
                yield {**binding, "subjects": subjects}
        for kind, names in ((kinds.CLUSTER_ROLE, self._cluster_roles), (kinds.PRIORITY_CLASS, self._priority_classes)):
            async for obj in self.named(kind, names):
                yield obj
        for kind in kinds.WEBHOOKS:
            async for obj in self._client.iterate(kind, labels=labels):
                services = (hook["clientConfig"].get("service", {}) for hook in obj.get("webhooks", ()))
                if any(service.get("namespace") in namespaces for service in services):
                    yield obj
