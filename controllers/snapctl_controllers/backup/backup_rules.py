"""Running the pre rule and the post rule of a backup, with `rules.engine`.

The record stays on the backup until that is Final. Once the post rule is over, the record names no rule any more.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from snapctl import Context, printable
from snapctl_controllers.api.keys import POST_RULE
from snapctl_controllers.api.records import PostRuleRecord
from snapctl_controllers.api.rules import Rule
from snapctl_controllers.archive.tenancy import is_synced
from snapctl_controllers.backup.collector import chosen_namespaces
from snapctl_controllers.backup.state import BackupState
from snapctl_controllers.common import progress
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.rules import RuleError, end_background, engine, record, waiting_in_background
from snapctl_controllers.rules.runner import read_rule

_STAGES_UNDER_RULE = (progress.PRE_RULE, progress.VOLUMES, progress.POST_RULE_STAGE)
_LOST = "a background command of the pre rule ended before the snapshots were known to be cut; back up again"


class BackupRules:
    """The rules of one backup, during one pass."""

    def __init__(self, state: BackupState, trusted: bool, ctx: Context) -> None:
        self._state, self._trusted, self._ctx = state, trusted, ctx

    @property
    def record(self) -> PostRuleRecord | None:
        return record.read(self._state.backup.metadata)

    @property
    def failure(self) -> str:
        """Why the backup has failed, if it only waits for its post rule to say so."""
        return printable(pending.failure[:1000]) if (pending := self.record) else ""

    @property
    def trouble(self) -> str:
        """What to tell the user if the post rule has failed, whether or not it has tries left."""
        pending = self.record
        if pending is None or not pending.error:
            return ""
        return printable((engine.describe_retry(pending) if pending.rule else pending.error)[:1000])

    async def restore_record(self) -> None:
        """Write a record from the spec, if the stage shows that a post rule is due but there is no usable record.

        Version 0.1.0 kept none, and a user can remove it.
        """
        backup, status = self._state.backup, self._state.status
        spec = backup.spec
        has_rules = (spec.pre_exec_rule or spec.post_exec_rule) and not is_synced(backup)
        if self.record or not has_rules or status.stage not in _STAGES_UNDER_RULE:
            return
        namespaces = {*spec.namespaces, *(volume.namespace for volume in status.volumes)}
        with suppress(ValueError):  # of a selector that has been spoilt since
            namespaces.update(await chosen_namespaces(backup, self._trusted, self._ctx.client))
        pending = PostRuleRecord(
            version=2,
            owner=backup.metadata.uid,
            rule=spec.post_exec_rule,
            namespaces=sorted(namespaces),
            background=await self._background_actions(spec.pre_exec_rule),
        )
        await self._state.save_record(pending)

    async def run_pre_rule(self, pre_rule: Rule | None, post_rule: Rule | None, namespaces: Sequence[str]) -> None:
        """Record the post rule, enter the PreExecRule stage, and run the pre rule."""
        state, ctx = self._state, self._ctx
        if pre_rule is None and post_rule is None:
            return
        pending = await engine.new_record(state.backup, post_rule, namespaces, ctx)
        await state.save_record(pending)
        if pre_rule is not None:
            if state.status.stage != progress.PRE_RULE:
                await state.save(progress.enter_stage(state.status, progress.PRE_RULE, ctx))
            background = await engine.run_pre_rule(pre_rule, pending, ctx)
            await state.save_rule_outcome(replace(pending, background=background))

    def check_background(self) -> None:
        """Raise `FatalError` if a background command is known to have ended, or belonged to another process."""
        if (pending := self.record) and waiting_in_background(pending.owner) < pending.background:
            raise FatalError(_LOST)

    async def confirm_background(self) -> None:
        """Raise `FatalError` unless each background command answers that it still waits. Call it after the cut."""
        if (pending := self.record) and await engine.has_lost_background(pending.owner, pending.background):
            raise FatalError(_LOST)

    async def note_failure(self, reason: str) -> None:
        """Store that the backup has failed, so that no snapshot is taken once the post rule has begun."""
        if (pending := self.record) and not pending.failure:
            await self._state.save_record(replace(pending, failure=reason))

    async def run_post_rule(self) -> bool:
        """End the background commands, and try the post rule if one is due.

        Returns True once none is due, since it has succeeded or was given up. Until then it asks for a later pass.
        """
        state, ctx, pending = self._state, self._ctx, self.record
        if pending is None or not pending.rule:
            await end_background(state.backup.metadata.uid)
            return True
        if engine.waits_for_retry(pending, ctx):
            return False
        await confirm_unchanged(state.backup, ctx)  # the cache may still show a post rule that has run
        outcome = await engine.run_post_rule(state.backup, pending, ctx, trusted=self._trusted)
        over = PostRuleRecord(version=2, owner=pending.owner, failure=pending.failure, error=outcome.abandoned)
        await state.save_rule_outcome(outcome.retry or over)
        return outcome.retry is None

    async def close(self) -> None:
        """Remove the record of a backup that is Final, after the post rule if that is still due."""
        if POST_RULE in self._state.backup.metadata.annotations and await self.run_post_rule():
            await self._state.save_record(None)

    async def _background_actions(self, name: str) -> int:
        """How many background actions a pre rule has. If it cannot be read, it may have had one."""
        try:
            items = (await read_rule(name, self._ctx.namespace, self._ctx)).rules if name else ()
        except RuleError:
            return 1
        return sum(bool(action.background) for item in items for action in item.actions)
