"""Reading a restore's objects from the backup, and working out which of them owns which."""

from snapctl import Client
from snapctl_controllers.api.keys import DISTANT_OWNER
from snapctl_controllers.archive.stored_form import ties_of
from snapctl_controllers.common import kinds
from snapctl_controllers.common.progress import FAILED, describe_error
from snapctl_controllers.restore.copies import NotForACopyError, adapt_to_copy, is_copy
from snapctl_controllers.restore.order import Item
from snapctl_controllers.restore.permissions import RestorePermissions
from snapctl_controllers.restore.results import Results
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.spool import Spool


async def load_items(source: BackupSource, spool: Spool, results: Results, client: Client) -> list[Item]:
    """Put the objects to write into the spool, and return an item for each. The others go straight to `results`."""
    permissions = await RestorePermissions.of(source, client)
    items, by_old_uid, distant_uids = [], {}, {}
    async for obj in source.objects(results.left_out):
        kind, reason = permissions.catalog.kind_of(obj), permissions.why_not_allowed(obj)
        if error := permissions.catalog.unavailable.get(kinds.group_of(obj)):
            reason = results.transient_error = describe_error(error)[:300]
        if kind is None or reason:
            results.add(kinds.entry_of(obj), FAILED, reason)
            continue
        try:
            note = await adapt_to_copy(kind, obj, source.mapping, client) if is_copy(source.mapping) else ""
        except NotForACopyError as cause:
            results.left_out.add(obj, str(cause))
            continue
        metadata, ties = obj["metadata"], ties_of(obj)
        if ties.finalizers:
            metadata["finalizers"] = list(ties.finalizers)
        target = {"name": metadata["name"], "namespace": source.mapping.get(metadata["namespace"], "")}
        item = Item(kinds.entry_of({**obj, "metadata": target}), kind, spool.add(obj), ties.owners, note=note)
        items.append(item)
        by_old_uid[metadata.get("uid")] = item
        match metadata["annotations"].get(DISTANT_OWNER, "").split(":", 2):
            case ["v1", uid, _]:
                distant_uids[item] = uid
    for item, uid in distant_uids.items():
        item.distant_owner = by_old_uid.get(uid)
    _connect(items)
    return items


def _connect(items: list[Item]) -> None:
    """Fill in each item's `restored_owners` and `children`."""
    by_name = {(each.entry.group, each.entry.kind, each.entry.namespace, each.entry.name): each for each in items}
    for item in items:
        named = (
            by_name.get((owner.api_version.rpartition("/")[0], owner.kind, namespace, owner.name))
            for owner in item.owners
            for namespace in (item.entry.namespace, "")
        )
        item.restored_owners = [each for each in dict.fromkeys([*named, item.distant_owner]) if each]
        for owner in item.restored_owners:
            owner.children.append(item)
