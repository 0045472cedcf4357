"""Shell completion of object names, read from the cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

import click

from snapctl import SnapctlError, metadata_only
from snapctl_controllers.commands.common.applications import read_application
from snapctl_controllers.commands.common.session import KINDS, Session, run
from snapctl_controllers.commands.common.targets import KindName, parse_target
from snapctl_controllers.commands.common.timeline import read_catalogue

_TIMEOUT_SECONDS = 5


def targets(ctx: click.Context, kind_names: Sequence[KindName], before: Sequence[str], incomplete: str) -> list[str]:
    """The completions for an argument written as NAME, KIND/NAME or KIND NAME."""
    *kind, start = [*before, *incomplete.split("/")]
    if len(kind) > 1:
        return []
    meant = [kind_name for kind_name in kind_names if kind_name.is_meant(kind)]
    return [incomplete.removesuffix(start) + name for name in names(ctx, meant, start)]


def names(ctx: click.Context, kind_names: Sequence[KindName], start: str) -> list[str]:
    """The names of the objects of these kinds that begin with `start`."""

    async def fetch(session: Session) -> list[str]:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            lists = [
                await session.list(metadata_only(KINDS[kind_name.kind]), session.namespace) for kind_name in kind_names
            ]
        return [each.metadata.name for found in lists for each in found or ()]

    return _starting_with(start, fetch, ctx)


def points(ctx: click.Context, words: Sequence[str], kind_names: Sequence[KindName], start: str) -> list[str]:
    """The names of the usable snapshots, groups and sets of the target that `words` name."""

    async def fetch(session: Session) -> list[str]:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            application = await read_application(session, parse_target(words, kind_names))
            found = (await read_catalogue(session)).points(application)
        return [each.name for each in found if each.usable and not each.lacks(application.names)]

    return _starting_with(start, fetch, ctx)


def _starting_with(start: str, fetch: Callable[[Session], Awaitable[list[str]]], ctx: click.Context) -> list[str]:
    """It returns none if the cluster does not answer, since an error would land in the middle of the user's line."""
    try:
        found = run(fetch, **{flag: ctx.params.get(flag) for flag in ("kubeconfig", "context", "namespace")})
    except (SnapctlError, TimeoutError, click.UsageError):
        return []
    return sorted({name for name in found if name.startswith(start)})
