import asyncio

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from workqueue import ManualClock, ShutDownError, WorkQueue

keys = st.sampled_from("abcdef")
priorities = st.sampled_from([-100, 0, 5])


class QueueAgainstModel(RuleBasedStateMachine):
    """The model is one list, searched at each step. Times are whole seconds, so they compare exactly."""

    def __init__(self):
        super().__init__()
        self.loop = asyncio.new_event_loop()
        self.clock = ManualClock()
        self.queue = WorkQueue(clock=self.clock, ageing=2)
        self.now = self.contested_turns = 0
        self.line = {}  # key: when it joined, in the order of joining
        self.dirty, self.processing, self.delayed = {}, {}, {}
        self.open = True

    def teardown(self):
        self.loop.close()

    def model_add(self, key, priority):
        if self.open and (key not in self.dirty or priority > self.dirty[key]):
            self.dirty[key] = priority
            if key not in self.processing:
                self.line.pop(key, None)
                self.line[key] = self.now

    @rule(batch=st.lists(st.tuples(keys, priorities), min_size=1, max_size=6))
    def add(self, batch):
        for key, priority in batch:
            self.queue.add(key, priority=priority)
            self.model_add(key, priority)

    @rule(key=keys, delay=st.integers(-1, 3), priority=st.none() | priorities)
    def add_after(self, key, delay, priority):
        self.queue.add_after(key, delay, priority=priority)
        priority = self.processing.get(key, 0) if priority is None else priority
        if delay <= 0:
            self.model_add(key, priority)
        elif self.open:
            due, known = self.delayed.get(key, (float("inf"), priority))
            if self.now + delay < due:
                self.delayed.pop(key, None)
            self.delayed[key] = min(due, self.now + delay), max(known, priority)

    @rule(seconds=st.integers(1, 3))
    def advance(self, seconds):
        self.clock.advance(seconds)
        for _ in range(seconds):
            self.now += 1
            for key in [key for key, (due, _) in self.delayed.items() if due == self.now]:
                self.model_add(key, self.delayed.pop(key)[1])

    @precondition(lambda self: self.line)
    @rule(count=st.integers(1, 4), finish=st.booleans())
    def get(self, count, finish):
        for _ in range(min(count, len(self.line))):
            expected = max(self.line, key=self.dirty.get)
            if len({self.dirty[key] for key in self.line}) > 1:
                self.contested_turns += 1
                oldest = min(self.line, key=lambda key: (self.line[key], -self.dirty[key]))
                if self.contested_turns >= 4 and self.now - self.line[oldest] >= 2:
                    expected, self.contested_turns = oldest, 0
            assert self.loop.run_until_complete(self.queue.get()) == expected
            del self.line[expected]
            self.processing[expected] = self.dirty.pop(expected)
            if finish:
                self.done(expected)

    @rule(key=keys)
    def done(self, key):
        self.queue.done(key)
        if self.processing.pop(key, None) is not None and key in self.dirty:
            self.line[key] = self.now

    @precondition(lambda self: self.now > 12)
    @rule()
    def shut_down(self):
        self.queue.shut_down()
        self.open = False
        self.delayed.clear()
        if not self.line:
            with pytest.raises(ShutDownError):
                self.loop.run_until_complete(self.queue.get())

    @invariant()
    def lengths_agree(self):
        assert len(self.queue) == len(self.line)


TestQueueAgainstModel = QueueAgainstModel.TestCase
TestQueueAgainstModel.settings = settings(
    derandomize=True, max_examples=60, stateful_step_count=60, deadline=None, suppress_health_check=list(HealthCheck)
)
