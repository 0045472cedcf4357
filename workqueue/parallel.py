"""A parallel for-loop with a bound on its workers."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def parallelize(
    work: Callable[[T], Awaitable[object]], pieces: Iterable[T], *, workers: int, chunk_size: int = 1
) -> None:
    """Await `work` once for each piece. The first failure cancels the rest, and is raised."""
    if workers < 1 or chunk_size < 1:
        raise ValueError(f"workers and chunk_size must be at least 1, not {workers} and {chunk_size}")
    remaining = iter(pieces)

    async def worker() -> None:
        while chunk := list(itertools.islice(remaining, chunk_size)):
            for piece in chunk:
                await work(piece)

    tasks = [asyncio.create_task(worker()) for _ in range(workers)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
