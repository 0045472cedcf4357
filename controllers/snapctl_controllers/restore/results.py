"""What a restore reports about its objects."""

from collections import Counter

from msgspec.structs import replace

from snapctl import Key, printable
from snapctl_controllers.api.backups import ResourceEntry
from snapctl_controllers.common.left_out import LeftOut
from snapctl_controllers.common.progress import FAILED, MAX_ENTRY_BYTES, RETAINED, SUCCESSFUL, ResourceList

Result = tuple[str, str]
"""An object's status and reason."""

# The status also lists up to this many volumes, and all of it must fit into one object.
_LISTED_VOLUMES, _BYTES_PER_VOLUME = 1000, 900


class Results:
    """The result for each restored object, and a count of each status."""

    def __init__(self, volumes: int = 0) -> None:
        room = MAX_ENTRY_BYTES - min(volumes, _LISTED_VOLUMES) * _BYTES_PER_VOLUME
        self.all, self.unsuccessful = ResourceList(room), ResourceList(room)
        self.counts: Counter[str] = Counter()
        self.left_out = LeftOut()
        self.suspended_schedules = 0
        self.transient_error = ""
        """Why an object failed that may succeed on another attempt."""
        self._first: dict[str, str] = {}

    def add(self, entry: ResourceEntry, status: str, reason: str) -> None:
        entry = replace(entry, status=status, reason=reason)
        self.counts[status] += 1
        self.all.add(entry)
        if status != SUCCESSFUL:
            self.unsuccessful.add(entry)
            name = printable(f"{entry.kind} {Key(entry.namespace, entry.name)}"[:200])
            self._first.setdefault(status, f"{name}: {reason}")

    @property
    def summary(self) -> str:
        """The part of the restore's `status.reason` that is about its objects."""
        counts, suspended = self.counts, self.suspended_schedules
        text = f"restored {counts[SUCCESSFUL]} objects, retained {counts[RETAINED]}, and {counts[FAILED]} failed"
        if example := self._first.get(FAILED) or self._first.get(RETAINED):
            text += f" ({example})"
        resume = f"{suspended} backup schedules are suspended until you set their spec.suspend to false"
        return "; ".join(filter(None, [text, resume if suspended else "", self.left_out.summary]))
