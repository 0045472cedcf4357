import asyncio

MS = 0.001


async def settle():
    """Let every task run until it waits."""
    for _ in range(20):
        await asyncio.sleep(0)


async def serve(queue, count=None):
    """Get and finish `count` keys, by default all that are queued."""
    keys = []
    for _ in range(len(queue) if count is None else count):
        keys.append(await queue.get())
        queue.done(keys[-1])
    return keys
