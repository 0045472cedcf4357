"""Restoring a backup's objects in rounds: children before their owners, and what was refused again."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from snapctl import ApiError, Client, ConflictError, Context, Key, SnapctlError, printable
from snapctl_controllers.api.keys import DISTANT_OWNER
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import FAILED, SUCCESSFUL, describe_error
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.restore.loading import load_items
from snapctl_controllers.restore.order import Item, in_order
from snapctl_controllers.restore.owners import OwnerLinker, OwnerLookup
from snapctl_controllers.restore.replacing import StillDeletingError
from snapctl_controllers.restore.results import Result, Results
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.spool import Spool
from snapctl_controllers.restore.writing import ObjectWriter

__all__ = ["Result", "Results", "restore_objects"]

T = TypeVar("T")

_LASTING_CODES = (400, 403, 404, 405, 413, 422)
_CONFLICT_RETRIES = 4
# Webhooks and operators decide by their caches, which need a moment to show what was just created.
_WEBHOOK_LAG, _OPERATOR_LAG = 1.0, 0.5


async def restore_objects(
    source: BackupSource, restore_uid: str, claims: Mapping[Key, Result], ctx: Context
) -> Results:
    """Restore the backup's objects. `claims` has the result of each claim, by its new namespace and name.

    Claims are only reported and linked to their owners: an earlier stage made them.
    """
    results = Results(len(source.stored.volumes))
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        items = await load_items(source, spool, results, ctx.client)
        for item in items:
            if item.kind == kinds.CLAIM:
                item.result = claims[Key(item.entry.namespace, item.entry.name)]
        rounds = _Rounds(source, restore_uid, spool, ctx.client)
        await rounds.run([item for item in items if item.kind not in kinds.WEBHOOKS])
        # Last, since a webhook whose pods have yet to start would refuse the rest.
        await rounds.run([item for item in items if item.kind in kinds.WEBHOOKS])
    for item in items:
        results.add(item.entry, *_final_result(item))
        if item.error and _may_pass(item.error):
            results.transient_error = describe_error(item.error)
        elif kinds.built_in_name(item.kind) == "ApplicationBackupSchedule":
            live = await ctx.client.find(item.kind, item.entry.name, item.entry.namespace)
            results.suspended_schedules += bool(live and is_restored_by(live, restore_uid))
    return results


class _Rounds:
    """Writes items, and links each to its owners as soon as those are written."""

    def __init__(self, source: BackupSource, restore_uid: str, spool: Spool, client: Client) -> None:
        lookup = OwnerLookup(client)
        self._writer = ObjectWriter(source, restore_uid, lookup, client)
        self._linker = OwnerLinker(source, restore_uid, lookup, client)
        self._spool = spool
        self._secrets_seen_at = 0.0
        """When operators can be expected to see the Secrets and ConfigMaps that were written for them."""

    async def run(self, items: Sequence[Item]) -> None:
        """Go over the items that are not yet written, for as long as a round makes progress."""
        pending, may_pause = [item for item in in_order(items) if item.result is None], False
        while pending:
            left = [item for item in pending if not await self._write(item)]
            if len(left) < len(pending):
                pending, may_pause = left, True
            elif may_pause:
                may_pause = False
                await asyncio.sleep(_WEBHOOK_LAG)
            elif not _release_owners(pending):
                break
        for item in items:
            await self._link(item)

    async def _write(self, item: Item) -> bool:
        """Try to write the item, unless a child of it is still to come. Returns whether it has its result."""
        if _held_up_by(item):
            return False
        kind = kinds.built_in_name(item.kind)
        if item.children and not kind:
            await asyncio.sleep(max(self._secrets_seen_at - time.monotonic(), 0))

        def write() -> Awaitable[Result]:
            obj = self._spool.read(item.position)
            if item.distant_owner:  # until it is linked, the original's owner would take it for its own
                del obj["metadata"]["annotations"][DISTANT_OWNER]
            return self._writer.write(item.kind, obj, has_children=bool(item.children))

        item.result = await _attempt(item, write)
        if item.result:
            if item.restored_owners and kind in ("Secret", "ConfigMap"):
                self._secrets_seen_at = time.monotonic() + _OPERATOR_LAG
            for each in (item, *item.children):
                if all(owner.result for owner in each.restored_owners):
                    await self._link(each)
        return item.result is not None

    async def _link(self, item: Item) -> None:
        has_owners = item.owners or item.distant_owner
        if has_owners and not item.is_linked and item.result and item.result[0] == SUCCESSFUL:
            note = await _attempt(item, lambda: self._linker.link(item))
            item.is_linked, item.note = note is not None, "; ".join(filter(None, [item.note, note]))


async def _attempt(item: Item, work: Callable[[], Awaitable[T]]) -> T | None:
    """Do some work on an item, and repeat it after a conflict. If it is refused, set `item.error` and return None."""
    item.error = None
    try:
        for _ in range(_CONFLICT_RETRIES):
            with suppress(ConflictError):
                return await work()
        return await work()
    except (ApiError, FatalError, StillDeletingError) as error:
        item.error = error.with_traceback(None)  # its frames would keep the whole object in memory
        return None


def _may_pass(error: SnapctlError) -> bool:
    """Whether the error may end by itself, as an outage does."""
    return error.code not in _LASTING_CODES if isinstance(error, ApiError) else not isinstance(error, FatalError)


def _held_up_by(item: Item) -> Item | None:
    return next((child for child in item.waits_for if child.result is None and child.holds_up_owners), None)


def _release_owners(pending: Sequence[Item]) -> bool:
    """Stop waiting for the children that are refused for good. Returns whether that lets an owner go ahead.

    A webhook may well refuse a child until its owner exists.
    """
    held = [item for item in pending if _held_up_by(item)]
    for item in pending:
        if item.error and not _may_pass(item.error):
            item.holds_up_owners = False
    return not all(map(_held_up_by, held))


def _final_result(item: Item) -> Result:
    if item.error:
        prefix = "it could not be linked to its owner: " if item.result else ""
        return FAILED, f"{prefix}{describe_error(item.error)}"[:400]
    if item.result:
        status, reason = item.result
        return status, "; ".join(filter(None, [reason, item.note]))
    child = (_held_up_by(item) or item).entry
    return FAILED, printable(f"{child.kind} {child.name} is not restored yet, and its owner might generate a new one")
