"""Names from the cluster, for the shell's Tab key."""

import asyncio
from collections.abc import Sequence

import click

from snapctl import SnapctlError, metadata_only
from snapctl_controllers.commands.common.session import KINDS, Session, run
from snapctl_controllers.commands.common.targets import Noun

_PATIENCE_SECONDS = 5


def targets(ctx: click.Context, nouns: Sequence[Noun], before: Sequence[str], incomplete: str) -> list[str]:
    *kind, start = [*before, *incomplete.split("/")]
    if len(kind) > 1:
        return []
    meant = [noun for noun in nouns if not kind or noun.is_called(kind[0])]
    return [incomplete.removesuffix(start) + name for name in names(ctx, meant, start)]


def names(ctx: click.Context, nouns: Sequence[Noun], start: str) -> list[str]:
    """Nothing if the cluster does not answer: an error would land in the middle of the user's line."""

    async def fetch(session: Session) -> list[str]:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            lists = [await session.list(metadata_only(KINDS[noun.kind]), session.namespace) for noun in nouns]
        return [each.metadata.name for found in lists for each in found or ()]

    try:
        found = run(fetch, **{flag: ctx.params.get(flag) for flag in ("kubeconfig", "context", "namespace")})
    except (SnapctlError, TimeoutError):
        return []
    return sorted({name for name in found if name.startswith(start)})
