"""Standing for election, leading for a term, and standing again."""

import asyncio
import socket
import uuid
from collections.abc import Awaitable, Callable

import structlog

from snapctl.client.client import Client
from snapctl.errors import LeadershipLostError
from snapctl.runtime.election.layout import Layout
from snapctl.runtime.election.lease import Elector
from snapctl.runtime.election.settings import LeaderElection
from snapctl.runtime.health import Problem
from snapctl.runtime.metrics import Metrics
from snapctl.runtime.tasks import is_being_cancelled

_log = structlog.get_logger()


class Term:
    """One attempt to lead: from standing for election until a Lease is lost or released. It cannot be resumed."""

    def __init__(self, electors: list[Elector]) -> None:
        self.electors = electors
        self.was_won = False

    @property
    def is_leader(self) -> bool:
        return self.was_won and all(elector.is_leader for elector in self.electors)

    @property
    def has_lapsed(self) -> bool:
        return self.was_won and not self.is_leader

    def fence(self) -> None:
        """Raise `LeadershipLostError` if the term was won and may be over."""
        if self.was_won:
            for elector in self.electors:
                elector.fence()

    async def run(self, on_won: Callable[[], None]) -> None:
        """Take each Lease in turn, call `on_won`, and renew them until cancelled. Raises `LeadershipLostError`."""
        try:
            # A task group that fails leaves its task marked as cancelled, and drops a cancellation of that moment.
            await asyncio.create_task(self._hold_all(on_won), name="term as leader")
        except LeadershipLostError:
            if is_being_cancelled():
                raise asyncio.CancelledError from None
            raise

    async def _hold_all(self, on_won: Callable[[], None]) -> None:
        try:
            async with asyncio.TaskGroup() as renewals:
                for elector in self.electors:
                    await elector.acquire()
                    renewals.create_task(elector.hold(), name=f"renew {elector.key}")
                self.was_won = True
                on_won()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


class Leadership:
    """This replica's part in an election. `client` must be used for Leases alone."""

    def __init__(
        self, election: LeaderElection, client: Client, watching: Client, metrics: Metrics, layout: Layout | None
    ) -> None:
        self.election = election
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self.client, self._watching, self._metrics = client, watching, metrics
        self._annotations = layout.annotations(self.identity) if layout else {}
        self.term = self._new_term()
        metrics.leading.labels(election.name).set_function(lambda: self.term.is_leader)
        metrics.electable.labels(election.name).set_function(lambda: not self.problems())

    async def run(self, on_won: Callable[[], None], on_lost: Callable[[], Awaitable[None]]) -> None:
        """Stand for election and lead, until cancelled. Raises `LeadershipLostError`, unless it is to rejoin."""

        def won() -> None:
            _log.info(
                "became the leader", lease=f"{self.election.namespace}/{self.election.name}", identity=self.identity
            )
            on_won()

        while True:
            try:
                await self.term.run(won)
            except LeadershipLostError as error:
                if self.term.was_won:
                    if not self.election.rejoin:
                        raise
                    _log.warning(f"{error}. Standing for election again")
                    await on_lost()
            await self.release()
            self.term = self._new_term()

    async def release(self) -> None:
        """Give up the Leases that are still ours. The first goes last, since that is the one that standbys watch."""
        for elector in reversed(self.term.electors):
            await elector.release()

    def problems(self) -> list[Problem]:
        fatal = self.term.was_won and not self.election.rejoin
        return [
            Problem(text, needs_restart=fatal and elector.has_lapsed)
            for elector in self.term.electors
            if (text := elector.problem)
        ]

    def elector(self, name: str) -> Elector:
        """An elector with this replica's identity, for one of the election's Leases."""
        shared = self.client, self._watching, self._metrics, self._annotations
        return Elector(name, self.identity, self.election, *shared)

    def _new_term(self) -> Term:
        # Every replica takes the Leases in the same order, so no two can wait for each other.
        return Term([self.elector(name) for name in sorted({self.election.name, *self.election.also})])
