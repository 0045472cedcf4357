"""Taking and giving up shards. Each is an ordinary election on a Lease of its own, and there is no coordinator.

A replica holds a member Lease, so that the others can count it. It takes free shards up to its fair share, and gives
up any above it.

    take:     win the Lease, list every cache again, start passes
    give up:  start no pass, wait for those under way, close the fence, release the Lease, evict
"""

import asyncio
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Protocol

import structlog

from snapctl.client.client import Client
from snapctl.errors import LeadershipLostError, SnapctlError
from snapctl.runtime.election.board import Board, Leader
from snapctl.runtime.election.expiry import elapsed, holder_of
from snapctl.runtime.election.layout import Layout, fair_share
from snapctl.runtime.election.leadership import Leadership
from snapctl.runtime.election.lease import Elector
from snapctl.runtime.election.tenure import Stage, Tenure
from snapctl.runtime.health import Problem
from snapctl.runtime.metrics import Metrics
from snapctl.runtime.tasks import OnFailure, Tasks

# Seconds. Replicas that start together should count each other first, and shards that are freed together share a list.
_JOINING = 0.5
_GATHERING = 0.05

_log = structlog.get_logger()


class ShardWork(Protocol):
    """The caches and the passes of the sharded controllers."""

    def list_again(self, shards: frozenset[int]) -> None: ...
    async def wait_until_current(self) -> None: ...
    def begin(self, shards: frozenset[int]) -> None: ...
    async def finish(self, tenure: Tenure) -> None: ...
    def cancel(self, tenure: Tenure) -> None: ...
    def is_working(self, tenure: Tenure) -> bool: ...
    def keep_only(self, shards: frozenset[int]) -> None: ...


class Shards:
    """The shards that this replica holds, from `start` until `release`."""

    def __init__(
        self, leadership: Leadership, layout: Layout, watching: Client, metrics: Metrics, fail: OnFailure
    ) -> None:
        self.layout = layout
        self.tenures: dict[int, Tenure] = {}
        self._leadership, self._election = leadership, leadership.election
        self._board = Board(self._election, layout, watching)
        self._work: ShardWork
        self._member: tuple[int, Elector] | None = None
        self._joined_at = 0.0
        self._trying: dict[str, Elector] = {}  # by Lease: those that are being taken, or whose last try failed
        self._tried_at: dict[str, float] = {}
        self._renewals: dict[Elector, asyncio.Task[None]] = {}
        self._deciding, self._opening, self._ending, self._renewing = (Tasks(fail) for _ in range(4))
        self._has_started = self._is_stopping = False
        for number in range(layout.shards):
            metrics.shards.labels(self._election.name, str(number)).set_function(partial(self._serves, number))

    @property
    def serving(self) -> frozenset[int]:
        return frozenset(number for number, each in list(self.tenures.items()) if each.is_serving)

    @property
    def is_settled(self) -> bool:
        """Whether it serves just its fair share."""
        return len(self.serving) == len(self.tenures) == self._share()

    def problems(self) -> list[Problem]:
        electors = [*list(self._renewals), *list(self._trying.values())]
        texts = [self._board.informer.error, *(each.problem for each in electors)]
        return [Problem(str(text)) for text in texts if text]

    def start(self, work: ShardWork) -> None:
        if not self._has_started:
            self._has_started, self._work = True, work
            self._deciding.spawn(self._board.informer.run(), "watch of the shards' Leases")
            self._deciding.spawn(self._keep_fair_share(), "shards")

    async def stop_taking(self) -> None:
        """Take no more shards, and open none. Those that are held are still renewed."""
        self._is_stopping = True
        await self._deciding.stop()
        await self._opening.stop()

    async def release(self) -> None:
        """Give up everything, once the controllers have stopped."""
        await self._ending.wait()
        await asyncio.gather(*map(self._let_go, list(self.tenures.values())), self._stop_trying(), self._leave())
        await self._renewing.stop()

    def _serves(self, shard: int) -> bool:
        return (tenure := self.tenures.get(shard)) is not None and tenure.is_serving

    def _kept(self) -> list[Tenure]:
        return [each for each in self.tenures.values() if not each.is_ending]

    def _share(self) -> int:
        if self._member is None:
            return 0
        number = self._member[0]
        return fair_share(self.layout.shards, {**self._board.holdings(), number: len(self._kept())}, number)

    async def _keep_fair_share(self) -> None:
        board = self._board
        while True:
            board.changed.clear()
            if board.has_synced:
                await self._step()
            wait = board.next_expiry(self._election.retry_period if board.has_synced else _GATHERING)
            if (joining := self._joined_at + _JOINING - elapsed()) > 0:
                wait = min(wait, joining)
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await board.changed.wait()
            await asyncio.sleep(_GATHERING)

    async def _step(self) -> None:
        board, leader = self._board, self._board.leader()
        if leader in (Leader.WITHOUT_SHARDS, Leader.OTHER_LAYOUT):
            for tenure in list(self.tenures.values()):  # a leader without shards is at work on them already
                self._give_up(tenure, at_once=leader is Leader.WITHOUT_SHARDS)
            await asyncio.gather(self._stop_trying(), self._leave())
            return
        self._forget_beaten()
        if self._member is None and board.allows_work():  # or the others would give up shards that we cannot take
            await self._join()
        kept, share = self._kept(), self._share()
        for tenure in sorted(kept, key=lambda each: (each.stage is Stage.LISTING, each.shard))[share:]:
            self._give_up(tenure)
        if len(kept) >= share:
            if self._member is not None:
                await self._stop_trying()
        elif elapsed() >= self._joined_at + _JOINING and board.allows_work():
            await self._take(self._free_shards()[: share - len(kept)])
        if self._leadership.term.is_leader:
            for name in filter(self._is_due, board.silent_members()):
                self._tried_at[name] = elapsed()
                await self._leadership.elector(name).clear_if_expired(board.sighting(name))

    async def _join(self) -> None:
        for number in self._available(self._board.members):
            if elector := await self._win(self._board.members[number]):
                self._member, self._joined_at = (number, elector), elapsed()
                self._renew(elector, self._lose_membership)
                return

    def _lose_membership(self) -> None:
        self._member = None

    async def _leave(self) -> None:
        if self._member is not None:
            (_, elector), self._member = self._member, None
            await self._stop_renewing(elector)
            await elector.release()

    def _is_due(self, name: str) -> bool:
        """Whether a Lease may be tried: one that has just failed may not."""
        return elapsed() > self._tried_at.get(name, -math.inf) + self._election.retry_period

    def _is_within_reach(self, name: str) -> bool:
        """Whether a Lease is free, or we took it without hearing the answer."""
        is_ours = name in self._trying and holder_of(self._board.sighting(name).lease) == self._leadership.identity
        return is_ours or self._board.is_free(name)

    def _available(self, names: Iterable[str]) -> list[int]:
        """The numbers of the Leases to try for."""
        return [n for n, name in enumerate(names) if self._is_within_reach(name) and self._is_due(name)]

    def _free_shards(self) -> list[int]:
        """The shards to try for. Each member begins at another place, so that few try for the same."""
        assert self._member is not None
        free = [each for each in self._available(self._board.shards) if each not in self.tenures]
        members = sorted({*self._board.holdings(), self._member[0]})
        first = len(free) * members.index(self._member[0]) // len(members)
        return free[first:] + free[:first]

    async def _win(self, name: str) -> Elector | None:
        elector = self._trying[name] = self._trying.get(name) or self._leadership.elector(name)
        if await elector.try_once(self._board.sighting(name)):
            return elector
        if elector.problem:
            self._tried_at[name] = elapsed()
        if elector.has_lapsed or not elector.problem:
            del self._trying[name]
        return None

    def _forget_beaten(self) -> None:
        """Drop the failed tries for Leases that another has taken since, so that their errors fail no probe."""
        self._trying = {name: each for name, each in self._trying.items() if self._is_within_reach(name)}

    async def _stop_trying(self) -> None:
        await asyncio.gather(*(each.release() for each in self._trying.values()))
        self._trying.clear()

    async def _take(self, shards: list[int]) -> None:
        electors = await asyncio.gather(*(self._win(self._board.shards[each]) for each in shards))
        won = [Tenure(shard, elector) for shard, elector in zip(shards, electors, strict=True) if elector]
        if not won:
            return
        try:
            is_allowed = await self._board.allows_work_now(self._leadership.client, self._election.namespace)
        except SnapctlError as error:
            _log.warning(f"cannot take shards: {error}")
            is_allowed = False
            self._tried_at |= {each.elector.key.name: elapsed() for each in won}
        if not is_allowed:
            await self._stop_trying()
            return
        for tenure in won:
            self.tenures[tenure.shard] = tenure
            self._renew(tenure.elector, partial(self._give_up, tenure, at_once=True))
        self._work.list_again(frozenset(self.tenures))
        self._opening.cancel()
        self._opening.spawn(self._open(), "open shards")

    async def _open(self) -> None:
        await self._work.wait_until_current()
        listed = [each for each in self.tenures.values() if each.stage is Stage.LISTING]
        for tenure in listed:
            tenure.stage = Stage.SERVING
        if shards := frozenset(each.shard for each in listed):
            _log.info("took shards", shards=",".join(map(str, sorted(shards))), identity=self._leadership.identity)
            self._work.begin(shards)

    def _renew(self, elector: Elector, on_lost: Callable[[], None]) -> None:
        async def renew() -> None:
            try:
                await elector.hold()
            except LeadershipLostError:
                _log.warning(elector.problem)
                del self._renewals[elector]
                on_lost()
                self._board.changed.set()

        del self._trying[elector.key.name]
        self._renewals[elector] = self._renewing.spawn(renew(), f"renew {elector.key}")

    async def _stop_renewing(self, elector: Elector) -> None:
        if renewal := self._renewals.pop(elector, None):
            self._renewing.cancel([renewal])
            await asyncio.wait([renewal])

    def _give_up(self, tenure: Tenure, *, at_once: bool = False) -> None:
        async def give_up() -> None:
            await self._work.finish(tenure)
            await self._let_go(tenure)
            self._work.keep_only(frozenset(self.tenures))
            self._board.changed.set()
            _log.info("gave up a shard", shard=tenure.shard)

        if not (tenure.is_ending or self._is_stopping):
            tenure.stage = Stage.DRAINING
            self._ending.spawn(give_up(), f"give up shard {tenure.shard}")
        if at_once:
            tenure.stage = Stage.CLOSED
            self._work.cancel(tenure)

    async def _let_go(self, tenure: Tenure) -> None:
        """Close the fence, and release the Lease unless the next owner could meet something of ours."""
        tenure.stage = Stage.CLOSED
        await self._stop_renewing(tenure.elector)
        if self._work.is_working(tenure):
            _log.warning(f"Lease {tenure.elector.key} is left to expire, because a pass ignores its cancellation")
        elif tenure.may_still_write(self._election.lease_duration):
            _log.warning(f"Lease {tenure.elector.key} is left to expire, because a write got no answer")
        else:
            await tenure.elector.release()
        del self.tenures[tenure.shard]
