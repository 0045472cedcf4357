"""Running the pre rule and the post rule of a backup."""

from snapctl import Context
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.rules import Rule
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.backup.collector import chosen_namespaces
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.rules import RuleError, check_rule, end_background, run_rule, waiting_in_background


class BackupRules:
    """Runs backups' pre and post rules, and remembers how many background commands each backup started."""

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        self._started: dict[str, int] = {}  # background commands, by the backup's UID

    async def check(self, backup: ApplicationBackup, ctx: Context) -> None:
        """Validate both rules before either runs, so that we never freeze an application that we cannot thaw."""
        for name, post in ((backup.spec.pre_exec_rule, False), (backup.spec.post_exec_rule, True)):
            if name:
                check_rule(await _rule(name, ctx), post=post)

    async def run_pre_rule(self, backup: ApplicationBackup, ctx: Context) -> None:
        """Run the pre rule, and note how many of its background commands are now waiting."""
        await self._run(backup.spec.pre_exec_rule, backup, ctx, post=False)
        self._started[backup.metadata.uid] = waiting_in_background(backup.metadata.uid)

    async def check_background_commands(self, backup: ApplicationBackup, ctx: Context) -> None:
        """Raise `FatalError` if a background command of the pre rule is no longer running."""
        uid, name = backup.metadata.uid, backup.spec.pre_exec_rule
        if name and uid not in self._started:  # another process ran it
            self._started[uid] = sum(
                bool(a.background) for item in (await _rule(name, ctx)).rules for a in item.actions
            )
        if waiting_in_background(uid) < self._started.get(uid, 0):
            raise FatalError(f"a background command of Rule {name} may have ended before the snapshots; back up again")

    async def run_post_rule(self, backup: ApplicationBackup, ctx: Context) -> None:
        """End the pre rule's background commands, and then run the post rule."""
        await end_background(backup.metadata.uid)
        await self._run(backup.spec.post_exec_rule, backup, ctx, post=True)

    def forget(self, backup: ApplicationBackup) -> None:
        """Drop what is remembered of a backup that has finished or was deleted."""
        self._started.pop(backup.metadata.uid, None)

    def note_snapshots_cut(self, backup: ApplicationBackup) -> None:
        """Note that background commands may now end without failing the backup, even if this pass is repeated."""
        self._started[backup.metadata.uid] = 0

    async def _run(self, name: str, backup: ApplicationBackup, ctx: Context, *, post: bool) -> None:
        if name:
            try:
                namespaces = await chosen_namespaces(backup, self._tenancy.trusts(backup), ctx.client)
            except ValueError as error:
                raise RuleError(f"spec.namespaceSelector: {error}") from None
            await run_rule(name, backup.metadata.namespace, namespaces, ctx, owner_uid=backup.metadata.uid, post=post)


async def _rule(name: str, ctx: Context) -> Rule:
    rule = await ctx.client.find(Rule, name)
    if rule is None:
        raise RuleError(f"Rule {name!r} does not exist in the backup's namespace; create it")
    return rule
