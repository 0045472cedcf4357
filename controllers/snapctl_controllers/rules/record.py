"""Reading and writing the annotation in which a schedule or a backup keeps the post rule that it has yet to run."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from snapctl import Context, Key, NotFoundError, ObjectMeta, Resource
from snapctl_controllers.api.keys import POST_RULE
from snapctl_controllers.api.records import PostRuleRecord
from snapctl_controllers.rules.execution import RuleError

Owner = TypeVar("Owner", bound=Resource)

# All the annotations of an object may have 256 KiB together.
MAX_BYTES = 200 * 2**10


def read(owner: ObjectMeta) -> PostRuleRecord | None:
    """The object's record, unless it has none that can be parsed and that was written for this very object."""
    if POST_RULE not in owner.annotations:
        return None
    try:
        record = msgspec.json.decode(owner.annotations[POST_RULE], type=PostRuleRecord)
    except msgspec.DecodeError:
        return None
    return record if record.owner == owner.uid else None


def fitted(record: PostRuleRecord) -> PostRuleRecord:
    """The record, without its pods if it is too large for an annotation. Raises `RuleError` if it still is."""
    for candidate in (record, replace(record, pods=())):
        if len(msgspec.json.encode(candidate)) <= MAX_BYTES:
            return candidate
    raise RuleError(
        f"the post rule and the names of its namespaces exceed {MAX_BYTES // 2**10} KiB, so they cannot be recorded; "
        "shorten the Rule, or cover fewer namespaces"
    )


async def write(owner: Owner, record: PostRuleRecord | None, ctx: Context, *, finalizer: bool = False) -> Owner:
    """Store a record, with its finalizer if asked, or remove both. Raises `ConflictError` if the owner has changed."""
    changes: dict[str, Any] = {"annotations": {POST_RULE: record and msgspec.json.encode(record).decode()}}
    if record is None or finalizer:
        others = [name for name in owner.metadata.finalizers if name != POST_RULE]
        changes["finalizers"] = [*others, POST_RULE] if record else others
    return await ctx.client.patch(owner, {"metadata": changes}, guard=True)


async def live(owner: Owner, ctx: Context) -> Owner:
    """Read the owner afresh: rules take long, and an edit meanwhile must not make one run twice.

    Raises `NotFoundError` if another object has taken its name.
    """
    current = await ctx.client.get(type(owner), Key.of(owner))
    if current.metadata.uid != owner.metadata.uid:
        raise NotFoundError(f"{type(owner).__name__} {Key.of(owner)} has been replaced", 404)
    return current
