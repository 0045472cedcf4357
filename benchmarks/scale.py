"""100,000 objects. One claim is recorded from the real server, and replayed under many names over loopback."""

import asyncio
import json
import sys
import time

import uvloop
from aiohttp import web

from benchmarks.claims import NAMESPACE
from benchmarks.replay import RecordedClaim, page, recorded_claim, replaying
from benchmarks.report import Figures, medians, table, target
from benchmarks.usage import memory_mib, reset_peak
from informers import SharedInformerFactory
from snapctl import connect
from snapctl_controllers.api.storage import Claim

_SMALL, _LARGE = 10_000, 100_000


class _Replay:
    """Lists, then streams a change for a tenth of the objects, then expires the watch, then lists again."""

    def __init__(self, recorded: RecordedClaim, count: int) -> None:
        self._object = recorded.copy
        self._count = count
        self._watches = 0

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if "watch" not in request.query:
            start = int(request.query.get("continue", 0))
            end = min(start + int(request.query["limit"]), self._count)
            # In the relist, the changed tenth has changed again.
            versions = (3 if self._watches and number % 10 == 0 else 1 for number in range(start, end))
            items = map(self._object, range(start, end), versions)
            return page(items, 3 if self._watches else 1, end if end < self._count else None)
        self._watches += 1
        stream = web.StreamResponse()
        await stream.prepare(request)
        await asyncio.sleep(1.5 if self._watches == 1 else 20)
        for number in range(0, self._count, 10):
            await stream.write(b'{"type":"MODIFIED","object":%s}\n' % self._object(number, 2))
        await stream.write(b'{"type":"ERROR","object":{"kind":"Status","code":410}}\n')
        return stream


async def _follow(kubeconfig: str, count: int) -> None:
    """Runs in a process of its own."""
    longest_stall, updates, progress = 0.0, 0, asyncio.Event()
    marks: list[float] = []

    async def tick() -> None:
        nonlocal longest_stall
        while True:
            before = time.thread_time()
            await asyncio.sleep(0.005)
            longest_stall = max(longest_stall, time.thread_time() - before)

    def on_update(old: Claim, new: Claim) -> None:
        nonlocal updates
        updates += 1
        if updates in (1, count // 10):
            marks.append(time.process_time())
        if updates == count // 5:
            progress.set()

    ticking = asyncio.create_task(tick())
    async with connect(kubeconfig) as client:
        factory = SharedInformerFactory(client, namespace=NAMESPACE)
        claims = factory.informer(Claim)
        claims.add_index("class", lambda each: each.class_name)
        subscription = claims.add_event_handler(on_add=lambda _: None, on_update=on_update)
        baseline, started = memory_mib(), time.process_time()
        async with factory:
            while not subscription.has_synced:
                await asyncio.sleep(0.005)
            cpu, steady = time.process_time() - started, memory_mib() - baseline
            reset_peak()
            await progress.wait()
            assert len(claims.lister) == count
    ticking.cancel()
    figures = {
        "sync, µs an object": cpu / count * 1e6,
        "event, µs": (marks[1] - marks[0]) / (count // 10) * 1e6,
        "KiB an object": steady * 1024 / count,
        "relist peak / steady": (memory_mib(peak=True) - baseline) / steady,
        "longest stall, ms": longest_stall * 1000,
    }
    print(json.dumps(figures))


async def _measure(recorded: RecordedClaim, count: int) -> Figures:
    async with replaying(_Replay(recorded, count).answer) as kubeconfig:
        command = (sys.executable, "-m", "benchmarks.scale", str(kubeconfig), str(count))
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        output, _ = await process.communicate()
    figures: Figures = json.loads(output.splitlines()[-1])
    return figures


async def run(rounds: int) -> None:
    recorded = await recorded_claim()
    small, large = [medians([await _measure(recorded, count) for _ in range(rounds)]) for count in (_SMALL, _LARGE)]
    table("Replayed claims, with one index", {str(_SMALL): small, str(_LARGE): large})
    for figure in ("sync, µs an object", "event, µs", "KiB an object"):
        target(f"{figure}, {_LARGE} against {_SMALL}", large[figure] / small[figure], at_most=1.3)
    target("relist peak / steady", large["relist peak / steady"], at_most=1.5)
    target("longest stall, ms", large["longest stall, ms"], at_most=100)


if __name__ == "__main__":
    uvloop.run(_follow(sys.argv[1], int(sys.argv[2])))
