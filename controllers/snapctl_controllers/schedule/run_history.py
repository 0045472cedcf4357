"""Reading a schedule's runs from the cache and its status, and turning them back into `status.items`."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Generic

from snapctl import Context, UnreadableError
from snapctl_controllers.api.keys import RUN
from snapctl_controllers.api.schedules import MAX_LISTED, RunItem, Schedule
from snapctl_controllers.schedule.run_handler import R, RunHandler
from snapctl_controllers.schedule.run_metadata import record_of
from snapctl_controllers.schedule.runs import Outcome, Run, oldest_first, with_timeout
from snapctl_controllers.schedule.wrong_clock import redate

MAX_MESSAGE = 500
_MAX_CORRECTED = 20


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

        A pending run that the cache lacks is looked up live. One that cannot be read counts as gone, so it is never
        deleted and pushes out no other.
        """
        cache, uid = ctx.cache[self._handler.run_kind], self._schedule.metadata.uid
        labelled = cache.by(self._handler.by_schedule, uid, namespace=ctx.namespace, skip_unreadable=True)
        unreadable = {}
        found = {run.metadata.name: run for run in labelled}
        for name, before in self._recorded.items():
            if name not in found and before.exists:
                try:
                    obj = cache.get(name)
                    if obj is None and before.outcome is Outcome.PENDING:
                        obj = await ctx.client.find(self._handler.run_kind, name)
                    found |= {name: obj} if obj else {}
                except UnreadableError as error:
                    unreadable[name] = str(error)
        runs = []
        for name, obj in found.items():
            if obj.metadata.deletion_timestamp is None and (run := self._run_of(obj)):
                self.objects[name] = obj
                contents = self._handler.contents(obj, ctx) if run.usable else run.contents
                runs.append(replace(run, contents=contents, created=obj.metadata.creation_timestamp))
        for name, before in self._recorded.items():
            # A finished run that is gone leaves no trace; an unfinished one has failed.
            if name not in self.objects and (before.outcome is Outcome.PENDING or not before.exists):
                message = unreadable.get(name, "it was deleted before it finished") if before.exists else before.message
                runs.append(replace(before, outcome=Outcome.FAILED, exists=False, message=message))
        runs = oldest_first(redate(runs, self._recorded, now))
        spared = {name for name, obj in self.objects.items() if self._handler.has_own_timeout(obj)}
        self.runs = [
            run if run.name in spared else with_timeout(run, self._recorded.get(run.name), timeout, now) for run in runs
        ]

    def newly_finished(self) -> list[Run]:
        """The finished runs whose outcome the status does not show yet, other than old ones that it had no room for."""
        newest = {run.type: run.started for run in oldest_first(self._recorded.values())}

        def is_news(run: Run) -> bool:
            if before := self._recorded.get(run.name):
                return self._status_text(before.outcome) != self._status_text(run.outcome)
            return run.started >= newest.get(run.type, run.started)

        return [run for run in self._listed() if run.outcome is not Outcome.PENDING and is_news(run)]

    def items(self) -> dict[str, list[RunItem]]:
        """The runs as `status.items`: by section, oldest first."""
        items: dict[str, list[RunItem]] = {}
        for run in self._listed():
            under_way = run.outcome is Outcome.PENDING and run.name in self.objects
            items.setdefault(run.type, []).append(
                RunItem(
                    name=run.name,
                    creation_timestamp=run.started,
                    finish_timestamp=run.finished,
                    status=self._handler.pending_status(self.objects[run.name])
                    if under_way
                    else self._status_text(run.outcome),
                    message=run.message[:MAX_MESSAGE],
                    deleted=None if run.exists else True,
                )
            )
        return items

    def _listed(self) -> list[Run]:
        """The newest runs of each section, oldest first, and the older ones of which only the status knows something.

        Those are the runs that Stork made, the runs under way, and a few whose start we have corrected.
        """
        listed, places = [], Counter[str]()
        for run in reversed(oldest_first(self.runs)):
            room = MAX_LISTED + (_MAX_CORRECTED if run.claimed_start else 0)
            is_storks = run.exists and run.slot is None
            if places[run.type] < room or is_storks or run.outcome is Outcome.PENDING:
                places[run.type] += 1
                listed.append(run)
        return listed[::-1]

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
