"""All that one replica does for its webhooks: it gets a certificate, serves, and keeps them registered."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import structlog
from prometheus_client import CollectorRegistry

from informers import Informer, UnreadableError
from snapctl.client.client import Client
from snapctl.errors import ConfigError, ConflictError, NotFoundError, SnapctlError
from snapctl.model.crd import conversion_path
from snapctl.model.resource import Resource
from snapctl.webhooks.admission import Webhook
from snapctl.webhooks.certificate_sources import MountedCertificates, Served, SharedCertificates
from snapctl.webhooks.configurations import by_configuration, conversion_at, entry_of
from snapctl.webhooks.conversion import Converter
from snapctl.webhooks.registration import AdmissionRegistration, ConversionRegistration, Registration
from snapctl.webhooks.reviews import Reviewer
from snapctl.webhooks.server import MAX_ADMISSION, MAX_CONVERSION, ReviewServer, Route
from snapctl.webhooks.settings import WebhookServer
from workqueue import Clock

# How often mounted files, the clock and the leadership are looked at. That takes no request.
_PERIOD = 1.0
_SHORTEST_PAUSE = 0.1
# However far a test moves its clock, the API server needs real time to see a new bundle.
_REAL_TIME_TO_PUBLISH = 1.0

_log = structlog.get_logger()


class WebhookHost:
    """Serves admission webhooks, each with the namespaces that it covers, and the conversion of some kinds.

    `is_leader` gives None if this replica takes part in no election.
    """

    def __init__(
        self,
        webhooks: Mapping[Webhook, Sequence[str]],
        converted: Sequence[type[Resource]],
        settings: WebhookServer,
        client: Client,
        registry: CollectorRegistry,
        clock: Clock,
        is_leader: Callable[[], bool | None],
    ) -> None:
        self.settings, self._client, self._clock, self._is_leader = settings, client, clock, is_leader
        self.is_serving = self.shares_port = False
        self.drain = 2.0
        self.problem = ""
        """Why the certificates or the registration cannot be kept up, if so."""
        self.converted = converted
        self.reviewers = {webhook: Reviewer(webhook, client) for webhook in webhooks}
        routes = {each._path: Route(reviewer.answer, MAX_ADMISSION) for each, reviewer in self.reviewers.items()}
        if len(routes) < len(webhooks):
            paths = [each._path for each in webhooks]
            raise ConfigError(f"two webhooks are named {max(paths, key=paths.count)}; give one of them a name=")
        self.registrations: list[Registration] = []
        for configuration, its in by_configuration(list(webhooks)).items():
            entries = [entry_of(it, settings, webhooks[it]) for it in its]
            self.registrations.append(
                AdmissionRegistration(configuration, settings._configuration, entries, client, clock)
            )
        for converter in map(Converter, converted):
            kind = converter.kind
            routes[conversion_path(kind)] = Route(converter.answer, MAX_CONVERSION)
            self.registrations.append(
                ConversionRegistration(kind.resource, conversion_at(kind, settings), client, clock)
            )
        self._server = ReviewServer(routes, urlsplit(settings.url or "").path.rstrip("/"), registry)
        self._certificates: MountedCertificates | SharedCertificates = (
            MountedCertificates(Path(settings.cert_dir), clock)
            if settings.cert_dir
            else SharedCertificates(settings, client, clock)
        )
        self._published: tuple[Served, datetime, float] | None = None  # what is in place, and since when by both clocks
        self._changed = asyncio.Event()

    @property
    def informers(self) -> list[Informer[Any]]:
        """The informers that the caller must run after `start`."""
        return [each.informer for each in (self._certificates, *self.registrations) if each.informer is not None]

    async def start(self, host: str | None, port: int, timeout: float) -> None:
        """Get a certificate, listen, and register. Missing rights are waited for, for `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                if not self.is_serving:
                    served = await self._certificates.current(None, live=True)
                    self._server.use(served.certificate, served.key)
                    await self._server.start(host, port, share_port=self.shares_port)
                    self.is_serving = True
                return await self._register()
            except (SnapctlError, UnreadableError) as error:
                if isinstance(error, ConfigError) or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(_SHORTEST_PAUSE if isinstance(error, ConflictError) else _PERIOD)

    async def keep_up(self) -> None:
        """Follow the certificates and repair the registrations, until cancelled."""
        for informer in self.informers:
            informer.add_listener(lambda *_: self._changed.set())
        while True:
            self._changed.clear()
            try:
                await self._check()
                self.problem = ""
            except (ConflictError, NotFoundError):
                pass  # another replica was first, and the watch will show what it wrote
            except (SnapctlError, UnreadableError) as error:
                if str(error) != self.problem:
                    _log.error(f"cannot keep the webhooks up to date: {error}")
                self.problem = str(error)
                await asyncio.sleep(_PERIOD)
            await asyncio.sleep(_SHORTEST_PAUSE)
            with suppress(TimeoutError):
                async with asyncio.timeout(_PERIOD):
                    await self._changed.wait()

    async def stop(self) -> None:
        self.is_serving = False
        await self._server.stop(self.drain)

    async def _check(self) -> None:
        """Compare the caches with what should be. Only a difference costs requests."""
        if not all(informer.has_synced for informer in self.informers):
            return
        served = await self._certificates.current(self._published_for(), live=False)
        self._server.use(served.certificate, served.key)
        if any(each.change_for(each.cached, served.bundle, self._is_leader()) for each in self.registrations):
            self._published = None
            await self._register()
        elif any(informer.error for informer in self.informers):
            self._published = None
        elif self._published is None or self._published[0] != served:
            self._published = served, self._clock.now(), time.monotonic()

    async def _register(self) -> None:
        """Correct each registration by live reads.

        The certificates are read after the object. So a replica that is behind never writes an old bundle over a new.
        """
        for registration in self.registrations:
            live = await self._client.find(registration.kind, registration.name)
            served = await self._certificates.current(None, live=True)
            self._server.use(served.certificate, served.key)
            if change := registration.change_for(live, served.bundle, self._is_leader()):
                await registration.write(live, change)
                _log.info(f"registered in {registration.kind} {registration.name}")

    def _published_for(self) -> timedelta | None:
        if self._published is None or time.monotonic() - self._published[2] < _REAL_TIME_TO_PUBLISH:
            return None
        return self._clock.now() - self._published[1]
