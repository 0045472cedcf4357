"""The command `snapctl manifests`, which prints RBAC and a Deployment."""

import re
from typing import Any

import click

from snapctl.cli.output import echo_manifests
from snapctl.cli.run import SHARDS, namespaces_in, warn_of_idle_shards
from snapctl.cli.selection import SelectingCommand, Selection, select
from snapctl.model.text import DNS_LABEL


@click.command(cls=SelectingCommand)
@click.option("--name", help="Of the account, the Deployment and its Lease. [default: the first controller's]")
@click.option("--namespace", "-n", default="default", show_default=True, help="Where they go.")
@click.option("--watch-namespace", multiple=True, metavar="A,B", help="Work, and have rights, only in these.")
@click.option("--image", help="An image with snapctl and MODULE in it. [default: NAME:latest]")
@click.option("--webhook-cert-secret", metavar="NAME", help="Mount this Secret's certificate, and make none.")
@SHARDS
def manifests(**options: Any) -> None:
    """Print least-privilege RBAC and a Deployment, and a Service if there are webhooks."""
    from snapctl.deploy.deployment import deployment
    from snapctl.deploy.rbac import rbac
    from snapctl.deploy.webhooks import CERT_DIR, with_webhooks
    from snapctl.runtime.application import Application
    from snapctl.webhooks.settings import WebhookServer

    selection = select(options)
    application = Application(selection.parts)
    name = options["name"] or application.name
    home, watched = options["namespace"], namespaces_in(options["watch_namespace"])
    for label in (name, home, *watched):
        if not re.fullmatch(DNS_LABEL, label):
            raise click.UsageError(f"{label!r} is no valid name; use up to 63 lower-case letters, digits and dashes")
    arguments = [*options["targets"], *(f"--namespace={namespace}" for namespace in watched)]
    if options["controllers"] is not None:
        arguments.append(f"--controllers={options['controllers']}")
    for flag, value in options["plugin_flags"].items():
        arguments.append(f"--{flag}={str(value).lower() if isinstance(value, bool) else value}")
    lease, *others = leases = _leases(name, selection)
    arguments += [f"--leader-election-id={lease}", *(f"--leader-election-also={other}" for other in others)]
    if shards := options["shards"]:
        warn_of_idle_shards(selection, shards)
        arguments.append(f"--shards={shards}")
    server, secret = None, options["webhook_cert_secret"]
    if application.serves_webhooks:
        server = WebhookServer(name, namespace=home, cert_dir=secret and CERT_DIR)
        arguments += [f"--webhook-name={name}", *([f"--webhook-cert-dir={CERT_DIR}"] if secret else [])]
    rights = rbac(selection.parts, name, home, leases, watched, server, shards)
    workload = deployment(name, home, options["image"] or f"{name}:latest", arguments)
    echo_manifests(with_webhooks(rights, workload, application, server, secret) if server else [*rights, workload])


def _leases(name: str, selection: Selection) -> list[str]:
    """The Leases that the leader of the Deployment `name` holds, its main one first.

    In a rolling update, old and new pods must share a Lease, or both would lead. `NAME-leader` is the same for every
    choice of controllers. `selection.lease` is the one that a pod holds if its arguments name none.
    """
    return list(dict.fromkeys(filter(None, [selection.wanted_lease, f"{name}-leader", selection.lease])))
