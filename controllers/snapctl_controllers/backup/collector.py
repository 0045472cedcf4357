"""Reading the objects to back up from the cluster, a page at a time."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress

from informers import Selector
from snapctl import ApiError, Client, Key, Kind, metadata_only
from snapctl_controllers.api.backups import STORK, ApplicationBackup, BackupSpec
from snapctl_controllers.archive.stored_form import cleaned, stored_form
from snapctl_controllers.backup.dependencies import Dependencies
from snapctl_controllers.backup.listing import Lister, UnlistableError
from snapctl_controllers.backup.selection import Makers, asks_for_kind, is_asked_for, policy_name, why_skipped
from snapctl_controllers.backup.stored_claims import StoredClaims
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.common.left_out import LeftOut, first_few
from snapctl_controllers.common.progress import describe_error

_SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")
_POLICY, _SCHEDULES = "NamespacedSchedulePolicy", ("VolumeSnapshotSchedule", "ApplicationBackupSchedule")
# To back up the first kind, the second must be read too: it shows what is made again, or which policies are needed.
_READ_FOR = (("Endpoints", "Service"), (kinds.CLAIM.name, _SCHEDULES[0]))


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
    """The names of those of the backup's namespaces that exist. Raises `FatalError` if none does."""
    return list(await required_namespaces(await chosen_namespaces(backup, trusted, client), client))


async def required_namespaces(names: Sequence[str], client: Client) -> dict[str, Manifest]:
    """As `existing_namespaces`, but raises `FatalError` if there are none."""
    if not names:
        raise FatalError("spec.namespaces and spec.namespaceSelector match no namespace; correct them")
    if found := await existing_namespaces(names, client):
        return found
    raise FatalError(f"{describe_missing(names)}; correct spec.namespaces")


async def existing_namespaces(names: Iterable[str], client: Client) -> dict[str, Manifest]:
    """The Namespaces of these names as a backup stores them, without those that are missing or being deleted."""
    found = {name: await client.find(kinds.NAMESPACE, name) for name in names}
    return {name: cleaned(each) for name, each in found.items() if each and "deletionTimestamp" not in each["metadata"]}


def describe_missing(names: Sequence[str]) -> str:
    return f"namespace {first_few([repr(name[:63]) for name in names])} does not exist, or is being deleted"


def check_types(spec: BackupSpec, catalog: Catalog) -> None:
    """Raise `FatalError` if the spec names an unknown kind. A typo would give an empty backup that looks fine."""
    if catalog.unavailable:  # it may be a kind of those groups, and the backup names them as its gaps
        return
    known = {kind.name.lower() for kind in (*catalog.namespaced, kinds.VOLUME)}
    for name in (*spec.resource_types, *(each.kind for each in spec.include_resources if each.namespace)):
        if name.lower() not in known:
            raise FatalError(f"spec.resourceTypes or includeResources: {name!r} is not a backed-up kind; correct it")


class ObjectCollector:
    """Reads the objects of one backup. It reads cluster-scoped objects only if the backup is `trusted`."""

    def __init__(
        self, backup: ApplicationBackup, claims: StoredClaims, trusted: bool, catalog: Catalog, client: Client
    ) -> None:
        self._spec, self._claims, self._catalog, self._client = backup.spec, claims, catalog, client
        self._admin_namespace = backup.metadata.namespace if trusted else None
        self._lister = Lister(catalog, client)
        self._classes: dict[str, Manifest | None] = {}
        self._unmatched = [
            entry
            for entry in self._spec.include_resources
            if entry.kind.lower() != kinds.VOLUME.name.lower()
            and not (
                entry.kind.lower() == kinds.CLAIM.name.lower() and claims.is_planned(Key(entry.namespace, entry.name))
            )
        ]
        self._unlisted: dict[str, list[str]] = {}
        self._list_errors: dict[str, str] = {}
        self.dependencies, self.left_out = Dependencies(trusted, client), LeftOut()

    async def objects(self, namespaces: Sequence[str]) -> AsyncIterator[Manifest]:
        """Yield every object to store."""
        spec, needed = self._spec, self.dependencies
        for namespace in namespaces:
            async for obj in self._of_namespace(namespace):
                yield obj
            await self._note_bare_pods(namespace)
        async for volume in needed.named(kinds.VOLUME, self._claims.volume_names):
            yield cleaned(volume)
        async for policy in needed.named(kinds.SCHEDULE_POLICY, needed.policies):
            if not self._is_left_out(policy, why_skipped(policy)):
                yield stored_form(policy)
        if not (spec.resource_types or spec.include_resources):
            async for obj in needed.shared(namespaces, spec.selectors):
                if not self._is_left_out(obj, why_skipped(obj)):
                    yield stored_form(obj)

    def check_named_objects(self, missing_namespaces: Sequence[str]) -> None:
        """Raise `FatalError` if spec.includeResources names an object that is known not to exist.

        A schedule would count the empty backups, and prune the good ones.
        """
        for entry in self._unmatched:
            if entry.namespace not in missing_namespaces and not self._catalog.unavailable:
                raise FatalError(
                    f"spec.includeResources: there is no {entry.kind} {Key(entry.namespace, entry.name)} "
                    "in the namespaces that are backed up; correct it"
                )

    @property
    def gaps(self) -> list[str]:
        """A sentence for each kind or API group that could not be read."""
        return [
            f"{resource} in {first_few(namespaces)} are not backed up: {self._list_errors[resource]}"
            for resource, namespaces in self._unlisted.items()
        ] + [
            f"the kinds of {group} are not backed up: {describe_error(error)[:300]}"
            for group, error in self._catalog.unavailable.items()
        ]

    async def _of_namespace(self, namespace: str) -> AsyncIterator[Manifest]:
        """Yield the objects to store of one namespace, and then the policies that its schedules name."""
        makers = Makers(on_gke=any(kinds.is_within(group, ["gke.io"]) for group in self._catalog.custom_groups))
        named_policies, stored_policies = set(), set()
        for kind in self._catalog.namespaced:
            async for obj in self._list(kind, namespace):
                built_in, is_stored = kinds.built_in_kind(obj), await self._takes(obj, makers)
                if built_in in _SCHEDULES and (is_stored or makers.why_made_again(obj)):
                    named_policies.add(policy_name(obj))
                if is_stored:
                    if built_in == _POLICY:
                        stored_policies.add(obj["metadata"]["name"])
                    self.dependencies.note(kind, obj)
                    keep_status = await self._lister.has_plain_status(kind, obj)
                    yield stored_form(obj, keep_addresses=bool(self._spec.skip_service_update), keep_status=keep_status)
        policy_kind = next((k for k in self._catalog.namespaced if (k.group, k.name) == (STORK, _POLICY)), None)
        for name in sorted(named_policies - stored_policies - {""}):
            own = await self._client.find(policy_kind, name, namespace) if policy_kind else None
            if own is None:
                self.dependencies.policies.add(name)
            elif not why_skipped(own):
                yield stored_form(own)

    async def _list(self, kind: Kind[Manifest], namespace: str) -> AsyncIterator[Manifest]:
        """Yield the namespace's objects of a kind that matters to this backup. If that fails, note the gap."""
        serves = [kind.name, *(wanted for wanted, read in _READ_FOR if read == kind.name)]
        if kind != kinds.CLAIM and not any(asks_for_kind(name, namespace, self._spec) for name in serves):
            return
        try:
            async for obj in self._lister.objects(kind, namespace):
                self._unmatched = [entry for entry in self._unmatched if not kinds.entry_matches(entry, obj)]
                yield obj
        except UnlistableError as error:
            self._unlisted.setdefault(kind.resource, []).append(namespace)
            self._list_errors.setdefault(kind.resource, str(error))
            self._unmatched = [
                entry
                for entry in self._unmatched
                if (entry.namespace, entry.kind.lower()) != (namespace, kind.name.lower())
            ]

    async def _takes(self, obj: Manifest, makers: Makers) -> bool:
        """Decide whether to store a namespaced object, and tell `makers` of it."""
        kind = kinds.built_in_kind(obj)
        if kind == "Service":
            makers.note_service(obj)
        if kind == kinds.CLAIM.name and self._claims.take(obj):
            makers.note_stored_claim(obj, await self._class_of(obj))
            return True
        if not is_asked_for(obj, self._spec):
            return False
        cause = why_skipped(obj) or makers.why_made_again(obj)
        if kind in kinds.ADMIN_KINDS and obj["metadata"]["namespace"] != self._admin_namespace:
            cause = "backed up only from the admin namespace"
        if self._is_left_out(obj, cause) or kind == kinds.CLAIM.name:  # status.volumes says why
            return False
        makers.note_stored(obj)
        return True

    async def _note_bare_pods(self, namespace: str) -> None:
        """Note the pods that have no owner: backups hold no pods, and nothing makes these again."""
        if not asks_for_kind(kinds.POD.name, namespace, self._spec):
            return
        with suppress(ApiError):  # the backup would hold no more if this worked
            async for pod in self._client.iterate(metadata_only(kinds.POD), namespace, labels=self._spec.selectors):
                if not (pod.metadata.owner_references or pod.metadata.deletion_timestamp):
                    named = {"kind": kinds.POD.name, "metadata": {"namespace": namespace, "name": pod.metadata.name}}
                    self.left_out.add(named, "backups hold no pods")

    def _is_left_out(self, obj: Manifest, cause: str) -> bool:
        """Note the cause, if there is one, and return whether there is."""
        if cause:
            self.left_out.add(obj, cause)
        return bool(cause)

    async def _class_of(self, claim: Manifest) -> Manifest | None:
        """Read the claim's StorageClass, and note that the backup needs it."""
        legacy = claim["metadata"].get("annotations", {}).get("volume.beta.kubernetes.io/storage-class")
        name = legacy or claim["spec"].get("storageClassName") or ""
        if name and name not in self._classes:
            self._classes[name] = await self._client.find(kinds.STORAGE_CLASS, name)
            self.dependencies.storage_classes.add(name)
        return self._classes.get(name)
