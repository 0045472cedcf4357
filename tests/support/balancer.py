"""A TCP load balancer on loopback, which stands in for a Service in front of some replicas."""

import asyncio
from contextlib import asynccontextmanager, suppress
from itertools import count

HOST = "127.0.0.1"


async def _pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def balancing(ports):
    """Yields its own port. Each connection goes to the next of `ports` that listens."""
    turns, connections = count(), set()

    async def serve(reader, writer):
        connections.add(asyncio.current_task())
        first = next(turns)
        for step in range(len(ports)):
            with suppress(OSError):
                answers, requests = await asyncio.open_connection(HOST, ports[(first + step) % len(ports)])
                await asyncio.gather(_pipe(reader, requests), _pipe(answers, writer))
                return
        writer.close()

    server = await asyncio.start_server(serve, HOST, 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        if connections:
            await asyncio.wait(connections, timeout=5)
