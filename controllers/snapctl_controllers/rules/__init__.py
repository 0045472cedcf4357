"""Running Stork's Rules: commands in pods, which freeze an application before its snapshots and thaw it afterwards.

A caller runs the pre rule, waits until its snapshots are cut, and runs the post rule whatever happened:

    try:
        await run_rule("freeze", namespace, [namespace], ctx, owner_uid=uid)
        ...  # create the snapshots, and wait until they are cut
    finally:
        await end_background(uid)
        await run_rule("thaw", namespace, [namespace], ctx, owner_uid=uid, post=True)
"""

from snapctl_controllers.api.rules import Rule, RuleAction, RuleItem
from snapctl_controllers.rules.background import end_background, waiting_in_background
from snapctl_controllers.rules.execution import RuleError
from snapctl_controllers.rules.runner import PERMISSIONS, check_rule, run_rule

__all__ = [
    "PERMISSIONS",
    "Rule",
    "RuleAction",
    "RuleError",
    "RuleItem",
    "check_rule",
    "end_background",
    "run_rule",
    "waiting_in_background",
]
