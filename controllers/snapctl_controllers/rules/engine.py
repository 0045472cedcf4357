"""The rule engine of schedules and backups, which sees to it that every pre rule is followed by its post rule.

The schedule or backup is called the owner. Its reconciler takes these steps:

1. `read_rules` validates both rules, so that we never freeze what we cannot thaw.
2. `new_record` copies the post rule and notes where it must run, and `record.write` stores that on the owner.
3. `run_pre_rule`.
4. Once the snapshots are cut, `has_lost_background` says whether they count.
5. `run_post_rule` runs from the record alone, in whichever process finds it, and its outcome replaces the record.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from snapctl import Context, ObjectMeta, Resource
from snapctl_controllers.api.records import PostRuleRecord
from snapctl_controllers.api.rules import Rule
from snapctl_controllers.common.names import is_namespace_name
from snapctl_controllers.rules.background import confirmed_in_background, end_background, started_in_background
from snapctl_controllers.rules.execution import MissingRuleError, RuleError
from snapctl_controllers.rules.record import fitted
from snapctl_controllers.rules.runner import check_rule, read_rule, run_commands, selected_pods

POST_ATTEMPTS = 10
POST_RETRY_DELAY = timedelta(seconds=30)
_MAX_ERROR = 800


@dataclass(frozen=True)
class PostRuleOutcome:
    """How one try of a post rule has ended. It succeeded if neither field is set."""

    retry: PostRuleRecord | None = None
    """The record to store for the next try."""
    abandoned: str = ""
    """A message for the user, if it failed for the last time."""


async def read_rules(pre_name: str, post_name: str, ctx: Context) -> tuple[Rule | None, Rule | None]:
    """Read and validate the pre rule and the post rule of the pass's object. Raises `RuleError`."""
    return await _valid_rule(pre_name, ctx, post=False), await _valid_rule(post_name, ctx, post=True)


async def new_record(
    owner: Resource, post_rule: Rule | None, namespaces: Sequence[str], ctx: Context, *, run: str = ""
) -> PostRuleRecord:
    """Build the record to store before the pre rule runs in `namespaces`. Raises `RuleError`."""
    record = PostRuleRecord(version=2, owner=owner.metadata.uid, run=run, namespaces=namespaces)
    if post_rule is not None:
        pods = [await selected_pods(item, namespaces, ctx) for item in post_rule.rules]
        record = replace(record, rule=post_rule.metadata.name, items=post_rule.rules, pods=pods)
    return fitted(record)


async def run_pre_rule(pre_rule: Rule | None, record: PostRuleRecord, ctx: Context) -> int:
    """Run the pre rule for a record that has just been stored, and return how many background commands it started."""
    await end_background(record.owner)  # of an attempt whose record someone has removed
    if pre_rule is not None:
        await run_commands(pre_rule, record.namespaces, ctx, owner_uid=record.owner, post=False)
    return started_in_background(record.owner)


async def has_lost_background(owner_uid: str, started: int) -> bool:
    """Whether one of the `started` background commands has stopped waiting, or belonged to another process.

    Only an answer that is given after the snapshots were seen to be cut proves that they were cut in time.
    """
    return started > 0 and await confirmed_in_background(owner_uid) < started


def waits_for_retry(record: PostRuleRecord, ctx: Context) -> bool:
    """Whether the next try of a failed post rule is not due yet. If so, it warns and asks for a pass at that time."""
    if record.retry_at is None or record.retry_at.tzinfo is None:
        return False
    left = record.retry_at - ctx.now()
    if not timedelta(0) < left <= 2 * POST_RETRY_DELAY:  # a later time comes from a clock that was wrong
        return False
    _await_retry(record, left, ctx)
    return True


def describe_retry(record: PostRuleRecord) -> str:
    """The message for a post rule that has failed, and has tries left."""
    return f"the application may still be frozen, and the post rule will be tried again: {record.error}"


async def run_post_rule(
    owner: Resource, record: PostRuleRecord, ctx: Context, *, trusted: bool, refusal: str = ""
) -> PostRuleOutcome:
    """End the owner's background commands, and try its post rule once. With a `refusal`, the try fails for that reason.

    Whoever can edit the owner can forge its record. So unless the owner is `trusted`, the commands run only in the
    owner's own namespace, whatever the record says.
    """
    await end_background(owner.metadata.uid)
    if not record.rule:
        return PostRuleOutcome()
    if refusal:
        return _after_failure(owner, record, RuleError(refusal), ctx)
    record = await _with_correction(record, ctx)
    namespaces = list(filter(is_namespace_name, record.namespaces)) if trusted else [ctx.namespace]
    try:
        if record.items is None:
            rule = await read_rule(record.rule, ctx.namespace, ctx)
        else:
            rule = Rule(metadata=ObjectMeta(name=record.rule, namespace=ctx.namespace), rules=record.items)
        await run_commands(rule, namespaces, ctx, owner_uid=owner.metadata.uid, post=True, pods=record.pods)
    except RuleError as error:
        return _after_failure(owner, record, error, ctx)
    return PostRuleOutcome()


async def _valid_rule(name: str, ctx: Context, *, post: bool) -> Rule | None:
    """Read and validate the Rule of this name, if there is a name."""
    if not name:
        return None
    rule = await read_rule(name, ctx.namespace, ctx)
    check_rule(rule, post=post)
    return rule


async def _with_correction(record: PostRuleRecord, ctx: Context) -> PostRuleRecord:
    """The record with the Rule's current commands, if someone has edited the Rule since the post rule last failed.

    Such an edit is a correction. One that was made before any failure is meant for later runs.
    """
    try:
        rule = await _valid_rule(record.rule, ctx, post=True) if record.items is not None else None
    except RuleError:
        return record
    if rule is None:
        return record
    digest = hashlib.sha256(msgspec.json.encode(rule.rules)).hexdigest()[:16]
    if record.failures and digest != record.rule_digest and rule.rules != record.items:
        same_pods = [item.pod_selector for item in rule.rules] == [item.pod_selector for item in record.items or ()]
        try:
            record = fitted(replace(record, items=rule.rules, pods=record.pods if same_pods else ()))
        except RuleError:
            return record
    return replace(record, rule_digest=digest)


def _after_failure(owner: Resource, record: PostRuleRecord, error: RuleError, ctx: Context) -> PostRuleOutcome:
    """Arrange the next try of a post rule that has failed, or give up on it with a Warning."""
    failures, text = record.failures + 1, str(error)[:_MAX_ERROR]
    # A Rule that was deleted along with its owner or its namespace will not come back.
    hopeless = owner.metadata.deletion_timestamp and isinstance(error, MissingRuleError)
    if failures < POST_ATTEMPTS and not hopeless:
        retry = replace(record, failures=failures, error=text, retry_at=ctx.now() + POST_RETRY_DELAY)
        _await_retry(retry, POST_RETRY_DELAY, ctx)
        return PostRuleOutcome(retry=retry)
    of_run = f" of run {record.run}" if record.run else ""
    message = f"gave up on the post rule{of_run}, so release the application yourself: {text}"
    ctx.log.error(message)
    ctx.warn("PostRuleAbandoned", message)
    return PostRuleOutcome(abandoned=message)


def _await_retry(record: PostRuleRecord, delay: timedelta, ctx: Context) -> None:
    ctx.warn("PostRuleFailed", describe_retry(record), lasting=True)
    ctx.requeue_after(delay)
