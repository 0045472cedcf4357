"""The command `snapctl dev`, which runs a local control plane."""

import asyncio
import shlex
import signal
from typing import Any

import click

from snapctl.cli.selection import SelectingCommand, select


@click.command(cls=SelectingCommand)
def dev(**options: Any) -> None:
    """Keep a local control plane up, and print its kubeconfig.

    The CRDs of the named controllers are installed. Pods never run on it, and nothing is kept after Ctrl-C.
    """
    from snapctl.deploy.crds import crds_of
    from snapctl.testing import Cluster, ControlPlane

    selection = select(options, allow_resources=True)
    definitions = crds_of(selection.parts)

    async def install(plane: ControlPlane) -> None:
        async with Cluster(plane, "default") as cluster:
            await cluster.install(*definitions)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo("Starting etcd, kube-apiserver and kube-controller-manager...", err=True)
    with ControlPlane() as plane:
        asyncio.run(install(plane))
        try:
            click.echo(f"Ready at {plane.url}; Ctrl-C stops it. In another terminal, run:", err=True)
            click.echo(f"export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}")
            while True:
                signal.pause()
        except KeyboardInterrupt:
            click.echo("Stopping.", err=True)
