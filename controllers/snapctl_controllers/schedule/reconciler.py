"""Reconciling a schedule of either kind: start the run that is due, prune old runs, and write the status."""

import dataclasses
from datetime import datetime, timedelta
from typing import Any, Generic, cast

from msgspec.structs import replace

from snapctl import (
    AlreadyExistsError,
    ApiError,
    Condition,
    ConflictError,
    Context,
    owner_reference,
    parse_duration,
)
from snapctl_controllers.api.records import RunRecord
from snapctl_controllers.api.schedules import WAITING_REASONS, Policy, Schedule, ScheduleStatus
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.parsing import delete_or_retain
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.schedule import planning, retention
from snapctl_controllers.schedule.policy import ParsedSection, parse_sections
from snapctl_controllers.schedule.policy_lookup import cached_policy, live_policy
from snapctl_controllers.schedule.run_handler import FailedStart, R, RunHandler
from snapctl_controllers.schedule.run_history import RunHistory
from snapctl_controllers.schedule.run_metadata import run_metadata
from snapctl_controllers.schedule.runs import Outcome, Run, served_slots

DEFAULT_TIMEOUT = timedelta(hours=1)
# Timers do not notice when the wall clock is set, so we never sleep for longer than this.
_LONGEST_SLEEP = timedelta(hours=1)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A schedule's spec and policy, parsed. `owns_runs` means that deleting the schedule deletes its runs."""

    policy: Policy | None
    sections: dict[str, ParsedSection]
    timeout: timedelta
    owns_runs: bool


class ScheduleReconciler(Generic[R]):
    """Reconciles the schedules of one kind. Its `RunHandler` supplies what is particular to that kind."""

    def __init__(self, handler: RunHandler[Any, R]) -> None:
        self._handler = handler

    async def reconcile(self, schedule: Schedule, ctx: Context) -> None:
        if await self._handler.finish_rules(schedule, ctx):
            ctx.requeue_after(0)
        elif schedule.metadata.deletion_timestamp is None:
            await _SchedulePass(schedule, self._handler, ctx).run()


class _SchedulePass(Generic[R]):
    """One pass over one schedule. It collects what blocks the schedule, so that the status is still written."""

    def __init__(self, schedule: Schedule, handler: RunHandler[Any, R], ctx: Context) -> None:
        self._schedule, self._handler, self._ctx = schedule, handler, ctx
        self._now = ctx.now().replace(microsecond=0)
        self._before = schedule.status or ScheduleStatus()
        self._history = RunHistory(schedule, handler)
        self._blocked: Blocked | None = None
        self._api_error: ApiError | None = None
        self._created = schedule.metadata.creation_timestamp or self._now
        resuming = not schedule.spec.suspend and any(
            (each.type, each.status) == ("Suspended", "True") for each in self._before.conditions
        )
        self._resumed = self._now if resuming else self._before.resumed_time
        self._since = max(self._created, self._resumed or self._created)

    async def run(self) -> None:
        """Read the runs, start one if it is due, prune, ask for the next pass, and write the status."""
        settings = self._settings()
        await self._history.read(settings.timeout, self._now, self._ctx)
        try:
            await self._disown_if_retained()
            if self._blocked is None:
                await self._start_what_is_due(settings)
        except Blocked as blocked:
            self._blocked = blocked
        except ApiError as error:
            self._note_api_error("CannotStart", error)
        finished = self._history.newly_finished()
        served = served_slots(self._before.last_slots, self._history.runs)
        try:
            await self._prune(settings)
        except ApiError as error:
            self._note_api_error("CannotPrune", error)

        runs = self._history.runs
        attempts = (
            []
            if self._schedule.spec.suspend
            else planning.next_attempts(settings.sections, served, runs, self._since, self._now)
        )
        if wake_at := planning.wake_at(attempts, runs, settings.timeout, self._now):
            self._ctx.requeue_after(min(wake_at - self._ctx.now(), _LONGEST_SLEEP))
        status = replace(
            self._status(settings), last_slots=served, next_run_time=min((a.at for a in attempts), default=None)
        )
        await self._ctx.set_status(status)
        self._record_events(finished)
        if self._api_error is not None:
            raise self._api_error

    def _settings(self) -> Settings:
        """Parse the spec and the policy.

        If either is unusable there are no sections, so nothing starts or is pruned.
        """
        spec, timeout = self._schedule.spec, DEFAULT_TIMEOUT
        try:
            try:
                timeout = _timeout(spec.timeout)
                reclaim = delete_or_retain(
                    spec.reclaim_policy, "spec.reclaimPolicy", self._handler.default_reclaim_policy
                )
            except ValueError as error:
                raise Blocked("InvalidSpec", str(error)) from None
            policy = cached_policy(spec.schedule_policy_name, self._ctx)
            try:
                return Settings(policy, parse_sections(policy, self._created), timeout, reclaim == "Delete")
            except ValueError as error:
                raise Blocked("InvalidPolicy", f"{spec.schedule_policy_name}: {error}") from None
        except Blocked as blocked:
            self._blocked = blocked
            return Settings(None, {}, timeout, False)

    async def _start_what_is_due(self, settings: Settings) -> None:
        """Start at most one run, and add it to the history. Raises `Blocked` if the schedule cannot run."""
        schedule, handler, runs = self._schedule, self._handler, self._history.runs
        handler.check(schedule, self._ctx)
        served = served_slots(self._before.last_slots, runs)
        attempt = planning.due(
            planning.next_attempts(settings.sections, served, runs, self._since, self._now), runs, self._now
        )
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

    async def _prune(self, settings: Settings) -> None:
        """Delete the runs that the policy no longer keeps."""
        history = self._history
        surplus = retention.surplus(history.runs, {type: section.retain for type, section in settings.sections.items()})
        if any(run.exists and run.outcome is not Outcome.FAILED for run in surplus):
            await self._confirm_live(settings, surplus)
        for run in surplus:
            if run.exists:
                await self._ctx.client.delete(history.objects[run.name], guard=True)
            history.runs.remove(run)

    async def _confirm_live(self, settings: Settings, surplus: list[Run]) -> None:
        """Raise `ConflictError` unless the spec, the policy and the newest good runs are still as cached.

        Pruning deletes data, so the cache alone must not justify it.
        """
        client, name = self._ctx.client, self._schedule.metadata.name
        current = cast(Schedule, await client.get(type(self._schedule), name))
        unchanged = current.spec == self._schedule.spec
        unchanged = unchanged and await live_policy(current.spec.schedule_policy_name, self._ctx) == settings.policy
        for section in {run.type for run in surplus}:
            kept = [
                r
                for r in self._history.runs
                if r.type == section and r not in surplus and r.outcome is Outcome.SUCCEEDED
            ]
            if unchanged and kept:
                live = await client.find(self._handler.run_kind, max(kept, key=lambda run: run.started).name)
                unchanged = bool(
                    live
                    and not live.metadata.deletion_timestamp
                    and self._handler.observe(live)[0] is Outcome.SUCCEEDED
                )
        if not unchanged:
            raise ConflictError(f"schedule {name}, its policy or its newest run has changed since it was cached", 409)

    def _note_api_error(self, reason: str, error: ApiError) -> None:
        """Keep an API error, to raise it once the status is written. All but a conflict show in Ready."""
        self._api_error = self._api_error or error
        if not isinstance(error, ConflictError):
            self._blocked = self._blocked or Blocked(reason, str(error))

    def _status(self, settings: Settings) -> ScheduleStatus:
        """The new status, apart from the served slots and the next run's time."""
        successes = [run.started for run in self._history.runs if run.outcome is Outcome.SUCCEEDED]
        last_success = max(filter(None, [*successes, self._before.last_success_time]), default=None)
        overdue: datetime | None = None
        if not self._schedule.spec.suspend:
            overdue = planning.overdue_at(settings.sections, last_success, self._since, settings.timeout)
            overdue = overdue or self._before.overdue_time or self._since + settings.timeout
        return ScheduleStatus(
            items=self._history.items(),
            resumed_time=self._resumed,
            last_success_time=last_success,
            overdue_time=overdue,
            conditions=[self._ready(), self._suspended(), self._pruning(settings)],
        )

    def _ready(self) -> Condition:
        """The Ready condition: false if the schedule is blocked or suspended, or its last run failed."""
        finished = [run for run in self._history.runs if run.outcome is not Outcome.PENDING]
        last = max(finished, key=lambda run: run.started, default=None)
        if self._blocked is not None:
            return self._ctx.condition("Ready", False, self._blocked.reason, str(self._blocked))
        if self._schedule.spec.suspend:
            return self._ctx.condition("Ready", False, "Suspended", "no runs start; set spec.suspend to false")
        if last is not None and last.outcome is not Outcome.SUCCEEDED:
            return self._ctx.condition("Ready", False, "LastRunFailed", f"{last.name}: {last.message}")
        return self._ctx.condition("Ready", True, "OnSchedule")

    def _suspended(self) -> Condition:
        suspended = bool(self._schedule.spec.suspend)
        return self._ctx.condition("Suspended", suspended, "Suspended" if suspended else "Active")

    def _pruning(self, settings: Settings) -> Condition:
        if not settings.sections:
            return self._ctx.condition("Pruning", False, "NoPolicy", "every run is kept until the schedule is valid")
        if removed := sorted({run.type for run in self._history.runs if run.exists} - settings.sections.keys()):
            message = f"the policy has no {' or '.join(removed).lower()} section any more; delete those runs yourself"
            return self._ctx.condition("Pruning", False, "SectionRemoved", message)
        return self._ctx.condition("Pruning", True, "ByPolicy")

    def _record_events(self, finished: list[Run]) -> None:
        """Record an event for each run that has just finished, and for a fault that blocks the schedule."""
        failure = self._handler.statuses[Outcome.FAILED]
        for run in finished:
            if run.outcome is Outcome.SUCCEEDED:
                self._ctx.event(self._handler.statuses[run.outcome], f"run {run.name} succeeded")
            else:
                self._ctx.warn(failure, f"run {run.name} failed: {run.message}")
        if self._blocked is not None and self._blocked.reason not in WAITING_REASONS:
            self._ctx.warn(failure, str(self._blocked), lasting=True)


def _timeout(text: str) -> timedelta:
    """Parse spec.timeout. Raises ValueError."""
    try:
        seconds = parse_duration(text) if text.strip() else DEFAULT_TIMEOUT.total_seconds()
    except ValueError as error:
        raise ValueError(f"spec.timeout: {error}") from None
    if seconds < 1:
        raise ValueError(f"spec.timeout is {text!r}; give at least 1s")
    return timedelta(seconds=int(seconds))
