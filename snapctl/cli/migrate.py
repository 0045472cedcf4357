"""The command `snapctl migrate`, which rewrites stored objects in their kind's newest version."""

import asyncio
from typing import Any

import click

import snapctl
from snapctl.cli.selection import SelectingCommand, select
from snapctl.errors import ConfigError


@click.command(cls=SelectingCommand)
@click.option("--kubeconfig", metavar="FILE", help="[default: $KUBECONFIG, the pod's account, ~/.kube/config]")
@click.option("--context", help="The kubeconfig's context to use.")
def migrate(**options: Any) -> None:
    """Rewrite stored objects in the newest version, and trim the CRD's storedVersions.

    ATTR is a controller or a resource class. Its CRD must be applied, and its conversion webhook running. Run it
    before you remove a version, since it also takes that version out of each object's managedFields.
    """
    from snapctl.deploy.migration import migrate_kind
    from snapctl.runtime.application import Application

    classes = Application(select(options, allow_resources=True).parts).defined_kinds
    if not classes:
        raise ConfigError("these controllers reconcile no kind of their own, so there is nothing to migrate")

    async def migrate_all() -> None:
        async with snapctl.connect(options["kubeconfig"], context=options["context"]) as client:
            for kind in {snapctl.Kind.of(cls).resource: snapctl.Kind.of(cls) for cls in classes}.values():
                count = await migrate_kind(kind, client)
                done = "1 object was rewritten" if count == 1 else f"{count} objects were rewritten"
                click.echo(f"{kind.resource} is stored only as {kind.api_version}: {done}")

    asyncio.run(migrate_all())
