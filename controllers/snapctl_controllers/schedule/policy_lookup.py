"""Looking up a schedule's policy, and creating the default policies."""

import asyncio
from contextlib import suppress

from snapctl import AlreadyExistsError, Context, ForbiddenError, ObjectMeta, Runtime, SnapctlError, UnreadableError
from snapctl_controllers.api.schedules import (
    MISSING_POLICY,
    DailySection,
    IntervalSection,
    MonthlySection,
    NamespacedSchedulePolicy,
    Policy,
    SchedulePolicy,
    WeeklySection,
)
from snapctl_controllers.common.errors import Blocked

DEFAULT_POLICIES = {
    "default-interval-policy": Policy(interval=IntervalSection(interval_minutes=15, retain=10)),
    "default-daily-policy": Policy(daily=DailySection(time="12:00am", retain=7)),
    "default-weekly-policy": Policy(weekly=WeeklySection(day="Sunday", time="12:00am", retain=4)),
    "default-monthly-policy": Policy(monthly=MonthlySection(date=15, time="12:00am", retain=12)),
    "default-migration-policy": Policy(interval=IntervalSection(interval_minutes=30)),
}
_RETRY_SECONDS = 10


def cached_policy(name: str, ctx: Context) -> Policy | None:
    """The policy of this name from the cache, preferring the namespace's own. Raises `Blocked` if there is none."""
    if not name:
        raise Blocked("InvalidSpec", "spec.schedulePolicyName is missing; name a policy, such as default-daily-policy")
    try:
        found = ctx.cache[NamespacedSchedulePolicy].get(name) or ctx.cache[SchedulePolicy].get(name)
    except UnreadableError as error:
        raise Blocked("InvalidPolicy", str(error)) from None
    if found is None:
        raise Blocked(MISSING_POLICY, f"there is no NamespacedSchedulePolicy or SchedulePolicy {name}; create one")
    return found.policy


async def live_policy(name: str, ctx: Context) -> Policy | None:
    """The policy of this name from the API server, preferring the namespace's own. None if there is none."""
    if own := await ctx.client.find(NamespacedSchedulePolicy, name):
        return own.policy
    shared = await ctx.client.find(SchedulePolicy, name)
    return shared.policy if shared else None


async def create_default_policies(runtime: Runtime) -> None:
    """Create each of Stork's default policies that is missing. It retries, unless it is forbidden."""
    for name, policy in DEFAULT_POLICIES.items():
        while not any(key.name == name for key in runtime.cache[SchedulePolicy].keys()):  # noqa: SIM118
            try:
                with suppress(AlreadyExistsError):
                    await runtime.client.create(SchedulePolicy(metadata=ObjectMeta(name=name), policy=policy))
                break
            except SnapctlError as error:
                runtime.log.warning(str(error))
                if isinstance(error, ForbiddenError):
                    return
                await asyncio.sleep(_RETRY_SECONDS)
