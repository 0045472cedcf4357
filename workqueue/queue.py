"""The work queue.

A key is *dirty* from `add` until `get`, and *processing* from `get` until `done`. It stands in a line
exactly when it is dirty and not processing, so it is never queued twice nor worked on twice at once.
"""

import asyncio
import inspect
import time
from bisect import bisect_left
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from traceback import format_exc
from typing import Generic, TypeVar

import structlog

from workqueue.clock import Clock, ManualClock, Timer
from workqueue.limiters import RateLimiter, default_controller_rate_limiter
from workqueue.metrics import BUCKETS, Durations, Reading

K = TypeVar("K", bound=Hashable)

LOW_PRIORITY = -100
"""The priority for keys that have not changed: those of the initial list and of resyncs."""

# Aged keys get a share of the turns, not all of them: an old backlog must not hold up fresh changes.
_AGED_TURN = 4
_YIELD_EVERY = 0.005
_NOT_ASYNC = "{!r} must be an async def; put blocking code in asyncio.to_thread"

_log = structlog.get_logger()


class ShutDownError(Exception):
    """`get` was called on a queue that is shut down and empty."""


class WorkQueue(Generic[K]):
    """A queue of keys with dedupe, delays, rate limits and priorities. Use it from one event loop.

        queue = WorkQueue[str]("pods")
        queue.add("default/web-0")
        await queue.run(sync, workers=4)  # or call get, done, forget and add_rate_limited by hand

    The highest priority goes first, and the oldest key within it. So that nothing starves, every fourth
    turn goes to the oldest key of all, once that has waited `ageing` seconds.
    """

    def __init__(
        self,
        name: str = "",
        *,
        rate_limiter: RateLimiter | None = None,
        ageing: float = 1.0,
        clock: Clock | None = None,
    ) -> None:
        self.name = name
        self._clock = clock or Clock()
        self._now = time.monotonic if type(self._clock) is Clock else self._clock.monotonic
        self._limiter = rate_limiter or default_controller_rate_limiter(clock=clock)
        self._ageing = ageing
        # By priority, highest first. A line maps its keys to when they joined it.
        self._lines: dict[int, OrderedDict[K, float]] = {0: OrderedDict()}
        self._usual_line = self._lines[0]
        self._dirty: dict[K, tuple[int, float]] = {}  # priority, and when it was added
        self._processing: dict[K, tuple[int, float]] = {}  # priority, and when it was handed out
        self._delayed: dict[K, tuple[float, int, Timer]] = {}  # when it is due, and its priority
        self._getters: deque[asyncio.Future[None]] = deque()
        self._drained = asyncio.Event()
        self._shutting_down = False
        self._queued = 0
        self._turns = 0
        self._yielded_at = self._now()
        # Virtual time stands still while a worker hogs the loop.
        self._yield_every = -1.0 if isinstance(clock, ManualClock) else _YIELD_EVERY
        self._adds = 0
        self._retries = 0
        self._waited = Durations()
        self._worked = Durations()

    def __len__(self) -> int:
        """The number of keys that `get` could hand out now."""
        return self._queued

    @property
    def shutting_down(self) -> bool:
        """Whether the queue has been shut down."""
        return self._shutting_down

    def add(self, key: K, *, priority: int = 0) -> None:
        """Ask for `key` to be worked on. A key that already waits keeps its place, or gains priority."""
        if self._shutting_down:
            return
        known = self._dirty.get(key)
        if known is None:
            now = self._now()
            self._dirty[key] = (priority, now)
            self._adds += 1
            if key in self._processing:
                return
            if priority or self._getters:
                self._join(key, priority, now)
            else:  # the hot path, without the call
                self._usual_line[key] = now
                self._queued += 1
        elif priority > known[0]:
            self._dirty[key] = (priority, known[1])
            if key not in self._processing:
                del self._lines[known[0]][key]
                self._queued -= 1
                self._join(key, priority, self._now())

    def add_after(self, key: K, delay: float, *, priority: int | None = None) -> None:
        """Add `key` in `delay` seconds. A key has one timer: the earliest time and highest priority win.

        A key being processed keeps its priority unless one is given.
        """
        if self._shutting_down:
            return
        self._retries += 1
        if priority is None:
            priority = self._processing.get(key, (0,))[0]
        if not delay > 0:
            self.add(key, priority=priority)
            return
        due = self._now() + delay
        if key in self._delayed:
            earlier_due, earlier_priority, timer = self._delayed[key]
            priority = max(priority, earlier_priority)
            if earlier_due <= due:
                self._delayed[key] = (earlier_due, priority, timer)
                return
            timer.cancel()
        self._delayed[key] = (due, priority, self._clock.call_later(delay, partial(self._add_due, key)))

    def add_rate_limited(self, key: K, *, priority: int | None = None) -> None:
        """Add `key` once the rate limiter allows it."""
        self.add_after(key, self._limiter.when(key), priority=priority)

    def forget(self, key: K) -> None:
        """Reset the rate limiter for `key`. It does not take the key off the queue."""
        self._limiter.forget(key)

    def num_requeues(self, key: K) -> int:
        """How often `key` was added rate-limited since it was last forgotten."""
        return self._limiter.num_requeues(key)

    async def get(self) -> K:
        """Wait for the next key, which must be passed to `done`. Raises `ShutDownError` at the end."""
        now = self._now()
        if not self._queued or now - self._yielded_at > self._yield_every:
            await self._wait_for_key()
            now = self._yielded_at = self._now()
        line = self._usual_line
        key = (line if len(line) == self._queued else self._next_line(now)).popitem(False)[0]
        self._queued -= 1
        priority, added_at = self._dirty.pop(key)
        self._processing[key] = (priority, now)
        waited, seconds = self._waited, now - added_at
        waited.counts[bisect_left(BUCKETS, seconds)] += 1
        waited.total += seconds
        return key

    def done(self, key: K) -> None:
        """Finish `key`. If it was added meanwhile, it goes to the back of its line."""
        started = self._processing.pop(key, None)
        if started is None:
            return
        now = self._now()
        worked, seconds = self._worked, now - started[1]
        worked.counts[bisect_left(BUCKETS, seconds)] += 1
        worked.total += seconds
        if key in self._dirty:
            self._join(key, self._dirty[key][0], now)
        if self._shutting_down and not self._processing:
            self._drained.set()

    def shut_down(self) -> None:
        """Ignore later adds and drop delayed ones. `get` still hands out what is queued."""
        self._close()
        self._drained.set()

    async def shut_down_with_drain(self) -> None:
        """Shut down, then wait until no key is being processed, or until `shut_down` is called."""
        self._close()
        if self._processing:
            self._drained.clear()
            await self._drained.wait()

    async def run(self, sync: Callable[[K], Awaitable[object]], *, workers: int = 1) -> None:
        """Await `sync` on each key until the queue shuts down. A key that raises is retried with backoff.

        If `run` is cancelled, the keys that it was working on are queued again.
        """
        if _is_plain_def(sync):
            raise TypeError(_NOT_ASYNC.format(sync))
        if workers < 1:
            raise ValueError(f"queue {self.name!r} needs at least 1 worker, not {workers}")
        async with asyncio.TaskGroup() as tasks:
            for _ in range(workers):
                tasks.create_task(self._work(sync))

    async def _work(self, sync: Callable[[K], Awaitable[object]]) -> None:
        async def attempt(key: K) -> None:
            work = sync(key)
            if not inspect.isawaitable(work):
                raise TypeError(_NOT_ASYNC.format(sync))
            await work

        worker = asyncio.current_task()
        assert worker is not None
        while True:
            try:
                key = await self.get()
            except ShutDownError:
                return
            try:
                # In a task of its own, a stray cancellation fails the key and spares the worker.
                await asyncio.create_task(attempt(key))
            except (Exception, asyncio.CancelledError):
                if worker.cancelling():
                    self.add(key, priority=self._processing.get(key, (0,))[0])
                else:
                    # As text: structlog's default renderer would print local variables, secrets included.
                    _log.error("sync failed", queue=self.name, key=str(key), exception=format_exc())
                    self.add_rate_limited(key)
            else:
                self.forget(key)
            finally:
                self.done(key)
            if worker.cancelling():
                raise asyncio.CancelledError

    def _join(self, key: K, priority: int, now: float) -> None:
        line = self._lines.get(priority)
        if line is None:
            line = OrderedDict()
            self._lines = dict(sorted([*self._lines.items(), (priority, line)], reverse=True))
        line[key] = now
        self._queued += 1
        if self._getters:
            self._wake_one()

    def _next_line(self, now: float) -> OrderedDict[K, float]:
        for line in self._lines.values():
            if line:
                break
        if len(line) < self._queued:
            self._turns += 1
            if self._turns >= _AGED_TURN:
                oldest = min(filter(None, self._lines.values()), key=_head_joined_at)
                if now - _head_joined_at(oldest) >= self._ageing:
                    self._turns = 0
                    return oldest
        return line

    def _add_due(self, key: K) -> None:
        self.add(key, priority=self._delayed.pop(key)[1])

    async def _wait_for_key(self) -> None:
        if self._queued:
            await asyncio.sleep(0)  # a queue that is never empty must not starve the event loop
        while not self._queued:
            if self._shutting_down:
                raise ShutDownError(f"queue {self.name!r} is shut down")
            getter = asyncio.get_running_loop().create_future()
            self._getters.append(getter)
            try:
                await getter
            except asyncio.CancelledError:
                if getter in self._getters:
                    self._getters.remove(getter)
                elif self._queued:
                    self._wake_one()  # pass on the wake-up that this getter will not use
                raise

    def _wake_one(self) -> None:
        while self._getters:
            getter = self._getters.popleft()
            if not getter.done():
                getter.set_result(None)
                return

    def _close(self) -> None:
        self._shutting_down = True
        for _, _, timer in self._delayed.values():
            timer.cancel()
        self._delayed.clear()
        while self._getters:
            self._wake_one()

    def _read_metrics(self) -> Reading:
        # A scrape may come from another thread, hence the copies.
        now = self._now()
        processing = self._processing.copy()
        depths = {priority: len(line) for priority, line in self._lines.items()}
        for key in processing:
            if dirty := self._dirty.get(key):
                depths[dirty[0]] = depths.get(dirty[0], 0) + 1
        running = [] if self._shutting_down else [now - started for _, started in processing.values()]
        return Reading(self.name, self._adds, self._retries, depths, running, self._waited, self._worked)


def _is_plain_def(function: Callable[..., object]) -> bool:
    """Whether a function is certainly not async. A lambda or a callable object may return something to await."""
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function, stop=inspect.iscoroutinefunction)
    is_def = (inspect.isfunction(function) or inspect.ismethod(function)) and function.__name__ != "<lambda>"
    return (is_def or inspect.isbuiltin(function)) and not inspect.iscoroutinefunction(function)


def _head_joined_at(line: OrderedDict[K, float]) -> float:
    return next(iter(line.values()))
