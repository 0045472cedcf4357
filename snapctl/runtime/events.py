"""Kubernetes events: counted, combined and limited as client-go does, and sent in the background."""

import asyncio
import copy
import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import structlog
from cachetools import LRUCache
from prometheus_client import Counter

from snapctl.client.client import Client
from snapctl.client.writes import MERGE_PATCH
from snapctl.errors import AlreadyExistsError, ApiError, NotFoundError, SnapctlError, UnreachableError, without_inputs
from snapctl.model.codec import to_json

# They are sent one by one, so as not to compete with the passes for the server. A burst of work has to fit.
QUEUE_SIZE = 30_000
HURRIED_BATCH = 32  # how many are sent at once while a stop or a shard waits for them
DRAIN_ROUND = 1.0  # a stop gives up on the events when none goes out for this many seconds
MEMORY = 4096
MAX_MESSAGE = 1024
SIMILAR_LIMIT, SIMILAR_PERIOD = 10, 600.0
BURST, REFILL_PERIOD = 25, 300.0
ATTEMPTS, RETRY_PERIOD = 12, 10.0

_log = structlog.get_logger()


class Subject(NamedTuple):
    """The object that an event is about."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


class Occurrence(NamedTuple):
    """One call of `ctx.event` or `ctx.warn`. Equal ones are counted in one Event object."""

    source: str
    subject: Subject
    type: str
    reason: str
    message: str


@dataclass
class Series:
    """One Event object, and how often it has occurred."""

    name: str
    count: int = 0
    first_at: str = ""
    exists: bool = False


@dataclass
class _Similar:
    """The recent messages of events that differ in nothing else. Too many are combined into one Event."""

    last_at: float
    messages: set[str] = field(default_factory=set)


class Correlator:
    """Decides which Event object an occurrence belongs to, and whether it is sent at all."""

    def __init__(self) -> None:
        self._similar = LRUCache[object, _Similar](MEMORY)
        self._series = LRUCache[object, Series](MEMORY)
        self._allowance = LRUCache[object, tuple[float, float]](MEMORY)

    def correlate(self, occurrence: Occurrence, now: float, *, renewal: bool = False) -> tuple[Series, str] | None:
        """The Event and the message for an occurrence, or None if its object has had too many events.

        The `renewal` of a lasting warning is not limited: it comes rarely, and the warning would expire without it.
        """
        topic, message = occurrence[:4], occurrence.message
        similar = self._similar.get(topic)
        if similar is None or now - similar.last_at > SIMILAR_PERIOD:
            similar = self._similar[topic] = _Similar(now)
        similar.last_at = now
        identity: object = occurrence
        if message in similar.messages or len(similar.messages) < SIMILAR_LIMIT - 1:
            similar.messages.add(message)
        else:
            identity, message = topic, f"(combined from similar events): {message}"

        series = self._series.get(identity)
        if series is None:
            series = self._series[identity] = Series(_event_name(occurrence.subject.name))
        series.count += 1
        if renewal:
            return series, message

        tokens, filled_at = self._allowance.get(occurrence[:3], (BURST, now))
        tokens = min(BURST, tokens + (now - filled_at) / REFILL_PERIOD)
        self._allowance[occurrence[:3]] = (tokens - (tokens >= 1), now)
        return (series, message) if tokens >= 1 else None


def _event_name(subject: str) -> str:
    name = f"{subject}.{time.time_ns():x}"
    valid = len(name) <= 253 and set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789-.")
    return name if valid else str(uuid.uuid4())


class _Queued(NamedTuple):
    """An event that waits to be sent, and the client whose fence it must pass."""

    occurrence: Occurrence
    at: datetime
    renewal: bool
    client: Client


class Recorder:
    """Queues events, and sends them in the background so that no pass waits for one."""

    def __init__(self, client: Client, dropped: Counter) -> None:
        self._client = client
        self._dropped = dropped
        self._queue = asyncio.Queue[_Queued | asyncio.Event](QUEUE_SIZE)
        self._correlator = Correlator()
        self._last_problem = ""
        self._under_way = 0  # events that have left the queue
        self._waiting = 0  # callers that wait for the queue

    def fenced(self, fence: Callable[[], None]) -> "Recorder":
        """A recorder on the same queue, whose events are sent only if `fence` does not raise."""
        fenced = copy.copy(self)
        fenced._client = self._client._also_fenced(fence, None)
        return fenced

    def record(self, occurrence: Occurrence, *, renewal: bool = False) -> bool:
        """Queue an event. It never blocks: if the queue is full, the event is dropped and the result is False."""
        occurrence = occurrence._replace(message=without_inputs(occurrence.message)[:MAX_MESSAGE])
        try:
            self._queue.put_nowait(_Queued(occurrence, datetime.now(UTC).replace(microsecond=0), renewal, self._client))
        except asyncio.QueueFull:
            self._dropped.inc()
            return False
        return True

    async def run(self) -> None:
        try:
            while True:
                batch = [await self._queue.get()]
                while self._waiting and len(batch) < HURRIED_BATCH and not self._queue.empty():
                    batch.append(self._queue.get_nowait())
                await self._send_all([each for each in batch if isinstance(each, _Queued)])
                for each in batch:
                    if isinstance(each, asyncio.Event):
                        each.set()
                    self._queue.task_done()
        finally:
            rest = (self._queue.get_nowait() for _ in range(self._queue.qsize()))
            if lost := self._under_way + sum(isinstance(each, _Queued) for each in rest):
                self._dropped.inc(lost)
                _log.warning(f"{lost} events were dropped: the API server did not take them before the stop")

    async def flush(self, timeout: float) -> None:
        with self._hurrying(), suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._queue.join()

    async def drain(self, rounds: int) -> None:
        """Flush up to `rounds` times for `DRAIN_ROUND` seconds, but stop after a round that sent nothing."""
        for _ in range(rounds):
            before = self._queue.qsize() + self._under_way
            await self.flush(DRAIN_ROUND)
            if not 0 < self._queue.qsize() + self._under_way < before:
                return

    async def wait_for_queued(self, timeout: float) -> None:
        """Wait until the events that are queued by now have been sent, however many follow them."""
        with self._hurrying(), suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._queue.put(reached := asyncio.Event())
                await reached.wait()

    @contextmanager
    def _hurrying(self) -> Iterator[None]:
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def _send_all(self, items: list[_Queued]) -> None:
        """Send the events of each object in order, and those of different objects side by side."""
        self._under_way = len(items)
        if len(items) == 1:
            await self._send_in_order(items)
            return
        by_subject: dict[Subject, list[_Queued]] = {}
        for item in items:
            by_subject.setdefault(item.occurrence.subject, []).append(item)
        async with asyncio.TaskGroup() as tasks:
            for each in by_subject.values():
                tasks.create_task(self._send_in_order(each))

    async def _send_in_order(self, items: list[_Queued]) -> None:
        for item in items:
            try:
                if correlated := self._correlator.correlate(item.occurrence, time.monotonic(), renewal=item.renewal):
                    await _deliver(item, *correlated)
            except (SnapctlError, ValueError) as error:
                self._dropped.inc()
                ending = isinstance(error, ApiError) and "NamespaceTerminating" in error.causes
                if not (ending or isinstance(error, NotFoundError) or str(error) == self._last_problem):
                    self._last_problem = str(error)
                    _log.warning(f"an event was dropped: {error}")
            self._under_way -= 1


async def _deliver(item: _Queued, series: Series, message: str) -> None:
    for attempt in range(1, ATTEMPTS):
        try:
            return await _send(item, series, message)
        except UnreachableError:
            await asyncio.sleep(RETRY_PERIOD * (random.random() if attempt == 1 else 1))
    return await _send(item, series, message)


async def _send(item: _Queued, series: Series, message: str) -> None:
    occurrence, subject, at = item.occurrence, item.occurrence.subject, to_json(item.at)
    path = f"/api/v1/namespaces/{subject.namespace or 'default'}/events"
    series.first_at = series.first_at or at
    latest = {"count": series.count, "lastTimestamp": at, "message": message}
    if series.exists:
        with suppress(NotFoundError):
            await item.client.request("PATCH", f"{path}/{series.name}", body=latest, content_type=MERGE_PATCH)
            return
    event: dict[str, Any] = {
        "metadata": {"name": series.name},
        "involvedObject": dict(zip(("apiVersion", "kind", "namespace", "name", "uid"), subject, strict=True)),
        "source": {"component": occurrence.source},
        "reportingComponent": occurrence.source,
        "type": occurrence.type,
        "reason": occurrence.reason,
        "firstTimestamp": series.first_at,
    }
    with suppress(AlreadyExistsError):  # an earlier attempt arrived, though its answer did not
        await item.client.request("POST", path, body=event | latest)
    series.exists = True
