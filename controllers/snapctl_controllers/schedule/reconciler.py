"""Reconciling a schedule of either kind: start the run that is due, prune old runs, and write the status."""

import dataclasses
from datetime import timedelta
from typing import Any, Generic

from msgspec.structs import replace

from snapctl import AlreadyExistsError, ApiError, ConflictError, Context, owner_reference
from snapctl_controllers.api.records import RunRecord
from snapctl_controllers.api.schedules import Schedule, ScheduleStatus, ServedSlot
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.schedule import planning, wrong_clock
from snapctl_controllers.schedule.expiry_clock import ExpiryClock
from snapctl_controllers.schedule.pruning import Pruner
from snapctl_controllers.schedule.report import Report
from snapctl_controllers.schedule.run_handler import FailedStart, R, RunHandler
from snapctl_controllers.schedule.run_history import RunHistory
from snapctl_controllers.schedule.run_metadata import run_metadata
from snapctl_controllers.schedule.runs import Outcome, Run, is_future, served_slots
from snapctl_controllers.schedule.settings import read_settings

# Timers do not notice when the wall clock is set, so we never sleep for longer than this, and for less if it seems
# to be wrong.
_LONGEST_SLEEP, _WARY_SLEEP = timedelta(hours=1), timedelta(minutes=1)


class ScheduleReconciler(Generic[R]):
    """Reconciles the schedules of one kind. Its `RunHandler` supplies what is particular to that kind."""

    def __init__(self, handler: RunHandler[Any, R]) -> None:
        self._handler = handler
        self._expiry_clock = ExpiryClock()

    async def reconcile(self, schedule: Schedule, ctx: Context) -> None:
        if await self._handler.finish_rules(schedule, ctx):
            ctx.requeue_after(0)
        elif schedule.metadata.deletion_timestamp is None:
            await _SchedulePass(schedule, self._handler, ctx).run(self._expiry_clock)


class _SchedulePass(Generic[R]):
    """One pass over one schedule. It collects what blocks the schedule, so that the status is still written."""

    def __init__(self, schedule: Schedule, handler: RunHandler[Any, R], ctx: Context) -> None:
        self._schedule, self._handler, self._ctx = schedule, handler, ctx
        self._now = ctx.now().replace(microsecond=0)
        self._before = schedule.status or ScheduleStatus()
        self._history = RunHistory(schedule, handler)
        self._api_error: ApiError | None = None
        self._created = schedule.metadata.creation_timestamp or self._now
        self._settings = read_settings(schedule, self._created, handler.default_reclaim_policy, ctx)
        self._report = Report(schedule, self._settings, handler, ctx)
        resuming = not schedule.spec.suspend and any(
            (each.type, each.status) == ("Suspended", "True") for each in self._before.conditions
        )
        self._resumed = self._before.resumed_time
        if resuming or is_future(self._resumed or self._created, self._now):
            self._resumed = self._now
        self._since = max(at for at in (self._created, self._resumed) if at and not is_future(at, self._now))

    async def run(self, expiry_clock: ExpiryClock) -> None:
        """Read the runs, start one if it is due, prune, ask for the next pass, and write the status."""
        history, report = self._history, self._report
        await history.read(self._settings.timeout, self._now, self._ctx)
        report.wrong_clock = wrong_clock.has_future_times(self._before, history.runs, self._created, self._now)
        try:
            await self._disown_if_retained()
            if report.blocked is None:
                await self._start_what_is_due()
        except Blocked as blocked:
            report.blocked = blocked
        except ApiError as error:
            self._note_api_error("CannotStart", error)
        report.finished, served = history.newly_finished(), self._served()
        pruner = Pruner(self._schedule, self._settings, history, self._handler, self._ctx)
        report.dropped = pruner.review.dropped
        try:
            await pruner.prune(expiry_clock)
        except ApiError as error:
            self._note_api_error("CannotPrune", error)
            report.pruning_refusal = "" if isinstance(error, ConflictError) else str(error)

        attempts = [] if self._schedule.spec.suspend else self._next_attempts(served)
        status = self._status(served, attempts)
        self._ask_for_next_pass(attempts, status)
        await report.publish(status, history.runs, self._now)
        await pruner.store_record()
        if self._api_error is not None:
            raise self._api_error

    def _served(self) -> dict[str, ServedSlot]:
        return served_slots(wrong_clock.past_slots(self._before.last_slots, self._now), self._history.runs)

    def _next_attempts(self, served: dict[str, ServedSlot]) -> list[planning.Attempt]:
        return planning.next_attempts(self._settings.sections, served, self._history.runs, self._since, self._now)

    async def _start_what_is_due(self) -> None:
        """Start at most one run, and add it to the history. Raises `Blocked` if the schedule cannot run."""
        schedule, settings, handler, runs = self._schedule, self._settings, self._handler, self._history.runs
        handler.check(schedule, self._ctx)
        attempt = planning.due(self._next_attempts(self._served()), runs, self._now)
        if attempt is None or schedule.spec.suspend:
            return
        await confirm_unchanged(schedule, self._ctx)  # another replica may have served the slot
        metadata = run_metadata(schedule.metadata, RunRecord(1, attempt.type, attempt.slot, attempt.number, self._now))
        metadata = replace(
            metadata,
            annotations={
                **metadata.annotations,
                handler.name_annotation: schedule.metadata.name,
                handler.type_annotation: attempt.type,
            },
            owner_references=[owner_reference(schedule)] if settings.owns_runs else [],
        )
        run = Run(metadata.name, attempt.type, self._now, Outcome.PENDING, attempt.slot, attempt.number)
        options = settings.sections[attempt.type].options_at(attempt.slot)
        # The run comes before its item: after a crash between the two, its name shows that the slot is served.
        try:
            await handler.launch(schedule, metadata, options, self._now + settings.timeout, self._ctx)
        except AlreadyExistsError:
            pass
        except FailedStart as failure:
            finished = self._ctx.now().replace(microsecond=0)
            run = dataclasses.replace(
                run, outcome=Outcome.FAILED, finished=finished, message=str(failure), exists=False
            )
        runs.append(run)

    async def _disown_if_retained(self) -> None:
        """Under Retain, remove the schedule's owner reference from its runs, so that earlier runs are kept too."""
        if self._schedule.spec.reclaim_policy.strip().lower() != "retain":
            return
        for name, obj in self._history.objects.items():
            others = [owner for owner in obj.metadata.owner_references if owner.uid != self._schedule.metadata.uid]
            if len(others) < len(obj.metadata.owner_references):
                patch = {"metadata": {"ownerReferences": others}}
                self._history.objects[name] = await self._ctx.client.patch(obj, patch, guard=True)

    def _note_api_error(self, reason: str, error: ApiError) -> None:
        """Keep an API error, to raise it once the status is written. All but a conflict show in Ready."""
        self._api_error = self._api_error or error
        if not isinstance(error, ConflictError):
            self._report.blocked = self._report.blocked or Blocked(reason, str(error))

    def _status(self, served: dict[str, ServedSlot], attempts: list[planning.Attempt]) -> ScheduleStatus:
        """The new status, apart from its conditions."""
        settings, before = self._settings, self._before
        successes = [run.started for run in self._history.runs if run.outcome is Outcome.SUCCEEDED]
        if before.last_success_time and not is_future(before.last_success_time, self._now):
            successes.append(before.last_success_time)
        last_success, overdue = max(successes, default=None), None
        if not self._schedule.spec.suspend:
            overdue = planning.overdue_at(settings.sections, last_success, self._since, settings.timeout)
            overdue = overdue or (None if self._report.wrong_clock else before.overdue_time)
            overdue = overdue or self._since + settings.timeout
        return ScheduleStatus(
            items=self._history.items(),
            last_slots=served,
            resumed_time=self._resumed,
            last_success_time=last_success,
            next_run_time=min((attempt.at for attempt in attempts), default=None),
            overdue_time=overdue,
        )

    def _ask_for_next_pass(self, attempts: list[planning.Attempt], status: ScheduleStatus) -> None:
        """Wake when an attempt is due, a run times out, the schedule becomes overdue or a claim's last run expires."""
        runs = self._history.runs
        times = [planning.wake_at(attempts, runs, self._settings.timeout, self._now), status.overdue_time]
        times += [each.until for each in self._report.dropped]
        if wake_at := min((at for at in times if at and at > self._now), default=None):
            longest = _WARY_SLEEP if runs and wrong_clock.may_be_ahead(runs[-1]) else _LONGEST_SLEEP
            self._ctx.requeue_after(min(wake_at - self._ctx.now(), longest))
