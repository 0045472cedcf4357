"""Pure rules: which queued transfers may start, and when a failed attempt is repeated."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from snapctl_controllers.api.transfers import VolumeTransfer

MAX_ATTEMPTS = 3
TIME_TO_TIDY = timedelta(minutes=5)
"""After this, an attempt that has ended takes up no mover, even if its pod is stuck on a lost node."""

_FIRST_RETRY, _LAST_RETRY = timedelta(seconds=10), timedelta(hours=1)
_URGENCY = ("Restore", "Backup", "Forget", "Verify")


def takes_a_mover(transfer: VolumeTransfer, now: datetime | None) -> bool:
    """Whether an active transfer counts towards the limit. With no time, only a running one does."""
    status = transfer.state
    return status.phase == "Running" or bool(now and now - (status.last_progress_time or now) < TIME_TO_TIDY)


def conflicts(one: VolumeTransfer, other: VolumeTransfer) -> bool:
    """Whether two transfers may not run at once.

    Only one may hold locks in a repository, and a prune moves the data that others read. Locations are not compared,
    since two of them may name one bucket.
    """
    operations = {one.spec.operation, other.spec.operation}
    return one.claim_key == other.claim_key and ("Forget" in operations or operations == {"Backup"})


def holds_up(active: VolumeTransfer, queued: VolumeTransfer, now: datetime | None) -> bool:
    """Whether the queued transfer must wait for the active one.

    A reader takes no lock, and checks all that it reads. So it does not wait for a pod that is stuck on a lost node.
    """
    is_reader = queued.spec.operation in ("Restore", "Verify")
    return conflicts(queued, active) and (not is_reader or takes_a_mover(active, now))


def next_to_start(
    queued: Iterable[VolumeTransfer], active: Collection[VolumeTransfer], limit: int, admin: str, now: datetime | None
) -> list[VolumeTransfer]:
    """The queued transfers that may start now.

    Restores go first. Then a namespace that has fewer movers goes before one that has more, and then the oldest.
    Of several movers, one is kept for the `admin` namespace: a tenant's server can make a transfer last for ever.
    """
    busy = [each for each in active if takes_a_mover(each, now)]
    if len(busy) >= limit:
        return []
    movers = Counter(each.spec.owner.namespace for each in busy)
    waiting = [each for each in queued if not any(holds_up(other, each, now) for other in active)]
    chosen: list[VolumeTransfer] = []

    def rank(each: VolumeTransfer) -> tuple[object, ...]:
        is_restore, metadata = each.spec.operation == "Restore", each.metadata
        age = each.state.last_progress_time or metadata.creation_timestamp
        return (
            not is_restore,
            movers[each.spec.owner.namespace],
            age,
            _URGENCY.index(each.spec.operation),
            metadata.name,
        )

    while len(busy) + len(chosen) < limit:
        if movers.total() - movers[admin] >= max(limit - 1, 1):
            waiting = [each for each in waiting if each.spec.owner.namespace == admin]
        if not waiting:
            break
        chosen.append(first := min(waiting, key=rank))
        movers[first.spec.owner.namespace] += 1
        waiting = [each for each in waiting if each is not first and not conflicts(each, first)]
    return chosen


def is_last_attempt(transfer: VolumeTransfer, *, permanent: bool, damaged: bool) -> bool:
    """Whether a failed attempt fails the transfer. A Forget never gives up.

    Damage counts when it is seen twice, since a prune from another cluster can look like it once.
    """
    status = transfer.state
    if transfer.spec.operation == "Forget":
        return False
    return permanent or (damaged and status.damaged) or status.attempt >= MAX_ATTEMPTS + damaged


def retry_delay(attempt: int) -> timedelta:
    """The pause after this many failed attempts."""
    return min(_FIRST_RETRY * (1 << 2 * min(attempt - 1, 8)), _LAST_RETRY)
