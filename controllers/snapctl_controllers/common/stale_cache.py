"""Live reads for steps that must not trust the cache.

A cache can be far behind: after a connection fell silent, and in a standby that has just taken over.
"""

from snapctl import ConflictError, Context, Key, Resource
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT, RESTORING_CLAIMS_BY_NAMESPACE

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


async def restoring_claims(namespace: str, ctx: Context) -> list[Claim]:
    """The pending claims that restore from a snapshot, as the API server has them. It needs their index."""
    return await ctx.cache[Claim].by_live(RESTORING_CLAIMS_BY_NAMESPACE, namespace, namespace=namespace)


async def list_restoring_claims(namespace: str | None, ctx: Context) -> list[Claim]:
    """The same from a list of every claim, for the rare cases that no cache covers. None means every namespace."""
    return [claim async for claim in ctx.client.iterate(Claim, namespace) if PENDING_CLAIMS_BY_SNAPSHOT.values(claim)]
