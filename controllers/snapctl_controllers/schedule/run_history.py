"""Reading a schedule's runs from the cache and its status, and turning them back into `status.items`."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Generic

from snapctl import Context
from snapctl_controllers.api.keys import RUN
from snapctl_controllers.api.schedules import RunItem, Schedule
from snapctl_controllers.schedule.run_handler import R, RunHandler
from snapctl_controllers.schedule.run_metadata import record_of
from snapctl_controllers.schedule.runs import Outcome, Run, with_timeout

_MAX_MESSAGE = 500


class RunHistory(Generic[R]):
    """The runs of one schedule during one pass. After `read`, `runs` has them all and `objects` those that exist."""

    def __init__(self, schedule: Schedule, handler: RunHandler[Any, R]) -> None:
        self._schedule = schedule
        self._handler = handler
        outcomes = {word: outcome for outcome, word in reversed(list(handler.statuses.items()))}
        self._recorded = {
            item.name: Run(
                item.name,
                type,
                item.creation_timestamp,
                outcomes.get(item.status, Outcome.PENDING),
                finished=item.finish_timestamp,
                message=item.message,
                exists=not item.deleted,
            )
            for type, items in (schedule.status.items if schedule.status else {}).items()
            for item in items
            if item.creation_timestamp is not None
        }
        self.objects: dict[str, R] = {}
        self.runs: list[Run] = []

    async def read(self, timeout: timedelta, now: datetime, ctx: Context) -> None:
        """Merge the runs in the cache with those in the status.

        A pending run that the cache lacks is looked up live.
        """
        cache = ctx.cache[self._handler.run_kind]
        labelled = cache.by(self._handler.by_schedule, self._schedule.metadata.uid, namespace=ctx.namespace)
        found = {run.metadata.name: run for run in labelled}
        for name, before in self._recorded.items():
            if name not in found and before.exists:
                obj = cache.get(name)
                if obj is None and before.outcome is Outcome.PENDING:
                    obj = await ctx.client.find(self._handler.run_kind, name)
                found |= {name: obj} if obj else {}
        for name, obj in found.items():
            if obj.metadata.deletion_timestamp is None and (run := self._run_of(obj)):
                self.objects[name] = obj
                self.runs.append(with_timeout(run, self._recorded.get(name), timeout, now))
        for name, before in self._recorded.items():
            # A finished run that is gone leaves no trace; an unfinished one has failed.
            if name not in self.objects and (before.outcome is Outcome.PENDING or not before.exists):
                gone = replace(before, outcome=Outcome.FAILED, exists=False, finished=before.finished or now)
                self.runs.append(replace(gone, message="it was deleted before it finished") if before.exists else gone)

    def newly_finished(self) -> list[Run]:
        """The finished runs whose outcome the status does not show yet."""
        return [
            run
            for run in self.runs
            if run.outcome is not Outcome.PENDING
            and (
                run.name not in self._recorded
                or self._status_text(self._recorded[run.name].outcome) != self._status_text(run.outcome)
            )
        ]

    def items(self) -> dict[str, list[RunItem]]:
        """The runs as `status.items`: by section, oldest first."""
        items: dict[str, list[RunItem]] = {}
        for run in sorted(self.runs, key=lambda run: (run.started, run.name)):
            under_way = run.outcome is Outcome.PENDING and run.name in self.objects
            items.setdefault(run.type, []).append(
                RunItem(
                    name=run.name,
                    creation_timestamp=run.started,
                    finish_timestamp=run.finished,
                    status=self._handler.pending_status(self.objects[run.name])
                    if under_way
                    else self._status_text(run.outcome),
                    message=run.message[:_MAX_MESSAGE],
                    deleted=None if run.exists else True,
                )
            )
        return items

    def _status_text(self, outcome: Outcome) -> str:
        return self._handler.statuses[outcome]

    def _run_of(self, obj: R) -> Run | None:
        """The `Run` that a snapshot or backup stands for, or None if it is not this schedule's."""
        metadata, schedule = obj.metadata, self._schedule.metadata
        outcome, message = self._handler.observe(obj)
        if record := record_of(metadata, schedule):
            return Run(
                metadata.name, record.type, record.started, outcome, record.slot, record.attempt, message=message
            )
        # Stork's runs have no RunRecord: they count if the status lists them and they name the schedule.
        before = self._recorded.get(metadata.name)
        if (
            before
            and RUN not in metadata.annotations
            and metadata.annotations.get(self._handler.name_annotation) == schedule.name
        ):
            return Run(metadata.name, before.type, before.started, outcome, message=message)
        return None
