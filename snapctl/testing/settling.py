"""Finding out whether running managers have caught up with the API server, and have nothing left to do."""

from collections.abc import Sequence
from typing import Any, cast

from informers import Informer, Key
from snapctl.client.client import Client
from snapctl.client.source import ApiSource
from snapctl.errors import MissingKindError
from snapctl.model.kind import metadata_only
from snapctl.runtime.election.shards import Shards
from snapctl.runtime.loop.runner import Runner
from snapctl.runtime.manager import Manager
from snapctl.runtime.shard_informer import ShardInformer

_EVENT_FLUSH = 5.0


async def unsettled(managers: Sequence[Manager], client: Client) -> str:
    """What the managers are still busy with, or "" if every change so far has had its pass."""
    runners = {
        managed.runner: name for manager in managers for name, managed in manager._supervisor.controllers.items()
    }
    if moving := _moving_shards(managers):
        return moving
    states = [each for manager in managers for each in manager._supervisor.states().items()]
    for name, state in states:
        if state == "starting" or (state == "standby" and (name, "running") not in states):
            return f"controller {name} has not started, or waits for the Lease"
    passes = [runner.passes for runner in runners]
    if busy := _busy(runners):
        return busy
    for manager in managers:
        await manager._recorder.flush(_EVENT_FLUSH)
        for informer in list(manager._pool.informers):
            if behind := await _behind(informer, client):
                return behind
    # A pass that ran during the lists may have written something that they missed.
    return _busy(runners) or ("" if passes == [runner.passes for runner in runners] else "passes keep starting")


def _moving_shards(managers: Sequence[Manager]) -> str:
    """Which shards lack an owner among the managers, or are about to get another; or "" if none does."""
    by_election: dict[Key, list[Shards]] = {}
    for manager in managers:
        if (
            manager._leadership
            and manager._shards
            and any(each.shards for each in manager._supervisor.controllers.values())
        ):
            election = manager._leadership.election
            by_election.setdefault(Key(election.namespace, election.name), []).append(manager._shards)
    for key, replicas in by_election.items():
        counts, total = [len(each.serving) for each in replicas], replicas[0].layout.shards
        if sum(counts) != total or max(counts) - min(counts) > 1 or not all(each.is_settled for each in replicas):
            return f"the replicas serve {counts} of the {total} shards of {key}"
    return ""


def _busy(runners: dict[Runner, str]) -> str:
    busy = (f"controller {name}: {what}" for runner, name in runners.items() if (what := runner.unsettled))
    return next(busy, "")


async def _behind(informer: Informer[Any], client: Client) -> str:
    """How an informer's cache or its handlers lag behind the server, or ""."""
    source = cast(ApiSource[Any], informer.source)
    try:
        live = await client.list(
            metadata_only(source.kind), source.namespace, labels=source.labels, fields=source.fields
        )
    except MissingKindError:
        return ""
    if informer.error is not None and not informer.has_synced:
        return ""  # an optional kind that the controller may not read
    if isinstance(informer, ShardInformer):
        live = [each for each in live if informer.holds(each.metadata.namespace)]
    lister = informer.lister
    cached = {key: stored.metadata.resource_version for key in lister.keys() if (stored := lister.stored(key))}  # noqa: SIM118
    unreadable = set(informer.unreadable)
    differing = cached.items() ^ {Key.of(each): each.metadata.resource_version for each in live}.items()
    if any(key not in unreadable for key, _ in differing) or any(each._backlog for each in informer._subscriptions):
        return f"the cache of {source} is behind"
    return ""
