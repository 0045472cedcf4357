"""Telling users how a schedule stands: its conditions, and the events that go with them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from snapctl import Condition, Context
from snapctl_controllers.api.schedules import (
    CLAIMS_DROPPED,
    SETTINGS_IGNORED,
    WAITING_REASONS,
    Schedule,
    ScheduleStatus,
)
from snapctl_controllers.schedule import conditions
from snapctl_controllers.schedule.conditions import LAST_RUN_FAILED, State
from snapctl_controllers.schedule.last_runs import Dropped
from snapctl_controllers.schedule.run_handler import RunHandler
from snapctl_controllers.schedule.runs import Outcome, Run, is_future, oldest_first
from snapctl_controllers.schedule.settings import Settings

_WRONG_CLOCK = (
    "this schedule or its runs are dated in the future, so a clock was ahead or the controller's is behind. "
    "Runs go on by the controller's clock; check the time on its node"
)


class Report:
    """What one pass has found out about a schedule. The pass fills in the attributes, and then calls `publish`."""

    def __init__(self, schedule: Schedule, settings: Settings, handler: RunHandler[Any, Any], ctx: Context) -> None:
        self._schedule, self._settings, self._handler, self._ctx = schedule, settings, handler, ctx
        self.blocked = settings.blocked
        self.pruning_refusal = ""
        self.wrong_clock = False
        self.finished: Sequence[Run] = ()
        """The runs that have finished since the last pass."""
        self.dropped: Sequence[Dropped] = ()

    async def publish(self, status: ScheduleStatus, runs: Sequence[Run], now: datetime) -> None:
        """Write the status with its conditions, and then record the events."""
        last = next((run for run in reversed(oldest_first(runs)) if run.outcome is not Outcome.PENDING), None)
        overdue = status.overdue_time is not None and status.overdue_time <= now
        states = self._states(runs, last, sum(map(len, status.items.values())), overdue)
        await self._ctx.set_status(replace(status, conditions=[self._condition(*each, now) for each in states.items()]))
        self._record_runs(last if states["Ready"].reason == LAST_RUN_FAILED else None)
        self._warn_of_states(states, overdue)

    def _states(self, runs: Sequence[Run], last: Run | None, listed: int, overdue: bool) -> dict[str, State]:
        """The state of each condition that the schedule has, by type."""
        schedule, handler, suspended = self._schedule, self._handler, bool(self._schedule.spec.suspend)
        blocked, ignored = self.blocked, list(self._settings.ignored)
        for section in self._settings.sections.values():
            ignored += handler.ignored_settings(schedule, section.options, self._ctx)
            if not (blocked or suspended):
                blocked = handler.foreseen_failure(schedule, section.options, self._ctx)
        states = {
            "Ready": conditions.ready(blocked, last, self.dropped, suspended=suspended, overdue=overdue),
            "Suspended": State(suspended, "Suspended" if suspended else "Active"),
            "Pruning": conditions.pruning(self._settings, runs, listed, self.pruning_refusal),
            CLAIMS_DROPPED: conditions.claims_dropped(self.dropped),
            SETTINGS_IGNORED: conditions.settings_ignored(list(dict.fromkeys(ignored))),
        }
        return {type: state for type, state in states.items() if state is not None}

    def _condition(self, type: str, state: State, now: datetime) -> Condition:
        condition = self._ctx.condition(type, *state)
        is_misdated = is_future(condition.last_transition_time, now)
        return replace(condition, last_transition_time=now) if is_misdated else condition

    def _record_runs(self, failing: Run | None) -> None:
        """Record an event for each run that has just finished. That of the `failing` run lasts until another ends."""
        words = self._handler.statuses
        for run in [*(run for run in self.finished if run is not failing), *([failing] if failing else [])]:
            if run.outcome is Outcome.SUCCEEDED:
                self._ctx.event(words[run.outcome], f"run {run.name} succeeded")
            else:
                self._ctx.warn(words[Outcome.FAILED], f"run {run.name} failed: {run.message}", lasting=run is failing)

    def _warn_of_states(self, states: dict[str, State], overdue: bool) -> None:
        """Give a lasting warning for each state that needs attention. A wait does once the schedule is overdue."""
        ready, pruning = states["Ready"], states["Pruning"]
        quiet = ("Suspended", LAST_RUN_FAILED, *(() if overdue else WAITING_REASONS))
        if not ready.status and ready.reason not in quiet:
            self._ctx.warn(self._handler.statuses[Outcome.FAILED], ready.message, lasting=True)
        if not pruning.status and self._settings.sections and pruning.message != ready.message:
            self._ctx.warn(pruning.reason, pruning.message, lasting=True)
        for type in (CLAIMS_DROPPED, SETTINGS_IGNORED):
            if type in states:
                self._ctx.warn(type, states[type].message, lasting=True)
        if self.wrong_clock:
            self._ctx.warn("ClockSkew", _WRONG_CLOCK, lasting=True)
