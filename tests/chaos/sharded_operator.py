"""A sharded operator that logs each pass, and that can be told to die at a step of a hand-over.

For each value of a note's `want`, it makes one child with a generated name. So a stale cache shows as a second child.
"""

import asyncio
import json
import os
import signal
import time
from contextlib import asynccontextmanager, suppress

from snapctl import ConfigError, Controller, Finalizer, ObjectMeta, Resource
from snapctl.runtime.election.shards import Shards
from snapctl.runtime.shard_work import ShardedControllers
from tests.snapctl.support import FINALIZER, Note

LABEL = "chaos.snapctl.io/sharded"
STEPS = {
    "won": (ShardedControllers, "list_again"),
    "listing": (ShardedControllers, "wait_until_current"),
    "listed": (ShardedControllers, "begin"),
    "draining": (ShardedControllers, "finish"),
    "drained": (Shards, "_let_go"),
    "released": (ShardedControllers, "keep_only"),
}


class Child(Resource, api_version="v1", kind="Secret"):
    pass


def say(**fields):
    os.write(1, f"\n@{json.dumps({'at': time.monotonic(), **fields})}\n".encode())


async def reconcile(note, ctx):
    say(what="start", namespace=ctx.namespace)
    try:
        with suppress(ConfigError):
            if ctx.cache[Note].get("note", note.data["neighbour"]) is None:
                say(what="looked absent", namespace=note.data["neighbour"])
        labels = {LABEL: "", "want": note.data["want"]}
        is_missing = not ctx.cache[Child].keys(ctx.namespace, labels=labels)
        await asyncio.sleep(0.2)
        if is_missing:
            await ctx.client.create(Child(metadata=ObjectMeta(generate_name="child-", labels=labels)))
        await ctx.client.patch(Child(metadata=ObjectMeta(name="tick")), {"stringData": {"at": repr(time.monotonic())}})
        ctx.requeue_after(0.05)
    finally:
        say(what="end", namespace=ctx.namespace)


async def clean_up(note, ctx):
    say(what="looked deleted", namespace=ctx.namespace)


@asynccontextmanager
async def lifespan(runtime):
    for informer in runtime.cache[Note].informers:
        informer.add_event_handler(on_delete=lambda it: say(what="looked deleted", namespace=it.metadata.namespace))
    yield


def die_when_told(folder):
    """The first process to reach a step for which the folder has a file removes the file, and dies."""

    def guard(order, carry_out):
        def die_or_carry_out(*arguments):
            with suppress(FileNotFoundError):
                order.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            return carry_out(*arguments)

        return die_or_carry_out

    for step, (cls, name) in STEPS.items():
        setattr(cls, name, guard(folder / f"die-{step}", getattr(cls, name)))


controller = Controller(
    Note,
    reconcile,
    labels=LABEL,
    reads=[Child],
    finalizer=Finalizer(FINALIZER, clean_up),
    lifespan=lifespan,
    sharded="namespace",
)
