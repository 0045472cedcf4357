"""The command `snapctl import`, which prints typed classes for kinds that are defined elsewhere."""

import asyncio
from typing import IO

import click


@click.command("import")
@click.argument("resources", nargs=-1, metavar="[RESOURCE]...")
@click.option("--filename", "-f", "files", type=click.File("rb"), multiple=True, help="CRDs; - is standard input.")
@click.option("--api-version", default="", metavar="VERSION", help="[default: the stored or the preferred one]")
@click.option("--kubeconfig", metavar="FILE", help="[default: $KUBECONFIG, the pod's account, ~/.kube/config]")
@click.option("--context", help="The kubeconfig's context to use.")
def import_kinds(
    resources: tuple[str, ...],
    files: tuple[IO[bytes], ...],
    api_version: str,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Print a module of typed classes for CRDs, or for kinds that the cluster serves.

    RESOURCE is written as for kubectl: pods, deploy or certificates.cert-manager.io.
    """
    from snapctl.cli.importing.module import module_text
    from snapctl.cli.importing.sources import kinds_in_cluster, kinds_in_file

    if not resources and not files:
        raise click.UsageError("name a RESOURCE such as pods, or a file of CRDs with -f")
    version = api_version.rpartition("/")[2]
    kinds = [kind for file in files for kind in kinds_in_file(file.read(), getattr(file, "name", "-"), version)]
    if resources:
        names = [name for each in resources for name in each.split(",") if name]
        kinds += asyncio.run(kinds_in_cluster(names, version, kubeconfig, context))
    click.echo(module_text(kinds).encode(), nl=False)
