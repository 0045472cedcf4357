"""`ctx.warn(..., lasting=True)`."""

from datetime import timedelta

from snapctl import Controller, SnapctlError
from tests.snapctl.support import Widget, results, widget


async def counts(cluster, obj):
    """How often each warning was sent."""
    return {each["reason"]: each["count"] for each in await cluster.events(obj) if each["type"] == "Warning"}


async def test_it_is_sent_once_renewed_after_it_expired_and_dropped_with_its_state(cluster):
    async def reconcile(obj, ctx):
        if obj.spec.size == 4:
            raise SnapctlError("this pass learns nothing")
        if obj.spec.size > 1:
            ctx.warn("TooBig", "make it smaller", lasting=True)
        ctx.event("Seen", f"generation {obj.metadata.generation}")

    async def resize(size):
        """Returns the warnings, after a pass has seen the change and its events have been sent."""
        generation = (await cluster.client.patch(obj, {"spec": {"size": size}})).metadata.generation

        async def seen():
            return any(each["message"] == f"generation {generation}" for each in await cluster.events(obj))

        await cluster.eventually(seen)
        return await counts(cluster, obj)

    obj = await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile), resync=0) as manager:
        assert [await resize(2), await resize(3)] == [{"TooBig": 1}] * 2
        await cluster.client.patch(obj, {"spec": {"size": 4}})
        await cluster.eventually(lambda: results(manager, "error"))
        assert await resize(2) == {"TooBig": 1}

        await cluster.client.delete((await cluster.events(obj, "TooBig"))[0])  # as the server does after an hour
        cluster.clock.advance(timedelta(minutes=26))
        assert await cluster.eventually(lambda: counts(cluster, obj)) == {"TooBig": 2}

        assert await resize(1) == {"TooBig": 2}
        assert await resize(2) == {"TooBig": 3}  # it is news again
        await resize(1)
        cluster.clock.advance(timedelta(hours=1))
        assert await resize(0) == {"TooBig": 3}


async def test_renewals_are_not_lost_to_the_limit_on_events(cluster):
    reasons = [f"Problem{n}" for n in range(20)]

    async def reconcile(obj, ctx):
        for reason in reasons:
            ctx.warn(reason, "it lasts", lasting=True)

    async def all_sent(times):
        return await counts(cluster, obj) == dict.fromkeys(reasons, times)

    obj = await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile), resync=0):
        await cluster.eventually(lambda: all_sent(1))
        cluster.clock.advance(timedelta(minutes=26))
        await cluster.eventually(lambda: all_sent(2))
