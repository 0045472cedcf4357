"""Letting long tree walks take turns, since only one thread can run Python at a time.

Threads that all walk small files hand the GIL over at every system call. That makes them several times slower in all,
and slows the event loop and every short call beside them.
"""

import threading
import time

_STEPS_PER_TURN = 200
# A walk that takes longer is waiting for the disk, or is in a large file. It goes on, and the next one starts too.
_LONGEST_TURN_SECONDS = 0.05


class Turns:
    """Hands out one turn at a time. A turn runs out by itself, so a walk that is stuck holds nobody up."""

    def __init__(self) -> None:
        self._queue = threading.Lock()
        self._ended = threading.Event()
        self._deadline = 0.0

    def take(self) -> threading.Event:
        """Wait for a turn. Set the returned event to end it."""
        with self._queue:
            self._ended.wait(self._deadline - time.monotonic())
            self._ended, self._deadline = threading.Event(), time.monotonic() + _LONGEST_TURN_SECONDS
            return self._ended


_TURNS = Turns()  # one for the process, like the GIL


class Pace:
    """Counts the steps of one walk. Its first steps need no turn, so a short walk never waits."""

    def __init__(self) -> None:
        self._steps = 0
        self._turn: threading.Event | None = None

    def step(self) -> None:
        self._steps += 1
        if self._steps % _STEPS_PER_TURN == 0:
            self.end_turn()
            self._turn = _TURNS.take()

    def end_turn(self) -> None:
        if self._turn is not None:
            self._turn.set()
