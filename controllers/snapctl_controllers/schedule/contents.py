"""What a run holds: the data of which claims, and whether that is known for sure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from snapctl import Key


class ClaimId(NamedTuple):
    """One claim. Another that is later created under the same name has another `uid`."""

    key: Key
    uid: str
    """The end of its UID, as the names of a backup's snapshots have it, or "" if the run does not say."""

    @staticmethod
    def of(namespace: str, name: str, uid: str) -> "ClaimId":
        return ClaimId(Key(namespace, name), uid[-12:])


class Worth(IntEnum):
    """How much a run holds. A run is only ever pushed out by runs that hold at least as much."""

    NOTHING = 0
    OBJECTS = 1
    PERHAPS_VOLUMES = 2
    VOLUMES = 3


@dataclass(frozen=True)
class Contents:
    """What can be restored from a run that has succeeded, wholly or in part."""

    worth: Worth = Worth.OBJECTS
    held: Mapping[ClaimId, str] = field(default_factory=dict)
    """The claims whose data it holds, each with the name of its volume if that is known."""
    missed: frozenset[ClaimId] = frozenset()
    """The claims that it should hold, and does not. One whose copy has failed is in `held` too, for its snapshot."""
    unlisted: bool = False
    """True if it may hold more claims than `held` has."""
    flawed: bool = False
    """True if its data may be unusable, as when a snapshot was cut after its pre rule had ended."""
    in_doubt: frozenset[ClaimId] = frozenset()
    """The claims in `held` whose snapshots have stopped being ready, or whose copies failed or are damaged."""
    retry_is_futile: bool = False
    """True if all that it missed are claims that no driver can snapshot, or no mover can copy."""

    def is_sound(self, claim: ClaimId) -> bool:
        """Whether nothing is known to be wrong with the data that it holds of this claim."""
        return not self.flawed and claim not in self.in_doubt
