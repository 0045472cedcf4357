"""One informer for each kind and scope, started and stopped together."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from informers.errors import SyncError
from informers.informer import Informer
from informers.selectors import Labels, Selector
from informers.source import KindOf, SourceProvider

T = TypeVar("T")


class SharedInformerFactory:
    """Makes one informer for each kind and selector, shared by all who ask, and starts and stops them together.

        factory = SharedInformerFactory(client, namespace="default")
        pods = factory.informer(V1Pod)
        async with factory:  # starts the informers, waits for their caches, and stops them on exit
            print(len(pods.lister))

    The wait raises `SyncError` once an informer has done nothing but fail for `sync_timeout` seconds.
    """

    def __init__(
        self,
        client: SourceProvider,
        *,
        namespace: str | None = None,
        resync: float = 0,
        sync_timeout: float = 30,
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._resync = resync
        self._sync_timeout = sync_timeout
        self._informers: dict[tuple[object, object], Informer[Any]] = {}
        self._tasks: dict[Informer[Any], asyncio.Task[None]] = {}
        self._running = self._stopped = False

    @property
    def informers(self) -> list[Informer[Any]]:
        """Every informer handed out so far."""
        return list(self._informers.values())

    def informer(
        self,
        kind: type[T] | KindOf[T],
        *,
        namespace: str | None = None,
        labels: Labels = None,
        fields: str = "",
        transform: Callable[[T], T] | None = None,
    ) -> Informer[T]:
        """The informer for these arguments. If the factory is running, a new one starts at once."""
        source = self._client.source(
            kind, namespace=namespace or self._namespace, labels=str(Selector(labels)), fields=fields
        )
        if (source, transform) not in self._informers:
            self._informers[source, transform] = Informer(source, resync=self._resync, transform=transform)
            if self._running:
                self.start()
        return self._informers[source, transform]

    def start(self) -> None:
        """Start the informers without waiting for them."""
        if self._stopped:
            raise RuntimeError("the factory has been shut down, and its informers with it; make a new one")
        self._running = True
        for informer in self.informers:
            if informer not in self._tasks:
                self._tasks[informer] = asyncio.create_task(informer.run(), name=f"watch {informer.source}")

    async def wait_for_cache_sync(self) -> None:
        """Wait until every informer has its list and its watch."""
        if not self._running:
            raise RuntimeError("the factory is not running; call start() first, or use async with")
        deadline = time.monotonic() + self._sync_timeout
        for informer in self.informers:
            await self._wait_for_watch(informer, deadline)

    async def shut_down(self) -> None:
        """Stop the informers. Their stores can still be read."""
        self._running, self._stopped = False, True
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def __aenter__(self) -> Self:
        self.start()
        try:
            await self.wait_for_cache_sync()
        except BaseException:
            await self.shut_down()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.shut_down()

    async def _wait_for_watch(self, informer: Informer[Any], deadline: float) -> None:
        # A list that is merely long is waited for: each of its requests has a deadline of its own.
        while informer.watch_age is None:
            if self._stopped:
                raise SyncError(f"the factory was shut down before {informer.source} had synced")
            if informer.error is not None and time.monotonic() >= deadline:
                raise SyncError(str(informer.error)) from informer.error
            with suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    await informer.wait_until(lambda: informer.watch_age is not None)
