"""Showing how far a wait has come: a spinner and bars on a terminal, and plain lines anywhere else."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, DownloadColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from snapctl_controllers.commands.common.display import plain

_MOST_BARS = 10


@dataclass(frozen=True)
class Activity:
    """What a controller is doing, and the bytes that are done and in all for each claim. A total of 0 is unknown."""

    text: str
    bars: Mapping[str, tuple[int, int]] = field(default_factory=dict)


class ProgressDisplay:
    """The standard error of a command that waits."""

    def __init__(self, title: str) -> None:
        self._console = console = Console(stderr=True)
        description = TextColumn("{task.description}", markup=False)
        self._spinner = Progress(SpinnerColumn("line"), description, TimeElapsedColumn(), console=console)
        self._spinner.add_task(title)
        self._bars = Progress(description, BarColumn(), DownloadColumn(binary_units=True), console=console)
        self._tasks: dict[str, TaskID] = {}
        self._live = Live(self._spinner, console=console, transient=True, redirect_stdout=False, refresh_per_second=10)
        self._said: set[object] = set()

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._live if self._console.is_interactive else nullcontext():
            yield

    def problem(self, text: str) -> None:
        """Print a problem, unless it was printed before."""
        if text and self._is_new(text):
            self._console.print(plain("Still waiting:", "yellow"), plain(text), soft_wrap=True)

    def update(self, activity: Activity) -> None:
        if self._console.is_interactive:
            self._draw(activity)
            return
        # A log gets a line for each new step and each tenth of a volume, not for each new count of bytes.
        if self._is_new(("step", re.sub(r"[0-9.]+ [MGT]iB", "", activity.text))):
            self._console.print(plain(activity.text), soft_wrap=True)
        for name, (done, total) in activity.bars.items():
            if total and self._is_new((name, done * 10 // total)):
                self._console.print(plain(f"{name}: {done * 100 // total}%"), soft_wrap=True)

    def _draw(self, activity: Activity) -> None:
        bars = dict(list(activity.bars.items())[:_MOST_BARS])
        for name in self._tasks.keys() - bars.keys():
            self._bars.remove_task(self._tasks.pop(name))
        for name, (done, total) in bars.items():
            if name not in self._tasks:
                self._tasks[name] = self._bars.add_task(plain(name).plain, total=None)
            self._bars.update(self._tasks[name], completed=done, total=total or None)
        self._live.update(Group(self._spinner, plain(activity.text), self._bars))

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._said
        self._said.add(key)
        return is_new
