"""Noticing a reconciler that keeps waking itself, and slowing it down.

There are three kinds of hot loop:

- Its writes to its object undo each other. That is never progress, so it gets the backoff of a failed pass.
- Every pass changes something, such as a time in the status. That may be progress, so it gets a short delay.
- Every pass asks for the next one at once. That gets a shorter one.

A change that someone else makes is never delayed, and starts the count again. So does a write to an object that
the earlier passes did not write, since that is progress.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from informers import Key
from snapctl.client.writes import Write
from snapctl.model.codec import to_json
from snapctl.model.kind import metadata_of
from snapctl.model.patches import difference
from snapctl.runtime.context import Context
from snapctl.runtime.loop.router import Cause

# Passes in a row, each caused by the one before.
UNDOING_AFTER = 3
CHANGING_AFTER = 25
REQUEUEING_AFTER = 100
# Seconds between passes from then on.
CHANGING_DELAY = 1.0
REQUEUEING_DELAY = 0.1

_REQUEUEING = (
    f"{REQUEUEING_AFTER} passes in a row asked for the next at once; give requeue_after a time that has not passed. "
    "Its passes are slowed down"
)
_STATES_KEPT = 4
_OBJECTS_KEPT = 256
_BOOKKEEPING = ("resourceVersion", "managedFields", "lastTransitionTime")


def cause_of(write: Write) -> Cause:
    """The cause with which the watch will report a write."""
    return write.stored.metadata.uid, "" if write.gone else write.stored.metadata.resource_version


@dataclass(slots=True)
class _Streak:
    """The passes over one key since anything but its own writes last woke it."""

    own_causes: set[Cause] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    length: int = 0
    woke_itself: bool = False
    end_states: list[Any] = field(default_factory=list)
    delay: float = 0
    warning: str = ""


class HotLoops:
    """Counts how often in a row each key has woken itself, and says how long its next pass must wait."""

    def __init__(self, retry_start: float, retry_max: float) -> None:
        self._retry_start, self._retry_max = retry_start, retry_max
        self._streaks: dict[Key, _Streak] = {}
        self._requeues: dict[Key, int] = {}

    def after_pass(self, key: Key, ctx: Context) -> None:
        """Note the writes of a pass that did not fail, and warn if they keep a loop going."""
        streak = self._streaks.pop(key, None)
        if not ctx._writes:
            return
        if streak is None or not (streak.woke_itself or streak.delay):
            streak = _Streak()
        if not ctx._written_uids <= streak.written:
            streak = _Streak(
                written=ctx._written_uids | (streak.written if len(streak.written) < _OBJECTS_KEPT else set())
            )
        self._streaks[key] = streak
        streak.own_causes, streak.woke_itself = set(map(cause_of, ctx._writes)), False
        streak.length += 1
        if streak.length < UNDOING_AFTER:
            return
        if _repeats_a_state(streak, ctx):
            streak.delay = min(max(streak.delay * 2, self._retry_start), self._retry_max)
            problem = (
                f"the reconciler keeps undoing its own changes to {_what_changed(ctx)}, and each write wakes it again; "
                "write each field once in a pass (set_status replaces what set_conditions wrote)"
            )
        elif streak.length >= CHANGING_AFTER:
            streak.delay = CHANGING_DELAY
            problem = (
                f"every pass changes {_what_changed(ctx)}, which wakes the reconciler again; "
                "write only what has really changed, or filter with when="
            )
        else:
            streak.delay = 0
            return
        if not streak.warning:
            streak.warning = f"{problem}. Its passes are slowed down"
            ctx.log.warning(streak.warning)
        ctx.warn("HotLoop", streak.warning, lasting=True)

    def delay_of_wake(self, key: Key, cause: Cause) -> float:
        """The seconds that a wake-up must wait."""
        streak = self._streaks.get(key)
        if streak is None:
            return 0
        if cause not in streak.own_causes:
            del self._streaks[key]
            return 0
        streak.woke_itself = True
        return streak.delay

    def delay_of_requeue(self, key: Key, ctx: Context, asked: float | None) -> float | None:
        """The seconds until the pass that `ctx.requeue_after` asked for, if it did."""
        count = self._requeues.pop(key, 0)
        if asked is None or asked > 0:
            return asked
        self._requeues[key] = count + 1
        if count == REQUEUEING_AFTER:
            ctx.log.warning(_REQUEUEING)
        return REQUEUEING_DELAY if count >= REQUEUEING_AFTER else 0

    @property
    def slowed(self) -> list[Key]:
        """The keys whose next pass is held back."""
        requeueing = (key for key, count in self._requeues.items() if count > REQUEUEING_AFTER)
        return [*requeueing, *(key for key, streak in self._streaks.items() if streak.delay and streak.woke_itself)]

    def warning_for(self, key: Key) -> str:
        """What is wrong with the key's passes, if they are being slowed down."""
        if self._requeues.get(key, 0) > REQUEUEING_AFTER:
            return _REQUEUEING
        streak = self._streaks.get(key)
        return streak.warning if streak and streak.delay else ""

    def forget(self, key: Key) -> None:
        self._streaks.pop(key, None)
        self._requeues.pop(key, None)

    def sweep(self) -> None:
        """Free the memory of keys whose last write woke nothing."""
        self._streaks = {key: each for key, each in self._streaks.items() if each.woke_itself or each.length > 1}


def _repeats_a_state(streak: _Streak, ctx: Context) -> bool:
    """Whether a pass wrote only to its own object, and left it as a recent pass did."""
    try:
        state = _without_bookkeeping(to_json(ctx._latest))
        repeated = state in streak.end_states
    except Exception:  # an object can be readable and yet not writable, as with a time that has no zone
        return False
    streak.end_states = [state, *streak.end_states[: _STATES_KEPT - 1]]
    changed = metadata_of(ctx._latest).resource_version != ctx._metadata.resource_version
    return repeated and changed and ctx._written_uids == {ctx._metadata.uid}


def _without_bookkeeping(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _without_bookkeeping(value) for name, value in data.items() if name not in _BOOKKEEPING}
    return [_without_bookkeeping(item) for item in data] if isinstance(data, list) else data


def _what_changed(ctx: Context) -> str:
    """The fields of its own object that a pass changed, and the other objects that it wrote."""
    changed: set[str] = set()
    with suppress(Exception):
        versions = [to_json(version) for version in ctx._versions]
        changed = {path for old, new in pairwise(versions) for path in _paths(difference(old, new))}
    changed -= {"metadata.resourceVersion", "metadata.managedFields", "metadata.generation"}
    others = (write for write in ctx._writes if write.stored.metadata.uid != ctx._metadata.uid)
    names = [*sorted(changed), *dict.fromkeys(f"{write.kind} {Key.of(write.stored)}" for write in others)]
    return ", ".join(names[:5]) or "its object"


def _paths(patch: Mapping[str, Any]) -> Iterator[str]:
    for name, value in patch.items():
        yield from (f"{name}.{inner}" for inner in value) if isinstance(value, Mapping) else [name]
