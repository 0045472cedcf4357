"""A cache can be far behind: after a connection fell silent, and in a standby that has just taken over."""

from snapctl import ConflictError, Context, Key, Resource

# An object that comes and goes while a watch is down causes no event. Whoever waits for one that only a
# live read has shown must therefore look again.
UNCACHED_RECHECK_SECONDS = 5


async def confirm_unchanged(cached: Resource, ctx: Context) -> None:
    """For a step that rests on a cached object, but that no guarded write to it precedes."""
    kind, metadata = type(cached), cached.metadata
    live = await ctx.client.get(kind, metadata.name, metadata.namespace)
    if live.metadata.resource_version != metadata.resource_version:
        raise ConflictError(f"{kind.__name__} {Key.of(cached)} has changed since it was cached", 409)
