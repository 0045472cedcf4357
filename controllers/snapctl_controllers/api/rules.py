"""Stork's Rule: commands to run in pods. The docstrings become the descriptions in the CRD."""

from collections.abc import Mapping, Sequence

from snapctl import Model, Resource
from snapctl_controllers.api.backups import STORK_VERSION


class RuleAction(Model):
    """One shell command to run in each selected pod."""

    type: str = ""
    """Always command."""
    value: str = ""
    """The command. It is run with sh -c."""
    background: bool | None = None
    """Keep it running until the snapshots are cut. It must call ${WAIT_CMD} when it is ready for them."""
    run_in_single_pod: bool | None = None
    """Run it in only the first pod by name."""


class RuleItem(Model):
    """A selection of pods, and the commands to run in them."""

    pod_selector: Mapping[str, str] = {}
    """The labels of the pods. Left out, every pod of the namespace."""
    container: str = ""
    """The container to run in. Needed if a pod has several, and no default."""
    actions: Sequence[RuleAction] = ()


class Rule(Resource, api_version=STORK_VERSION, plural="rules"):
    """Commands to run in pods, before or after snapshots."""

    rules: Sequence[RuleItem] = ()
