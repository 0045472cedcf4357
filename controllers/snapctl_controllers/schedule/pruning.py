"""Deleting the runs that a schedule no longer keeps, and remembering when each claim dropped out of its runs."""

from collections.abc import Sequence
from typing import Any, Generic, cast

import msgspec

from snapctl import ApiError, ConflictError, Context
from snapctl_controllers.api.keys import DROPPED_CLAIMS, KEEP_DROPPED_CLAIMS
from snapctl_controllers.api.records import DroppedClaims
from snapctl_controllers.api.schedules import Schedule
from snapctl_controllers.schedule import last_runs, retention
from snapctl_controllers.schedule.expiry_clock import ExpiryClock
from snapctl_controllers.schedule.policy_lookup import live_policy
from snapctl_controllers.schedule.run_handler import R, RunHandler
from snapctl_controllers.schedule.run_history import RunHistory
from snapctl_controllers.schedule.runs import Run
from snapctl_controllers.schedule.settings import Settings
from snapctl_controllers.schedule.succession import lives_on

# Lowering `retain` can doom thousands of runs. They go in batches, so that no slot waits for them.
_DELETES_PER_PASS = 100


class Pruner(Generic[R]):
    """Prunes one schedule in one pass. `review` says which claims have dropped out of its runs."""

    def __init__(
        self, schedule: Schedule, settings: Settings, history: RunHistory[R], handler: RunHandler[Any, R], ctx: Context
    ) -> None:
        self._schedule, self._settings, self._history = schedule, settings, history
        self._handler, self._ctx = handler, ctx
        now = ctx.now().replace(microsecond=0)
        self.review = last_runs.review(
            history.runs, _stored(schedule), settings.keep_dropped, now, lambda last: lives_on(last, ctx.cache)
        )

    async def prune(self, clock: ExpiryClock) -> None:
        """Delete the surplus runs, oldest first. One that cannot be deleted does not hold up the others."""
        history, pinned = self._history, set(self.review.pinned)
        clock.observe(history.runs, self._ctx)
        for name, until in self.review.expired.items():
            if self._settings.keep_dropped and (wait := clock.seconds_until(until, self._ctx)) > 0:
                pinned.add(name)
                self._ctx.requeue_after(wait)
        retain = {type: section.retain for type, section in self._settings.sections.items()}
        surplus = retention.surplus(history.runs, retain, pinned)
        if any(run.usable for run in surplus):
            await self._confirm_live(surplus)
        refusal: ApiError | None = None
        for run in surplus[:_DELETES_PER_PASS]:
            try:
                if run.exists:
                    await self._ctx.client.delete(history.objects[run.name], guard=True)
                history.runs.remove(run)
            except ApiError as error:
                if isinstance(error, ConflictError):
                    raise
                refusal = refusal or error
        if refusal:
            raise refusal
        if len(surplus) > _DELETES_PER_PASS:
            self._ctx.requeue_after(0)

    async def store_record(self) -> None:
        """Write the review's record to the schedule. Until that succeeds, the time of no new claim runs out."""
        record = self.review.record
        text = msgspec.json.encode(record).decode() if record.since or record.replaced else None
        if text != self._schedule.metadata.annotations.get(DROPPED_CLAIMS):
            await self._ctx.client.patch(self._schedule, {"metadata": {"annotations": {DROPPED_CLAIMS: text}}})

    async def _confirm_live(self, surplus: Sequence[Run]) -> None:
        """Raise `ConflictError` unless the settings, and the runs that replace the surplus, are still as cached.

        Pruning deletes data, so the cache alone must not justify it.
        """
        client, name = self._ctx.client, self._schedule.metadata.name
        current = cast(Schedule, await client.get(type(self._schedule), name))
        unchanged = _what_decides(current) == _what_decides(self._schedule)
        unchanged = (
            unchanged and await live_policy(current.spec.schedule_policy_name, self._ctx) == self._settings.policy
        )
        for run in {run.name: run for run in last_runs.witnesses(self._history.runs, surplus)}.values():
            live = await client.find(self._handler.run_kind, run.name) if unchanged else None
            unchanged = bool(
                live and not live.metadata.deletion_timestamp and self._handler.observe(live)[0] is run.outcome
            )
        if not unchanged:
            raise ConflictError(f"schedule {name}, its policy or its newest run has changed since it was cached", 409)


def _what_decides(schedule: Schedule) -> object:
    """The parts of a schedule on which its pruning depends."""
    return schedule.spec, [schedule.metadata.annotations.get(key) for key in (KEEP_DROPPED_CLAIMS, DROPPED_CLAIMS)]


def _stored(schedule: Schedule) -> DroppedClaims:
    """The schedule's record. If it cannot be used, each claim's time starts again."""
    try:
        record = msgspec.json.decode(schedule.metadata.annotations.get(DROPPED_CLAIMS, ""), type=DroppedClaims)
    except msgspec.DecodeError:
        return DroppedClaims(1)
    return record if all(at.tzinfo and at.year < 9000 for at in record.since) else DroppedClaims(1)
