"""Pure rules of sharding: the names of the Leases, the layout that they record, and each replica's fair share."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from snapctl.runtime.election.expiry import Lease, holder_of
from snapctl.runtime.election.settings import MOST_SHARDS, LeaderElection

LAYOUT_ANNOTATION = "snapctl.io/shards"


def shard_lease(election: str, number: int) -> str:
    return f"{election}-shard-{number}"


def member_lease(election: str, number: int) -> str:
    return f"{election}-member-{number}"


def sharding_leases(election: str, shards: int) -> list[str]:
    """The Leases that replicas write beside the main one. There are as many places for members as there are shards."""
    return [name(election, number) for name in (shard_lease, member_lease) for number in range(shards)]


def possible_shard_leases(election: LeaderElection) -> frozenset[str]:
    """Every shard's Lease that a replica of an earlier or a later layout may hold."""
    names = (election.name, *election.also)
    return frozenset(shard_lease(name, number) for name in names for number in range(MOST_SHARDS))


@dataclass(frozen=True)
class Layout:
    """All that replicas must agree on to work side by side. `controllers` has the `sharded=` of each by its name."""

    election: str
    shards: int
    controllers: Mapping[str, str]

    def annotations(self, holder: str) -> dict[str, str]:
        """What `holder` records on a Lease. It names itself, since a replica without shards leaves it as it is."""
        record = {"version": 1, "election": self.election, "shards": self.shards, "controllers": self.controllers}
        return {LAYOUT_ANNOTATION: json.dumps({**record, "holder": holder}, sort_keys=True)}

    def is_on(self, lease: Lease) -> bool:
        """Whether the Lease's holder has this layout."""
        return _recorded(lease) == self.annotations(holder_of(lease))[LAYOUT_ANNOTATION]

    def is_sharded_on(self, lease: Lease) -> bool:
        """Whether the Lease's holder shards all these controllers too, in whatever way."""
        try:
            record = json.loads(_recorded(lease))
            return record["holder"] == holder_of(lease) and set(self.controllers) <= set(record["controllers"])
        except (ValueError, LookupError, TypeError):
            return False


def _recorded(lease: Lease) -> str:
    return str((lease.get("metadata", {}).get("annotations") or {}).get(LAYOUT_ANNOTATION, ""))


def fair_share(shards: int, held: Mapping[int, int], member: int) -> int:
    """How many shards a member may hold, given how many each member holds now.

    Where they do not divide evenly, those who already hold more keep the odd ones, so that the fewest move.
    """
    even, odd = divmod(shards, len(held))
    return even + (member in sorted(held, key=lambda each: (held[each] <= even, each))[:odd])
