"""A key through the queue, metrics on, beside an item through a bare asyncio.Queue."""

import asyncio
import time

from prometheus_client import CollectorRegistry

from benchmarks.report import medians, table, target
from workqueue import QueueCollector, WorkQueue

_KEYS = [f"namespace/name-{number}" for number in range(1000)]
_REPEATS = 200


async def _ours() -> None:
    queue, registry = WorkQueue[str]("bench"), CollectorRegistry()
    registry.register(QueueCollector([queue]))
    for _ in range(_REPEATS):
        for key in _KEYS:
            queue.add(key)
        for _ in _KEYS:
            queue.done(await queue.get())
    labels = {"name": "bench", "controller": "bench"}
    assert registry.get_sample_value("workqueue_work_duration_seconds_count", labels) == _REPEATS * len(_KEYS)


async def _bare() -> None:
    queue = asyncio.Queue[str]()
    for _ in range(_REPEATS):
        for key in _KEYS:
            queue.put_nowait(key)
        for _ in _KEYS:
            await queue.get()
            queue.task_done()


async def run(rounds: int) -> None:
    contenders = {"WorkQueue": _ours, "asyncio.Queue": _bare}
    results: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
    for _ in range(rounds * 3):
        for name, work in contenders.items():
            started = time.process_time()
            await work()
            results[name].append({"µs": (time.process_time() - started) / (_REPEATS * len(_KEYS)) * 1e6})
    rows = {name: medians(each) for name, each in results.items()}
    table("Add, get and done", rows)
    target("cost against asyncio.Queue", rows["WorkQueue"]["µs"] / rows["asyncio.Queue"]["µs"], at_most=3)
