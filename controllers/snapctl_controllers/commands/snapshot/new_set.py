"""Creating a set for `snapctl snapshot`: a VolumeSnapshot of each claim, all with one label."""

import asyncio
import itertools
import time
from collections.abc import Sequence

from snapctl import ObjectMeta, SnapctlError, metadata_only
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import SNAPSHOT_SET
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.applications import listed
from snapctl_controllers.commands.common.creating import dated_names
from snapctl_controllers.commands.common.display import say
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.waiting import TimedOut
from snapctl_controllers.commands.snapshot.new_snapshot import spec_for, wait_until_ready
from snapctl_controllers.common.names import valid_name


async def create_set(
    session: Session, claims: Sequence[Claim], class_name: str | None, name: str | None, stem: str
) -> tuple[str, list[VolumeSnapshot]]:
    """Create the snapshots, and return the set's name with them. All is checked before the first is created."""
    specs = {each.metadata.name: await spec_for(each, class_name, session) for each in claims}
    existing = await session.client.list(metadata_only(VolumeSnapshot), session.namespace)
    sets, taken = {it.metadata.labels.get(SNAPSHOT_SET) for it in existing}, {it.metadata.name for it in existing}

    def is_taken(candidate: str) -> bool:
        return candidate in sets or any(_member_name(candidate, claim) in taken for claim in specs)

    if name and is_taken(name):
        raise SnapctlError(f"set {name}, or a snapshot named after it, exists already; give another --name")
    name = name or next(itertools.filterfalse(is_taken, dated_names(stem)))
    made = list[VolumeSnapshot]()
    try:
        for claim, spec in specs.items():
            metadata = ObjectMeta(
                name=_member_name(name, claim), namespace=session.namespace, labels={SNAPSHOT_SET: name}
            )
            made.append(await session.client.create(VolumeSnapshot(metadata=metadata, spec=spec)))
    except (SnapctlError, asyncio.CancelledError):
        if made:
            delete = f"kubectl delete volumesnapshot -l {SNAPSHOT_SET}={name} -n {session.namespace}"
            say(f"snapctl: set {name} lacks {listed([*specs][len(made) :])}; to remove it, run {delete}", err=True)
        raise
    return name, made


def _member_name(set_name: str, claim: str) -> str:
    return valid_name(f"{set_name}-{claim}")


async def wait_for_set(
    session: Session, name: str, snapshots: Sequence[VolumeSnapshot], timeout: float
) -> list[VolumeSnapshot]:
    """Wait until each snapshot is ready. `timeout` is for all of them together."""
    deadline, ready = time.monotonic() + timeout, []
    for snapshot in snapshots:
        try:
            ready.append(await wait_until_ready(session, snapshot, timeout and max(deadline - time.monotonic(), 1)))
        except TimedOut:
            why = f"snapctl why vs/{snapshot.metadata.name} -n {session.namespace}"
            raise TimedOut(f"set {name} is not ready after {timeout:g}s; it was left in place; see {why}") from None
    return ready
