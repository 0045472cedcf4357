"""Printing manifests."""

from collections.abc import Iterable
from typing import Any

import click


def echo_manifests(manifests: Iterable[dict[str, Any]]) -> None:
    """Print manifests on standard output as YAML documents, without anchors."""
    import yaml

    class Dumper(yaml.SafeDumper):
        """A YAML writer that repeats a shared value instead of writing an alias."""

        def ignore_aliases(self, data: object) -> bool:
            return True

    click.echo(yaml.dump_all(manifests, Dumper=Dumper, sort_keys=False, explicit_start=True, width=120), nl=False)
