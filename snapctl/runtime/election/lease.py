"""Taking, renewing and releasing one Lease, in a way that Go processes can share."""

import asyncio
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import structlog

from informers import Informer, Key
from snapctl.client.client import Client
from snapctl.client.paths import collection_path, object_path
from snapctl.errors import ConflictError, LeadershipLostError, NotFoundError, SnapctlError
from snapctl.model.kind import untyped
from snapctl.runtime.election.expiry import Sighting, elapsed, holder_of
from snapctl.runtime.election.settings import LeaderElection
from snapctl.runtime.metrics import Metrics

LEASE = untyped("coordination.k8s.io/v1", "Lease")

_log = structlog.get_logger()


class Elector:
    """Competes for one Lease, and holds it for one term.

    `client` must be used for Leases alone, so that no other work can delay a renewal. `annotations` go on the
    Lease when it is taken.
    """

    def __init__(
        self,
        name: str,
        identity: str,
        election: LeaderElection,
        client: Client,
        watching: Client,
        metrics: Metrics,
        annotations: Mapping[str, str],
    ) -> None:
        self.identity = identity
        self.key = Key(election.namespace, name)
        self._election = election
        self._client = client
        self._source = watching.source(LEASE, namespace=election.namespace, fields=f"metadata.name={name}")
        self._informer: Informer[dict[str, Any]] | None = None
        self._lease: dict[str, Any] | None = None
        self._annotations = annotations
        self._seen = Sighting()
        self._error: Exception | None = None
        self._valid_until: float | None = None
        self._slow_path = metrics.slow_path.labels(election.name)

    @property
    def is_leader(self) -> bool:
        return self._valid_until is not None and elapsed() < self._valid_until

    @property
    def has_lapsed(self) -> bool:
        """Whether we held the Lease, and can no longer be sure that we do."""
        return self._valid_until is not None and not self.is_leader

    @property
    def problem(self) -> str | None:
        error = self._error or (self._informer and self._informer.error)
        if self.has_lapsed:
            return f"Lease {self.key} is no longer held{f': {error}' if error else ''}"
        return f"Lease {self.key}: {error}" if error else None

    def fence(self) -> None:
        """Raise if we led once and cannot be sure that we still do."""
        if self.has_lapsed:
            raise LeadershipLostError(f"{self.problem}; stopping, so that another replica can work")

    async def acquire(self) -> None:
        """Return once we lead. Until then the Lease is watched, so that a release is taken up at once."""
        informer = self._informer = Informer(self._source)
        changed = asyncio.Event()
        informer.add_listener(lambda *_: changed.set())
        watch = asyncio.create_task(informer.run())
        try:
            wait = await self._campaign()
            while self._valid_until is None:
                if self._error or informer.error or informer.watch_age is None:
                    wait = min(wait, self._election.retry_period)
                try:
                    async with asyncio.timeout(wait):  # before Python 3.12, wait_for can swallow a cancellation
                        await changed.wait()
                except TimeoutError:
                    wait = await self._campaign()
                else:
                    changed.clear()
                    wait = self._observe(informer.lister.get(self.key))
                    if not wait or self._error:
                        wait = await self._campaign()
        finally:
            self._informer = None
            watch.cancel()
            await asyncio.wait([watch])

    async def try_once(self, seen: Sighting) -> bool:
        """Take the Lease if it is free now, given what a watch has `seen` of it. Returns whether we lead."""
        self._seen = seen
        await self._campaign()
        return self.is_leader

    async def clear_if_expired(self, seen: Sighting) -> None:
        """Release the Lease for a holder that has fallen silent. A newcomer would else wait for its expiry anew."""
        with suppress(SnapctlError):
            seen.note(lease := await self._read())
            if lease and holder_of(lease) and not seen.remaining:
                await self._write(lease, holderIdentity="")

    async def hold(self) -> None:
        """Renew until cancelled. Raises `LeadershipLostError`."""
        period = self._election.retry_period
        while True:
            assert self._valid_until is not None
            with suppress(TimeoutError):
                async with asyncio.timeout(self._valid_until - elapsed()):
                    await asyncio.sleep(min(period, 0.5) if self._error else period)
                    self.fence()
                    await self._renew()
            self.fence()

    async def release(self) -> None:
        """Give the Lease up, if it is still ours. From now on the fence lets no write pass."""
        was_candidate, self._valid_until = self._lease is not None or self._error is not None, -math.inf
        if not was_candidate:
            return
        try:
            async with asyncio.timeout(self._election.renew_deadline / 2):
                while (lease := await self._read()) and holder_of(lease) == self.identity:
                    with suppress(ConflictError):
                        now = _timestamp()
                        await self._write(
                            lease, holderIdentity="", leaseDurationSeconds=1, acquireTime=now, renewTime=now
                        )
                        return
        except (SnapctlError, TimeoutError) as error:
            _log.warning(f"Lease {self.key} was not released and will expire: {str(error) or 'no answer'}")

    async def _campaign(self) -> float:
        """Take the Lease if it is free; else return how long it will be another's."""
        try:
            lease = await self._read()
            remaining = self._observe(lease)
            if not remaining:
                await self._take(lease)
        except ConflictError:
            remaining = self._election.retry_period
        except SnapctlError as error:
            self._fail(error)
            return self._election.retry_period
        self._error = None
        return remaining

    async def _renew(self) -> None:
        try:
            try:
                await self._take(self._lease)
            except (ConflictError, NotFoundError):
                self._slow_path.inc()
                lease = await self._read()
                if lease is not None and holder_of(lease) not in ("", self.identity):
                    self._valid_until = -math.inf
                    raise SnapctlError(f"{holder_of(lease)} has taken it") from None
                await self._take(lease)
        except SnapctlError as error:
            self._fail(error)
        else:
            self._error = None

    def _observe(self, lease: dict[str, Any] | None) -> float:
        """Note the state of the Lease. Returns the seconds until it is free, which is 0 if it is."""
        self._seen.note(lease)
        return 0 if holder_of(self._seen.lease) == self.identity else self._seen.remaining

    async def _take(self, lease: dict[str, Any] | None) -> None:
        election, started, now = self._election, elapsed(), _timestamp()
        spec = {"renewTime": now, "leaseDurationSeconds": math.ceil(election.lease_duration)}
        if lease is None or holder_of(lease) != self.identity:
            transitions = 0 if lease is None else lease.get("spec", {}).get("leaseTransitions", 0) + 1
            spec |= {"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
        await self._write(lease, **spec)
        # Counted from before the request, and ending well before any other replica sees an expiry.
        margin = min(election.retry_period, (election.lease_duration - election.renew_deadline) / 2)
        if not self.has_lapsed:
            self._valid_until = started + election.renew_deadline + margin

    async def _read(self) -> dict[str, Any] | None:
        self._lease = await self._client.find(LEASE, self.key.name, self.key.namespace)
        return self._lease

    async def _write(self, lease: dict[str, Any] | None, **spec: object) -> None:
        # The whole live JSON goes back with PUT, since upstream's role has no patch on Leases.
        body = lease or {
            "apiVersion": LEASE.api_version,
            "kind": LEASE.name,
            "metadata": {"name": self.key.name},
        }
        body = {**body, "spec": {**body.get("spec", {}), **spec}}
        if self._annotations:
            annotations = {**body["metadata"].get("annotations", {}), **self._annotations}
            body["metadata"] = {**body["metadata"], "annotations": annotations}
        if lease is None:
            method, path = "POST", collection_path(LEASE, self.key.namespace)
        else:
            method, path = "PUT", object_path(LEASE, self.key.namespace, self.key.name)
        self._lease = await self._client.request(method, path, body=body)

    def _fail(self, error: Exception) -> None:
        if str(error) != str(self._error):
            _log.warning(f"Lease {self.key}: {error}")
        self._error = error


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")  # the server insists on six digits
