"""Stork's Rules: commands in pods, before and after snapshots."""

from snapctl_controllers.rules.background import end_background, waiting_in_background
from snapctl_controllers.rules.execution import RuleError
from snapctl_controllers.rules.runner import PERMISSIONS, check_rule, run_rule

__all__ = ["PERMISSIONS", "RuleError", "check_rule", "end_background", "run_rule", "waiting_in_background"]
