"""Live reads for steps that must not trust the cache.

A cache can be far behind: after a connection fell silent, and in a standby that has just taken over.
"""

from snapctl import ConflictError, Context, Key, Resource
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT

# An object that comes and goes while a watch is down causes no event. Whoever waits for one that only a
# live read has shown must therefore look again.
UNCACHED_RECHECK_SECONDS = 5


async def confirm_unchanged(cached: Resource, ctx: Context) -> None:
    """Raise `ConflictError` unless the cached object is still the server's current version.

    Call it before a step that depends on the object, when no guarded write to the object comes first.
    """
    kind, metadata = type(cached), cached.metadata
    live = await ctx.client.get(kind, Key.of(cached))
    if live.metadata.resource_version != metadata.resource_version:
        raise ConflictError(f"{kind.__name__} {Key.of(cached)} has changed since it was cached", 409)


async def list_restoring_claims(namespace: str | None, ctx: Context) -> list[Claim]:
    """List, from the API server, the pending claims that restore from a snapshot. None means every namespace."""
    return [claim async for claim in ctx.client.iterate(Claim, namespace) if PENDING_CLAIMS_BY_SNAPSHOT.values(claim)]
