"""Shell completion of object names, read from the cluster."""

import asyncio
from collections.abc import Sequence

import click

from snapctl import SnapctlError, metadata_only
from snapctl_controllers.commands.common.session import KINDS, Session, run
from snapctl_controllers.commands.common.targets import KindName

_TIMEOUT_SECONDS = 5


def targets(ctx: click.Context, kind_names: Sequence[KindName], before: Sequence[str], incomplete: str) -> list[str]:
    """The completions for an argument written as NAME, KIND/NAME or KIND NAME."""
    *kind, start = [*before, *incomplete.split("/")]
    if len(kind) > 1:
        return []
    meant = [kind_name for kind_name in kind_names if not kind or kind_name.is_called(kind[0])]
    return [incomplete.removesuffix(start) + name for name in names(ctx, meant, start)]


def names(ctx: click.Context, kind_names: Sequence[KindName], start: str) -> list[str]:
    """The names of the objects of these kinds that begin with `start`.

    It returns none if the cluster does not answer, since an error would land in the middle of the user's line.
    """

    async def fetch(session: Session) -> list[str]:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            lists = [
                await session.list(metadata_only(KINDS[kind_name.kind]), session.namespace) for kind_name in kind_names
            ]
        return [each.metadata.name for found in lists for each in found or ()]

    try:
        found = run(fetch, **{flag: ctx.params.get(flag) for flag in ("kubeconfig", "context", "namespace")})
    except (SnapctlError, TimeoutError):
        return []
    return sorted({name for name in found if name.startswith(start)})
