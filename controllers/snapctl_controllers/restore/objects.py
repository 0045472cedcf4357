"""Creating the objects of a restore, one at a time."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from snapctl import AlreadyExistsError, ApiError, Client, Context, Key, Kind
from snapctl_controllers.api.backups import STORK, ResourceEntry
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.progress import FAILED, RETAINED, SUCCESSFUL, ResourceList, describe_error
from snapctl_controllers.restore.permissions import RestorePermissions
from snapctl_controllers.restore.rewriting import for_target_namespace, without_node_ports
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.validation import replaces_existing

_MERGED = {"ServiceAccount": "imagePullSecrets", "ClusterRoleBinding": "subjects"}
# The API server's own words for a Service whose address or node port is in use. Its reason and causes are the same as
# for any other invalid value, so only the text tells them apart.
_ADDRESS_OR_PORT_IN_USE, _PORT_IN_USE = "already allocated", "port is already allocated"

Result = tuple[str, str]


class Results:
    """The result for each restored object, and a count of each status."""

    def __init__(self) -> None:
        self.all, self.unsuccessful = ResourceList(), ResourceList()
        self.counts: Counter[str] = Counter()
        self.transient_error = ""
        """Why an object failed that may succeed on another attempt."""

    def add(self, entry: ResourceEntry, status: str, reason: str) -> None:
        entry = replace(entry, status=status, reason=reason)
        self.counts[status] += 1
        self.all.add(entry)
        if status != SUCCESSFUL:
            self.unsuccessful.add(entry)

    @property
    def summary(self) -> str:
        """The part of the restore's `status.reason` that is about its objects."""
        counts = self.counts
        return f"restored {counts[SUCCESSFUL]} objects, retained {counts[RETAINED]}, and {counts[FAILED]} failed"


async def restore_objects(
    source: BackupSource, restore_uid: str, claims: Mapping[Key, Result], ctx: Context
) -> Results:
    """Restore the backup's objects. `claims` has the result of each claim, by its new namespace and name."""
    permissions = await RestorePermissions.of(source, ctx.client)
    return await ObjectRestorer(source, permissions, restore_uid, claims, ctx.client).restore_all()


class ObjectRestorer:
    """Creates a backup's objects. One that exists is kept, merged or replaced, as its kind and the policy say."""

    def __init__(
        self,
        source: BackupSource,
        permissions: RestorePermissions,
        restore_uid: str,
        claims: Mapping[Key, Result],
        client: Client,
    ) -> None:
        self._claims = claims
        self._source, self._permissions, self._uid, self._client = source, permissions, restore_uid, client
        self._results = Results()

    async def restore_all(self) -> Results:
        """Restore every object, and return the results. Claims are only reported: an earlier stage made them."""
        async for obj in self._source.objects():
            kind, reason = self._permissions.catalog.kind_of(obj), self._permissions.why_not_allowed(obj)
            if kind is None or reason:
                self._results.add(kinds.entry_of(obj), FAILED, reason)
                continue
            obj = for_target_namespace(obj, self._source.mapping, self._uid)
            try:
                result = self._claims[Key.of(obj)] if kind == kinds.CLAIM else await self._apply(kind, obj)
            except ApiError as error:
                result = FAILED, describe_error(error)[:300]
                if error.code not in (400, 403, 404, 405, 413, 422):
                    self._results.transient_error = describe_error(error)
            self._results.add(kinds.entry_of(obj), *result)
        return self._results

    async def _apply(self, kind: Kind[Manifest], obj: Manifest) -> Result:
        """Create one object, or deal with the one that has its name.

        The old object is deleted only once the server has found no other fault with the new one.
        """
        name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
        try:
            return await self._create(obj)
        except ApiError as error:
            existing = await self._client.find(kind, name, namespace)
            if existing is None:
                raise
            create_error = error
        if self._is_ours(existing):
            return SUCCESSFUL, ""
        if not existing["metadata"].get("deletionTimestamp"):
            if field := _MERGED.get(kinds.built_in_kind(obj)):
                return await self._merge(existing, obj, field)
            if reason := self._why_retained(kind, name, namespace):
                return RETAINED, reason
            if not (isinstance(create_error, AlreadyExistsError) or _ADDRESS_OR_PORT_IN_USE in str(create_error)):
                raise create_error
            await self._client.delete(existing)
        return await self._create(obj)

    async def _create(self, obj: Manifest) -> Result:
        """Create an object. A Service whose node ports are in use gets new ones."""
        try:
            await self._client.create(obj)
        except ApiError as error:
            if kinds.built_in_kind(obj) != "Service" or _PORT_IN_USE not in str(error):
                raise
            await self._client.create(without_node_ports(obj))
            return SUCCESSFUL, "its node ports were taken, so it has new ones"
        return SUCCESSFUL, ""

    async def _merge(self, existing: Manifest, obj: Manifest, field: str) -> Result:
        """Add the missing items of a list field to the existing ServiceAccount or ClusterRoleBinding.

        Deleting an account would void its tokens, and deleting a binding would lock others out.
        """
        if existing.get("roleRef") != obj.get("roleRef"):
            return RETAINED, "it exists, and binds another role"
        present = existing.get(field) or []
        if missing := [each for each in obj.get(field) or () if each not in present]:
            await self._client.patch(existing, {field: [*present, *missing]}, guard=True)
        return SUCCESSFUL, "merged with the one that exists"

    def _why_retained(self, kind: Kind[Manifest], name: str, namespace: str) -> str:
        """The reason to keep an existing object, or "" if it is to be replaced."""
        if not replaces_existing(self._source.spec):
            return "it exists"
        if kind.group == STORK:
            return "it exists, and replacing it could delete snapshots"
        if (kind.resource, namespace, name) == ("secrets", *self._source.location_secret):
            return "it holds the credentials of the backup's location"
        return ""

    def _is_ours(self, obj: Manifest) -> bool:
        """Whether this restore created the object, perhaps in an earlier pass."""
        return bool(obj["metadata"].get("annotations", {}).get(RESTORED_BY) == self._uid)
