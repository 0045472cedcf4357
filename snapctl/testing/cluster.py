"""The `cluster` fixture: one test's namespace on the control plane, and helpers to run controllers in it."""

import asyncio
import inspect
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

import yaml

from informers import Key, UnreadableError
from snapctl.client.client import Client, connect
from snapctl.deploy.crds import crds_of
from snapctl.errors import AlreadyExistsError, ApiError, MissingKindError
from snapctl.model.kind import Kind, manifest_of, metadata_of, untyped
from snapctl.model.resource import Resource
from snapctl.runtime.application import Application
from snapctl.runtime.controller import Controller
from snapctl.runtime.loop.error_reports import describe
from snapctl.runtime.manager import Manager
from snapctl.testing.clock import AdvanceableClock
from snapctl.testing.control_plane import ControlPlane
from snapctl.testing.mutation import MutationDetector
from snapctl.testing.relay import Relay
from snapctl.testing.rights import own_account
from snapctl.testing.settling import unsettled
from snapctl.webhooks.admission import Mutate, Validate
from snapctl.webhooks.reviews import NotIdempotentError

if TYPE_CHECKING:
    from snapctl.testing.webhooks import LocalWebhooks

T = TypeVar("T")

_EVENT = untyped("v1", "Event")
_TIMEOUT = 30.0
_FIRST_POLL, _LAST_POLL = 0.02, 0.25


class Cluster:
    """A fresh namespace on a control plane, and a client that uses it by default. The `cluster` fixture is one.

    async def test_a_greeting_gets_its_config_map(cluster):
        await cluster.install(controller)
        async with cluster.running(controller):
            await cluster.client.create(greeting)
            await cluster.wait_for(V1ConfigMap, greeting.metadata.name)
    """

    client: Client
    """An administrator's client."""
    kubeconfig: Path
    """That client's kubeconfig."""

    def __init__(self, control_plane: ControlPlane, namespace: str | None = None) -> None:
        self.control_plane = control_plane
        self.namespace = namespace or f"test-{secrets.token_hex(4)}"
        self.clock = AdvanceableClock()
        self._stack = AsyncExitStack()
        self._managers: list[Manager] = []
        self._webhooks: dict[str, LocalWebhooks] = {}
        self._fault: AssertionError | None = None

    async def __aenter__(self) -> Self:
        self.kubeconfig = self.control_plane.write_kubeconfig(namespace=self.namespace)
        async with AsyncExitStack() as stack:
            self.client = await stack.enter_async_context(connect(self.kubeconfig))
            with suppress(AlreadyExistsError):
                await self.client.create(
                    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}
                )
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    async def install(
        self, *things: Controller[Any] | Validate[Any] | Mutate[Any] | type[Resource] | Mapping[str, Any] | Path | str
    ) -> None:
        """Apply the CRDs of controllers or resource classes, or manifests: dicts, YAML files or YAML text.

        It returns once new kinds are served.
        """
        manifests = crds_of([thing for thing in things if isinstance(thing, Controller | Validate | Mutate | type)])
        for thing in things:
            if isinstance(thing, Path | str):
                text = thing.read_bytes() if isinstance(thing, Path) else thing
                manifests.extend(filter(None, yaml.safe_load_all(text)))
            elif isinstance(thing, Mapping):
                manifests.append(dict(thing))
            elif not isinstance(thing, Controller | Validate | Mutate | type):
                raise TypeError(
                    f"install takes controllers, resource classes and manifests, not a {type(thing).__name__}"
                )
        for each in manifests:
            if not isinstance(each, dict) or "kind" not in each:
                raise ValueError("install takes manifests that have a kind; to name a file, pass a Path, not a str")
        definitions = [each for each in manifests if each["kind"] == "CustomResourceDefinition"]
        new = [await self._install_crd(definition) for definition in definitions]
        if any(new):
            await asyncio.gather(*(self._wait_until_served(definition["spec"]) for definition in definitions))
            await asyncio.to_thread(self.control_plane.restart_controller_manager)
        for manifest in manifests:
            if manifest["kind"] != "CustomResourceDefinition":
                await self.client.apply(manifest, force=True)

    @asynccontextmanager
    async def running(
        self,
        *controllers: Controller[Any] | Validate[Any] | Mutate[Any] | type[Resource],
        client: Client | None = None,
        strict: bool = False,
        rbac: bool = False,
        **options: Any,
    ) -> AsyncIterator[Manager]:
        """Run controllers in this namespace, on `clock`, with quick retries. `options` go to the `Manager`.

        - With `strict`, the test fails as soon as a pass does, or a reconciler is in a hot loop.
        - With `rbac`, they have only the rights that `snapctl manifests` would give them.

        Webhooks are served on loopback, and are in force when the block begins. A mutator that is not idempotent fails
        the test. On exit it fails if a reconciler changed a cached object in place.
        """
        __tracebackhide__ = True
        if rbac and client is not None:
            raise TypeError("rbac=True makes a client of its own; leave client= out")
        defaults = {
            "namespaces": [self.namespace],
            "clock": self.clock,
            "retry_start": 0.05,
            "stop_timeout": 5,
        }
        options = {**defaults, **options}
        application = Application(parts := [*controllers, *options.pop("webhooks", ())])
        local = None
        if application.serves_webhooks and "webhook_server" not in options:
            local = self._local_webhooks(application.name)
            options["webhook_server"] = local.settings
        async with AsyncExitStack() as stack:
            if rbac:
                scope = options["namespaces"], options.get("election"), options.get("webhook_server")
                account = await stack.enter_async_context(own_account(parts, *scope, self.client))
                client = await self.connect(account=account)
            webhooks = [*application.own_webhooks, *application.resources]
            manager = Manager(client or self.client, application.controllers, webhooks=webhooks, **options)
            detector = MutationDetector(manager._pool.informers)
            manager._pool.on_new = detector.attach
            if strict:
                manager._on_fault = partial(self._note_fault, "controller")
            self._managers.append(manager)
            host = manager._webhooks
            for reviewer in host.reviewers.values() if host else ():
                reviewer.on_fault = partial(self._note_webhook_fault, strict)
            if host and local:
                await stack.enter_async_context(local.replica(host))
            await stack.enter_async_context(manager)
            if host and local:
                stack.callback(local.begin_to_stop, host)
                await local.wait_until_called(host)
            yield manager
        detector.check()
        self._raise_fault()

    async def settled(self, *, timeout: float = _TIMEOUT) -> None:
        """Wait until the running controllers have dealt with every change so far, and have sent their events.

        After it you can assert that something did not happen. A later `requeue_after` is not waited for.
        """
        __tracebackhide__ = True
        async for _ in self._polls(timeout):
            running = [manager for manager in self._managers if not manager._stopping.is_set()]
            if not (problem := await unsettled(running, self.client)):
                return self._raise_fault()
        raise AssertionError("\n".join([f"not settled after {timeout:g} s: {problem}", *self._errors()]))

    async def relay(self) -> Relay:
        """A relay in front of the API server, which lasts as long as the test."""
        return await self._stack.enter_async_context(Relay(self.control_plane))

    async def connect(self, *, via: Relay | None = None, account: str | None = None, **options: Any) -> Client:
        """Another client, which lasts as long as the test. `options` go to `snapctl.connect`."""
        kubeconfig = await self.write_kubeconfig(via=via, account=account)
        return await self._stack.enter_async_context(connect(kubeconfig, **options))

    async def write_kubeconfig(self, *, via: Relay | None = None, account: str | None = None) -> Path:
        """A kubeconfig that leads through a relay, or is for a service account (`name` or `namespace/name`)."""
        token = None
        if account is not None:
            key = Key.parse(account)
            path = f"/api/v1/namespaces/{key.namespace or self.namespace}/serviceaccounts/{key.name}/token"
            token = (await self.client.request("POST", path, body={"spec": {}}))["status"]["token"]
        return self.control_plane.write_kubeconfig(url=via.url if via else None, token=token, namespace=self.namespace)

    async def wait_for(
        self,
        kind: type[T] | Kind[T],
        name: str,
        condition: Callable[[T], object] = lambda _: True,
        *,
        namespace: str | None = None,
        timeout: float = _TIMEOUT,
    ) -> T:
        """Wait until an object exists and `condition` holds, and return it.

        A condition that reads a field which is not there yet counts as false.
        """
        __tracebackhide__ = True
        raised = ""
        async for _ in self._polls(timeout):
            try:
                obj = await self.client.find(kind, name, namespace)
                if obj is not None and condition(obj):
                    return obj
                raised = ""
            except (AttributeError, LookupError, TypeError, UnreadableError) as error:
                raised = f" (it raised {error!r})"
        problem = f"did not meet the condition{raised} within {timeout:g} s"
        raise AssertionError(await self._describe(Kind.of(kind), name, namespace, problem))

    async def wait_gone(
        self,
        kind: type[Any] | Kind[Any],
        name: str,
        *,
        namespace: str | None = None,
        timeout: float = _TIMEOUT,
    ) -> None:
        """Return once the object no longer exists."""
        __tracebackhide__ = True
        async for _ in self._polls(timeout):
            if await self.client.find(_as_dicts(Kind.of(kind)), name, namespace) is None:
                return
        raise AssertionError(await self._describe(Kind.of(kind), name, namespace, f"is not gone after {timeout:g} s"))

    @overload
    async def eventually(self, check: Callable[[], Awaitable[T]], *, timeout: float = ...) -> T: ...
    @overload
    async def eventually(self, check: Callable[[], T], *, timeout: float = ...) -> T: ...
    async def eventually(self, check: Callable[[], Any], *, timeout: float = _TIMEOUT) -> Any:
        """Call `check`, plain or async, until its result is true, and return that result."""
        __tracebackhide__ = True
        async for _ in self._polls(timeout):
            if result := await outcome if inspect.isawaitable(outcome := check()) else outcome:
                return result
        raise AssertionError("\n".join([f"the check still gave {result!r} after {timeout:g} s", *self._errors()]))

    async def events(self, obj: Any, reason: str | None = None) -> list[dict[str, Any]]:
        """The events about an object, oldest first, perhaps only those of one reason."""
        metadata = metadata_of(obj)
        found = await self.client.list(
            _EVENT, metadata.namespace or "default", fields=f"involvedObject.uid={metadata.uid}"
        )
        return [event for event in found if reason in (None, event.get("reason"))]

    async def _polls(self, timeout: float) -> AsyncIterator[None]:
        """Yield at once, and then at growing intervals until the timeout, or until a strict controller fails."""
        __tracebackhide__ = True
        deadline, pause = time.monotonic() + timeout, _FIRST_POLL
        yield
        while time.monotonic() < deadline:
            await asyncio.sleep(pause)
            self._raise_fault()
            pause = min(pause * 1.3, _LAST_POLL)
            yield

    def _local_webhooks(self, name: str) -> "LocalWebhooks":
        from snapctl.testing.webhooks import LocalWebhooks

        if name not in self._webhooks:
            self._webhooks[name] = LocalWebhooks(name, self.client)
            self._stack.callback(self._webhooks[name].close)
        return self._webhooks[name]

    def _note_webhook_fault(self, strict: bool, name: str, key: Key, error: BaseException) -> None:
        if strict or isinstance(error, NotIdempotentError):
            self._note_fault("webhook", name, key, error)

    def _note_fault(self, role: str, name: str, key: Key, error: BaseException) -> None:
        if self._fault is None:
            self._fault = AssertionError(f"{role} {name} failed on {key}: {describe(error)}")
            self._fault.__cause__ = error

    def _raise_fault(self) -> None:
        __tracebackhide__ = True
        fault, self._fault = self._fault, None
        if fault is not None:
            raise fault

    async def _install_crd(self, definition: dict[str, Any]) -> bool:
        kind = untyped(definition["apiVersion"], definition["kind"])
        known = await self.client.find(kind, definition["metadata"]["name"])
        definition = {name: value for name, value in definition.items() if name != "status"}
        if known and "url" in known["spec"].get("conversion", {}).get("webhook", {}).get("clientConfig", {}):
            # A controller has registered its URL, beside which a Service would be refused.
            if "conversion" in definition["spec"]:
                definition["spec"] = {**definition["spec"], "conversion": known["spec"]["conversion"]}
            else:
                await self.client.patch(known, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        applied = await self.client.apply(definition, force=True)
        return known is None or known["metadata"]["generation"] != applied["metadata"]["generation"]

    async def _wait_until_served(self, spec: dict[str, Any]) -> None:
        version = next(version["name"] for version in spec["versions"] if version["served"])
        path = f"/apis/{spec['group']}/{version}"

        async def served() -> bool:
            with suppress(MissingKindError):
                try:
                    await self.client.request("GET", f"{path}/{spec['names']['plural']}", params={"limit": "1"})
                except ApiError as error:
                    if "conversion webhook" not in str(error):  # which does not run yet
                        raise
                return any(kind.plural == spec["names"]["plural"] for kind in await self.client.discover(spec["group"]))
            return False

        await self.eventually(served)

    async def _describe(self, kind: Kind[Any], name: str, namespace: str | None, problem: str) -> str:
        key = Key((namespace or self.namespace) if kind.namespaced else "", name)
        lines = [f"{kind} {key} {problem}"]
        with suppress(ApiError):
            obj = await self.client.find(_as_dicts(kind), name, namespace)
            if obj is None:
                lines.append("It does not exist.")
            else:
                lines.append(yaml.safe_dump(_showable(manifest_of(obj))).rstrip())
                lines.append("Events:")
                lines += [
                    f"  {event['type']} {event['reason']} (x{event.get('count', 1)}): {event.get('message')}"
                    for event in await self.events(obj)
                ] or ["  none"]
        return "\n".join([*lines, *self._errors()])

    def _errors(self) -> Iterable[str]:
        for manager in self._managers:
            for name, managed in manager._supervisor.controllers.items():
                for key, error in list(managed.runner.retries.last_errors.items())[-5:]:
                    yield f"Last error of controller {name} on {key}: {error}"


def _as_dicts(kind: Kind[Any]) -> Kind[dict[str, Any]]:
    return Kind(kind.api_version, kind.name, kind.plural, kind.namespaced, dict)


def _showable(manifest: dict[str, Any]) -> dict[str, Any]:
    manifest["metadata"].pop("managedFields", None)
    if manifest["kind"] == "Secret":
        manifest["data"] = dict.fromkeys(manifest.get("data", ()), "(hidden)")
        manifest["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return manifest
