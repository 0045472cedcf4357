"""`DriverHost`, which opens and closes a driver and knows the node that it runs on."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any, cast

from snapctl import Client, Runtime
from snapctl_controllers.api.keys import HOSTNAME
from snapctl_controllers.api.storage import Node
from snapctl_controllers.drivers.protocol import Driver


class DriverHost:
    """One driver instance and its node, shared by that driver's three controllers."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        # Affinities name a node by this label, which need not equal its name.
        self.hostname = driver.node
        self._users = 0

    def is_named(self, name: str) -> bool:
        """Whether `name` is this node's name, or the value of its hostname label."""
        return name in (self.driver.node, self.hostname)

    async def is_only_node(self, client: Client) -> bool:
        """Whether the cluster has no other node than this one, read live."""
        async with aclosing(cast(Any, client.iterate(Node))) as nodes:
            async for node in nodes:
                if node.metadata.name != self.driver.node:
                    return False
        return True

    @asynccontextmanager
    async def lifespan(self, runtime: Runtime) -> AsyncIterator[None]:
        """Keep the driver open while any of its controllers runs."""
        if not self._users:
            if self.driver.node_local and (node := await runtime.client.find(Node, self.driver.node)):
                self.hostname = node.metadata.labels.get(HOSTNAME, self.hostname)
            await self.driver.open()
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                await self.driver.close()
