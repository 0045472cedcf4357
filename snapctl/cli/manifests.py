"""`snapctl manifests`."""

import re
from typing import Any

import click
from click.core import ParameterSource

from snapctl.cli.output import echo_manifests
from snapctl.cli.run import namespaces_in
from snapctl.cli.selection import SelectingCommand, select

_OWN = ("targets", "name", "namespace", "watch_namespace", "image")


@click.command(cls=SelectingCommand)
@click.option("--name", help="Of the account and the Deployment. [default: the first controller's]")
@click.option("--namespace", "-n", default="default", show_default=True, help="Where they go.")
@click.option("--watch-namespace", multiple=True, metavar="A,B", help="Work, and have rights, only in these.")
@click.option("--image", help="An image with snapctl and MODULE in it. [default: NAME:latest]")
@click.pass_context
def manifests(ctx: click.Context, /, **options: Any) -> None:
    """Print least-privilege RBAC and a Deployment."""
    from snapctl.deploy.deployment import deployment
    from snapctl.deploy.rbac import rbac

    selection = select(options)
    name = options["name"] or re.sub(r"[^a-z0-9]+", "-", selection.controllers[0].name.lower())
    home, watched = options["namespace"], namespaces_in(options["watch_namespace"])
    for label in (name, home, *watched):
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", label):
            raise click.UsageError(f"{label!r} is no valid name; use up to 63 lower-case letters, digits and dashes")
    arguments = [*options["targets"], *(f"--namespace={namespace}" for namespace in watched)]
    arguments += [
        f"--{flag.replace('_', '-')}={str(value).lower() if isinstance(value, bool) else value}"
        for flag, value in options.items()
        if flag not in _OWN and ctx.get_parameter_source(flag) is ParameterSource.COMMANDLINE
    ]
    echo_manifests(
        [
            *rbac(selection.controllers, name, home, selection.lease, watched),
            deployment(name, home, options["image"] or f"{name}:latest", arguments),
        ]
    )
