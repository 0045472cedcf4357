"""Waiting for Warning events."""

from snapctl.runtime.lasting_warnings import RENEW_AFTER


async def warned(cluster, obj, reason):
    """The message of the object's latest Warning with this reason, once there is one."""
    event = (await cluster.eventually(lambda: cluster.events(obj, reason)))[-1]
    assert event["type"] == "Warning"
    return event["message"]


async def warned_again(cluster, obj, reason):
    """Let the object's Warning expire, and wait until it is back."""
    await warned(cluster, obj, reason)
    for event in await cluster.events(obj, reason):
        await cluster.client.delete({"apiVersion": "v1", "kind": "Event", "metadata": event["metadata"]})
    cluster.clock.advance(RENEW_AFTER + 601)
    return await warned(cluster, obj, reason)
