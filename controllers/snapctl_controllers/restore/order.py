"""Pure rules: the order in which a restore writes its objects."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from snapctl import Kind, SnapctlError
from snapctl_controllers.api.backups import ResourceEntry
from snapctl_controllers.api.records import StoredOwner
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.restore.results import Result

# Other objects name the first kinds. A quota comes late, since a namespace may hold more than its quota would admit.
_RANKS = {"ClusterRole": -1, "PriorityClass": -1, "SchedulePolicy": -1, "NamespacedSchedulePolicy": -1}
_RANKS |= {"ResourceQuota": 1}


@dataclass(eq=False, slots=True)
class Item:
    """One object of a restore, and how far it has come. The object itself waits on disk."""

    entry: ResourceEntry
    """Its kind, and its name in the target."""
    kind: Kind[Manifest]
    position: int
    """Where it is in the spool, which has the order of the backup."""
    owners: Sequence[StoredOwner] = ()
    distant_owner: "Item | None" = None
    """The owner that its annotation names, where an owner reference could not."""
    restored_owners: list["Item"] = field(default_factory=list)
    children: list["Item"] = field(default_factory=list)
    waits_for: Sequence["Item"] = ()
    """The children that must be written before it."""
    note: str = ""
    result: Result | None = None
    error: SnapctlError | None = None
    """Why the last attempt to write it failed."""
    holds_up_owners: bool = True
    is_linked: bool = False


def in_order(items: Sequence[Item]) -> list[Item]:
    """Sort the items as the backup has them, but each owner after its children, and set `waits_for`.

    An operator that met its object first would generate the children anew, passwords and all.
    """
    by_rank = sorted(items, key=lambda item: (_RANKS.get(kinds.built_in_name(item.kind), 0), item.position))
    rank = {item: number for number, item in enumerate(by_rank)}
    # Kubernetes deletes a token Secret whose account does not exist.
    first = {
        item: set() if kinds.built_in_name(item.kind) == "ServiceAccount" else rank.keys() & item.children
        for item in items
    }
    ready = [rank[item] for item in by_rank if not first[item]]
    left = {item: len(children) for item, children in first.items()}
    done: dict[Item, None] = {}
    remaining = (rank[item] for item in by_rank if item not in done)
    while len(done) < len(items):
        item = by_rank[heapq.heappop(ready) if ready else next(remaining)]  # none is ready if owners form a cycle
        item.waits_for = [child for child in first[item] if child in done]
        done[item] = None
        for owner in item.restored_owners:
            if item in first.get(owner, ()) and owner not in done:
                left[owner] -= 1
                if left[owner] == 0:
                    heapq.heappush(ready, rank[owner])
    return list(done)
