"""Each function breaks one rule, in a process that the launcher has just forked."""

import asyncio
import dataclasses
import socket
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from informers import Informer
from snapctl import LeadershipLostError
from snapctl.runtime.election.leadership import Term
from snapctl.runtime.election.lease import Elector
from snapctl.runtime.election.tenure import Stage, Tenure
from snapctl_controllers.drivers.local.driver import LocalDriver
from snapctl_controllers.group import sources
from snapctl_controllers.rules import record
from snapctl_controllers.schedule import reconciler as schedules
from snapctl_controllers.snapshot import reconciler
from snapctl_controllers.snapshot.claim_protection import ClaimGuard
from snapctl_controllers.snapshot.pending_restores import PendingRestores
from snapctl_controllers.volumes import stop_plan, undo
from snapctl_controllers.volumes.old_volume import OldVolume

_hoard = []


async def _nothing(*_):
    return []


def _before_each_snapshot(action):
    create = LocalDriver.create_snapshot

    async def create_snapshot(driver, name, volume, *more):
        action(Path(volume))
        return await create(driver, name, volume, *more)

    LocalDriver.create_snapshot = create_snapshot


def no_restore_hold():
    PendingRestores.blocking_claims = _nothing


def slow_restores():
    """This breaks no rule. It gives a broken one the time to do harm."""
    create = LocalDriver.create_volume

    async def create_late(driver, name, size, parameters, snapshot_handle):
        await asyncio.sleep(2 if snapshot_handle else 0)
        return await create(driver, name, size, parameters, snapshot_handle)

    LocalDriver.create_volume = create_late


def no_snapshot_finalizers():
    reconciler._add_finalizers = _nothing


def data_is_not_deleted():
    LocalDriver.delete_snapshot = _nothing


def claim_is_not_released():
    ClaimGuard.release = _nothing


def wrong_bytes():
    _before_each_snapshot(lambda volume: (volume / "data").write_bytes(b"other"))


def hoarding():
    def hoard(_):
        _hoard.append(b"x" * 2**25)
        _hoard.extend((asyncio.create_task(asyncio.Event().wait()), socket.socket()) for _ in range(3))

    _before_each_snapshot(hoard)


def served_slots_are_forgotten():
    served_slots = schedules.served_slots
    schedules.served_slots = lambda _, runs: served_slots({}, [run for run in runs if run.exists])


def dropped_watch_event():
    apply = Informer._apply

    async def apply_some(informer, events):
        deaf = informer.source.kind.name == "PersistentVolume"
        await apply(informer, [event for event in events if not (deaf and event.type == "DELETED")])

    Informer._apply = apply_some


def no_lease_fence():
    hold = Elector.hold

    async def carry_on(elector):
        with suppress(LeadershipLostError):
            await hold(elector)

    Elector.hold = carry_on
    Term.fence = lambda _: None


def no_shard_fence():
    no_lease_fence()
    Tenure.fence = lambda _: None
    Tenure.is_serving = property(lambda tenure: tenure.stage is Stage.SERVING)


def old_volume_is_not_kept():
    write = OldVolume._set_swap
    OldVolume._set_swap = lambda old, owner_uid, swap, _: write(old, owner_uid, swap, "Delete")


def volumes_are_not_filled():
    create = LocalDriver.create_volume
    LocalDriver.create_volume = lambda driver, name, size, parameters, _: create(driver, name, size, parameters, None)


def post_rule_is_forgotten():
    read = record.read
    record.read = lambda owner: (found := read(owner)) and replace(found, rule="")


def pods_are_not_waited_for():
    plan = stop_plan.plan_stop
    stop_plan.plan_stop = lambda *arguments: dataclasses.replace(plan(*arguments), running=[])


def swaps_are_not_undone():
    undo._has_new_volume = lambda *_: True


def workloads_are_not_started():
    undo.start_workloads = _nothing


def group_sources_are_not_released():
    async def release(claim, ctx):
        pass

    sources.release = release
