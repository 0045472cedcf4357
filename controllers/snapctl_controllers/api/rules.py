"""Stork's Rule."""

from collections.abc import Mapping, Sequence

from snapctl import Model, Resource
from snapctl_controllers.api.backups import STORK_VERSION


class RuleAction(Model):
    """One command."""

    type: str = ""
    """Always command."""
    value: str = ""
    """It is run with sh -c."""
    background: bool | None = None
    """Keep it running until the snapshots are cut. It must call ${WAIT_CMD} when it is ready for them."""
    run_in_single_pod: bool | None = None
    """Run it in only the first pod by name."""


class RuleItem(Model):
    """Commands for some pods."""

    pod_selector: Mapping[str, str] = {}
    """The labels of the pods. Left out, every pod of the namespace."""
    container: str = ""
    """Needed if a pod has several, and no default."""
    actions: Sequence[RuleAction] = ()


class Rule(Resource, api_version=STORK_VERSION, plural="rules"):
    """Commands to run in pods, before or after snapshots."""

    rules: Sequence[RuleItem] = ()
