"""The manager: one shared cache, the controllers on it, the Lease and the probes.

It stops in this order: new work, running passes, lifespans, events, Lease, informers, webhooks, probes.
"""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any, Self, cast

import structlog
from prometheus_client import CollectorRegistry

from informers import InformerCollector, SharedInformerFactory
from snapctl.client.client import Client
from snapctl.client.http.transport import Transport
from snapctl.errors import ApiError, ConfigError, LeadershipLostError, SnapctlError, traceback_of
from snapctl.model.resource import Resource
from snapctl.runtime.application import Application
from snapctl.runtime.controller import Controller
from snapctl.runtime.election.layout import Layout
from snapctl.runtime.election.leadership import Leadership
from snapctl.runtime.election.settings import LeaderElection
from snapctl.runtime.election.shards import Shards
from snapctl.runtime.events import Recorder
from snapctl.runtime.health import Check, Health, Problem
from snapctl.runtime.informer_pool import InformerPool
from snapctl.runtime.loop.runner import OnFault, Tuning
from snapctl.runtime.managed import SharedParts
from snapctl.runtime.metrics import Metrics
from snapctl.runtime.server import ProbeServer, parse_endpoint
from snapctl.runtime.supervisor import Supervisor, require_distinct_names
from snapctl.runtime.tasks import Tasks
from snapctl.telemetry.exporting import tracing
from snapctl.webhooks.admission import Mutate, Validate
from snapctl.webhooks.settings import WebhookServer
from workqueue import Clock

if TYPE_CHECKING:
    from snapctl.webhooks.hosting import WebhookHost

# The rounds, of a second each, that a stop gives to a backlog of events. Shards are unserved meanwhile.
_EVENT_FLUSH, _EVENT_FLUSH_WITH_SHARDS = 5, 1

_log = structlog.get_logger()


class Manager:
    """Runs controllers on shared informers, with leader election, metrics and probes.

        await Manager(client, [controller]).run()

    Or in the background, as inside a web server:

        async with Manager(client, [controller]) as manager:
            await manager.add(another)
            print(manager.health())
            await manager.wait()

    - `namespaces`: where to look, for controllers that do not say; by default everywhere.
    - `http_endpoint`: `host:port` for the metrics, `/healthz` and `/readyz`; by default none.
    - `workers`, `resync`: the controllers' defaults.
    - `retry_start`, `retry_max`: a failed pass is retried after the first, doubling up to the second.
    - `sync_timeout`: how long a missing CRD or permission is waited for when a controller starts.
    - `stop_timeout`: how long running passes may take to finish.
    - `webhooks`: those that belong to no controller, and resource classes whose conversion it serves.
    - `webhook_server`: where it serves webhooks, if it has any.

    Times are seconds.
    """

    def __init__(
        self,
        client: Client,
        controllers: Iterable[Controller[Any]],
        *,
        namespaces: Sequence[str] = (),
        election: LeaderElection | None = None,
        http_endpoint: str | None = None,
        metrics_path: str = "/metrics",
        workers: int = 10,
        resync: float = 900,
        retry_start: float = 1,
        retry_max: float = 300,
        sync_timeout: float = 30,
        stop_timeout: float = 20,
        clock: Clock | None = None,
        webhooks: Iterable[Validate[Any] | Mutate[Any] | type[Resource]] = (),
        webhook_server: WebhookServer | None = None,
    ) -> None:
        controllers = list(controllers)
        require_distinct_names(controllers)
        if isinstance(namespaces, str):
            raise TypeError(f"namespaces takes a list: write [{namespaces!r}]")
        if workers < 1 or not 0 < retry_start <= retry_max:
            raise ConfigError("a manager needs a worker, and a first retry above 0 and within the longest")
        if not metrics_path.startswith("/"):
            raise ConfigError(f"the metrics path must begin with a slash: write /{metrics_path}")
        self._metrics = Metrics()
        self._transports: list[Transport] = []
        self._client = self._fork(client, client._transport.deadline, limiter=client._transport.limiter)
        probes = {"/healthz": self._liveness_problems, "/readyz": lambda: self.health().problems}
        self._leadership = self._shards = None
        if election is not None:
            # Short enough for a second try within the renew deadline.
            own = self._fork(client, max(1, election.renew_deadline / 2))
            sharded = {each.name: str(each.sharded) for each in controllers if each.sharded}
            layout = Layout(election.name, election.shards, sharded) if election.shards else None
            leadership = self._leadership = Leadership(election, own, self._client, self._metrics, layout)
            if layout is not None:
                self._shards = Shards(leadership, layout, self._client, self._metrics, self._fail)
            probes["/healthz/leader-election"] = lambda: [p.text for p in leadership.problems() if p.needs_restart]
        self._sync_timeout = sync_timeout
        self._webhooks: WebhookHost | None = None
        application = Application([*controllers, *webhooks])
        self._name = application.name
        if application.serves_webhooks:
            settings = webhook_server or WebhookServer(application.name)
            self._webhooks = self._host_webhooks(application, settings, namespaces, client, clock or Clock())
            probes["/readyz/webhooks"] = lambda: [] if self._serves_webhooks else ["it serves no webhooks now"]
        self._server = None
        if http_endpoint:
            self._server = ProbeServer(http_endpoint, metrics_path, self._metrics.exposition, probes)

        self._pool = InformerPool(self._fail, election.shards if election else None)
        self._metrics.registry.register(InformerCollector(cast(SharedInformerFactory, self._pool)))
        self._recorder = Recorder(self._client._fenced(self._fence), self._metrics.dropped_events)
        self._on_fault: OnFault = lambda *_: None
        tuning = Tuning(workers, resync, retry_start, retry_max)
        shared = SharedParts(
            self._client,
            self._pool,
            self._recorder,
            self._metrics,
            clock or Clock(),
            tuning,
            namespaces,
            self._fail,
            lambda *fault: self._on_fault(*fault),
            self._shards,
        )
        self._supervisor = Supervisor(shared, self._leadership, self._fence, sync_timeout, stop_timeout)
        for controller in controllers:
            self._supervisor.register(controller)

        self._checks: dict[str, Check] = {}
        self._failure: BaseException | None = None
        self._failure_was_raised = False
        self._used = False
        self._started, self._stopping, self._stopped = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._background: asyncio.Task[None] | None = None

    @property
    def registry(self) -> CollectorRegistry:
        """This manager's metrics. They are served beside prometheus-client's default ones."""
        return self._metrics.registry

    @property
    def url(self) -> str | None:
        """The address of the metrics and probes, or None until they are served."""
        return None if self._server is None else self._server.url

    @property
    def is_leader(self) -> bool:
        """Whether this replica holds the Lease. Without an election it always does."""
        return self._leadership is None or self._leadership.term.is_leader

    async def add(self, controller: Controller[Any]) -> None:
        """Add a controller. In a running manager, this returns once it runs, or stands by for the Lease.

        If its caches cannot sync or its lifespan cannot open, this raises, and the other controllers go on.
        """
        wanted, host = Application([controller]), self._webhooks
        served = {*host.reviewers, *host.converted} if host else set()
        if not {*controller.webhooks, *wanted.converted_kinds} <= served:
            raise ConfigError(
                f"cannot add controller {controller.name}: a manager's webhooks are fixed when it is made; "
                "give them, and any class that has a conversion, to Manager(webhooks=)"
            )
        await self._supervisor.add(controller)

    async def remove(self, controller: Controller[Any] | str) -> None:
        """Stop a controller, given as itself or by name, and stop the informers that only it used.

        Its running passes get `stop_timeout` to finish. Its finalizer stays on the objects that have it.
        """
        await self._supervisor.remove(controller if isinstance(controller, str) else controller.name)

    def add_check(self, name: str, check: Callable[[], bool | None], *, liveness: bool = False) -> None:
        """Add a check of your own to `health()` and `/readyz`, and with `liveness` to `/healthz` too.

        It fails if `check()` returns False or raises. It runs at every probe, so it must not block. It
        replaces an earlier check of the same name.
        """
        if inspect.iscoroutinefunction(check):
            raise TypeError(f"the check {name} must be a plain def; let a task of yours keep a flag for it to read")
        self._checks[name] = Check(name, check, liveness)

    def health(self) -> Health:
        """What the probes would say now, for a web server that has probes of its own."""
        problems = self._problems(self._checks.values())
        states = self._supervisor.states()
        return Health(
            live=not any(problem.needs_restart for problem in problems),
            ready=not problems,
            problems=list(dict.fromkeys(problem.text for problem in problems)),
            controllers=dict.fromkeys(states, "stopped") if self._stopped.is_set() else states,
        )

    def stop(self) -> None:
        """Ask the manager to stop cleanly. `run` and `wait` return when it has."""
        self._stopping.set()

    async def wait(self) -> None:
        """Wait until the manager has stopped. If it failed, as by losing the Lease, this raises the reason."""
        await self._stopped.wait()
        if self._failure is not None:
            self._failure_was_raised = True
            raise self._failure

    async def run(self) -> None:
        """Work until stopped or cancelled. Raises if the caches cannot start, or the Lease is lost."""
        if self._used:
            raise RuntimeError("a manager runs only once; make a new one")
        self._used = True
        try:
            await self._run_parts()
        except Exception as error:
            self._failure = self._failure or error
        finally:
            self._stopping.set()
            self._stopped.set()
        if self._failure is not None:
            if self._background is not None and self._started.is_set():  # nobody may be waiting to hear of it
                details = {} if isinstance(self._failure, SnapctlError) else {"exception": traceback_of(self._failure)}
                _log.error(f"the manager has stopped: {self._failure}", **details)
            raise self._failure

    async def __aenter__(self) -> Self:
        background = self._background = asyncio.create_task(self.run())
        background.add_done_callback(lambda _: self._started.set())
        try:
            await self._started.wait()
        except BaseException:
            await self.__aexit__()
            raise
        if background.done():
            await background
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.stop()
        if self._background is not None:
            try:
                await self._background
            except Exception:
                if not self._failure_was_raised:
                    raise

    async def _run_parts(self) -> None:
        """Start each part, wait for `stop`, and stop them in the reverse order."""
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(tracing(self._name))
            for transport in self._transports:
                stack.push_async_callback(transport.close)
            if self._server is not None:
                stack.push_async_callback(self._server.stop)
                await self._server.start()
                _log.info("serving metrics and probes", url=self.url)
            hosting, background, starting = Tasks(self._fail), Tasks(self._fail), Tasks(self._fail)
            if self._webhooks is not None:
                stack.push_async_callback(self._webhooks.stop)
                stack.push_async_callback(hosting.stop)
            stack.push_async_callback(self._pool.stop)
            stack.push_async_callback(self._supervisor.step_down)
            stack.push_async_callback(background.stop)
            background.spawn(self._metrics.measure_loop_lag(), "event loop lag")
            background.spawn(self._recorder.run(), "events")
            stack.push_async_callback(self._recorder.drain, _EVENT_FLUSH_WITH_SHARDS if self._shards else _EVENT_FLUSH)
            stack.push_async_callback(self._supervisor.stop)
            stack.push_async_callback(starting.stop)
            stack.callback(self._stopping.set)
            starting.spawn(self._start(hosting), "start")
            await self._stopping.wait()

    async def _start(self, hosting: Tasks) -> None:
        with suppress(ApiError):  # any answer shows that the server is there
            await self._client.request("GET", "/version")
        if (host := self._webhooks) is not None:  # first, since a cache may need a conversion to sync
            await host.start(*parse_endpoint(host.settings._endpoint), self._sync_timeout)
            _log.info("serving webhooks", endpoint=host.settings._endpoint)
            for informer in host.informers:
                hosting.spawn(informer.run(), f"informer of {informer.source}")
            hosting.spawn(host.keep_up(), "webhooks")
        await self._supervisor.start()
        _log.info("started", controllers=",".join(self._supervisor.states()))
        self._started.set()

    def _host_webhooks(
        self, application: Application, settings: WebhookServer, namespaces: Sequence[str], client: Client, clock: Clock
    ) -> "WebhookHost":
        from snapctl.webhooks.hosting import WebhookHost  # only now, to start faster without webhooks

        is_elected = self._leadership is not None and any(each.leader_only for each in application.controllers)
        return WebhookHost(
            application.webhooks(namespaces),
            application.converted_kinds,
            settings,
            self._fork(client, client._transport.deadline),  # a pass's write may wait for a handler's read
            self._metrics.registry,
            clock,
            lambda: self.is_leader if is_elected else None,
        )

    @property
    def _serves_webhooks(self) -> bool:
        return self._webhooks is not None and self._webhooks.is_serving and not self._stopping.is_set()

    def _problems(self, checks: Iterable[Check]) -> list[Problem]:
        if self._stopped.is_set():
            reason = "" if self._failure is None else f": {str(self._failure) or type(self._failure).__name__}"
            return [Problem(f"the manager has stopped{reason}", needs_restart=True)]
        problems = self._supervisor.problems()
        if self._leadership is not None:
            problems += self._leadership.problems()
        if self._shards is not None:
            problems += self._shards.problems()
        if self._webhooks is not None and self._webhooks.problem:
            problems.append(Problem(f"cannot keep the webhooks up to date: {self._webhooks.problem}"))
        if self._stopping.is_set() or not self._started.is_set():
            problems.append(Problem("stopping" if self._stopping.is_set() else "starting"))
        return problems + [problem for check in checks for problem in check.problems()]

    def _liveness_problems(self) -> Sequence[str]:
        problems = self._problems(check for check in self._checks.values() if check.liveness)
        return list(dict.fromkeys(problem.text for problem in problems if problem.needs_restart))

    def _fence(self) -> None:
        """Refuse every write once the Lease is lost, if that ends this manager."""
        if self._leadership is not None and not self._leadership.election.rejoin:
            self._leadership.term.fence()

    def _fork(self, client: Client, deadline: float, **options: Any) -> Client:
        """A client with the same credentials, on connections of its own that count in this manager's metrics."""
        config, credentials = client._transport.config, client._transport.credentials
        self._transports.append(
            Transport(config, credentials, deadline=deadline, metrics=self._metrics.rest, **options)
        )
        return Client(self._transports[-1])

    def _fail(self, error: BaseException) -> None:
        """Stop because a background task failed. `run` raises the first such error, and later ones are logged."""
        if self._failure is None:
            self._failure = error
        elif not isinstance(error, LeadershipLostError):
            _log.error("another task failed", exception=traceback_of(error))
        self.stop()
