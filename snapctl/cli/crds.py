"""The command `snapctl crds`, which prints CRDs."""

from typing import Any

import click

from snapctl.cli.output import echo_manifests
from snapctl.cli.selection import SelectingCommand, select
from snapctl.errors import ConfigError


@click.command(cls=SelectingCommand)
@click.option("--name", help="As for manifests. A conversion webhook is at that Deployment's Service.")
@click.option("--namespace", "-n", default="default", show_default=True, help="As for manifests.")
def crds(**options: Any) -> None:
    """Print the CRDs of controllers, for kubectl apply.

    ATTR may also be a resource class.
    """
    from snapctl.deploy.crds import crds_of

    selection = select(options, allow_resources=True)
    definitions = crds_of(selection.parts, options["name"], options["namespace"])
    if not definitions:
        raise ConfigError("these controllers reconcile no kind of their own, so they need no CRD")
    echo_manifests(definitions)
