"""Who holds which Lease of a sharded election, as one watch of their namespace shows it."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from copy import copy
from enum import Enum, auto

from informers import Informer
from snapctl.client.client import Client
from snapctl.runtime.election.expiry import Lease, Sighting, holder_of
from snapctl.runtime.election.layout import Layout, member_lease, possible_shard_leases, shard_lease
from snapctl.runtime.election.lease import LEASE
from snapctl.runtime.election.settings import LeaderElection


class Leader(Enum):
    """Who holds the main Lease. Its holder's layout is the one in force."""

    NOBODY = auto()
    SAME_LAYOUT = auto()
    OTHER_LAYOUT = auto()
    WITHOUT_SHARDS = auto()
    """For at least one of our sharded controllers, which it may therefore run whole."""


class Board:
    """The state of an election's Leases. Run `informer` to keep it current; `changed` is set at each change."""

    def __init__(self, election: LeaderElection, layout: Layout, watching: Client) -> None:
        self.changed = asyncio.Event()
        self.informer = Informer(watching.source(LEASE, namespace=election.namespace))
        self.shards = [shard_lease(election.name, number) for number in range(layout.shards)]
        self.members = [member_lease(election.name, number) for number in range(layout.shards)]
        self._layout = layout
        self._main = {election.name, *election.also}
        self._any_shard = possible_shard_leases(election)
        self._seen: dict[str, Sighting] = {}
        self._subscription = self.informer.add_event_handler(
            on_add=self._note,
            on_update=lambda _, new: self._note(new),
            on_delete=lambda old: self._note(old, is_gone=True),
        )

    @property
    def has_synced(self) -> bool:
        return self._subscription.has_synced

    def sighting(self, name: str) -> Sighting:
        return copy(self._seen.get(name) or Sighting())

    def is_free(self, name: str) -> bool:
        return name not in self._seen or not self._seen[name].remaining

    def next_expiry(self, within: float) -> float:
        """The seconds until some Lease may expire, or `within` if that is sooner."""
        return min([within, *(left for each in self._seen.values() if (left := each.remaining))])

    def leader(self) -> Leader:
        return self._leader(self._held())

    def holdings(self) -> dict[int, int]:
        """How many shards each member holds, by the member's number."""
        holders = {name: holder_of(lease) for name, lease in self._held().items() if self._layout.is_on(lease)}
        counts = Counter(holders.get(name) for name in self.shards)
        return {number: counts[holders[name]] for number, name in enumerate(self.members) if name in holders}

    def silent_members(self) -> list[str]:
        """The member Leases that have expired without being released."""
        return [name for name in self.members if self.is_free(name) and holder_of(self.sighting(name).lease)]

    def allows_work(self) -> bool:
        """Whether our layout is in force, and no shard of another is held."""
        return self._allows_work(self._held())

    async def allows_work_now(self, client: Client, namespace: str) -> bool:
        """The same from a live list. Of two replicas that each ask after they won a shard, one must see the other."""
        held = {}
        for lease in await client.list(LEASE, namespace):
            seen = self.sighting(name := lease["metadata"]["name"])
            seen.note(lease)
            if seen.remaining:
                held[name] = lease
        return self._allows_work(held)

    def _held(self) -> dict[str, Lease]:
        return {name: each.lease for name, each in self._seen.items() if each.remaining}

    def _leader(self, held: Mapping[str, Lease]) -> Leader:
        leases = [held[name] for name in self._main if name in held]
        if not all(map(self._layout.is_sharded_on, leases)):
            return Leader.WITHOUT_SHARDS
        if not all(map(self._layout.is_on, leases)):
            return Leader.OTHER_LAYOUT
        return Leader.SAME_LAYOUT if len(leases) == len(self._main) else Leader.NOBODY

    def _allows_work(self, held: Mapping[str, Lease]) -> bool:
        shards = (lease for name, lease in held.items() if name in self._any_shard)
        return self._leader(held) is Leader.SAME_LAYOUT and all(map(self._layout.is_on, shards))

    def _note(self, lease: Lease, *, is_gone: bool = False) -> None:
        name = lease["metadata"]["name"]
        if name in self._any_shard or name in self._main or name in self.members:
            self._seen.setdefault(name, Sighting()).note(None if is_gone else lease)
            self.changed.set()
