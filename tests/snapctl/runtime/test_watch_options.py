"""`fields=` and `transform=` on a `Watch`, and reading the cache by key and by namespace."""

import asyncio
from contextlib import AsyncExitStack

import msgspec
import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from snapctl import Controller, Finalizer, Index, Key, Model, Resource, UnreadableError, Watch, untyped
from snapctl.testing import Cluster
from tests.snapctl.support import LOOSE, Note, Passes, Widget, create_all, loose, note, watches, widget


async def context_of(cluster, stack, **options):
    contexts = []

    async def reconcile(obj, ctx):
        contexts.append(ctx)

    await cluster.client.create(widget("parent"))
    await stack.enter_async_context(cluster.running(Controller(Widget, reconcile, **options)))
    return (await cluster.eventually(lambda: contexts))[0]


@pytest.fixture
async def stack(cluster):
    async with AsyncExitStack() as stack:
        yield stack


def without_data(obj):
    return replace(obj, data={})


async def test_a_field_selector_limits_the_cache_and_the_passes(cluster):
    await create_all(cluster.client, [note("skipped"), note("wanted"), widget("a"), widget("b")])
    seen = []

    async def reconcile(obj, ctx):
        seen.append((obj.metadata.name, ctx.cache[Note].keys()))

    reads = [Watch(Note, fields="metadata.name=wanted")]
    async with cluster.running(Controller(Widget, reconcile, fields="metadata.name!=a", reads=reads)):
        await cluster.eventually(lambda: seen)
    assert seen == [("b", [Key(cluster.namespace, "wanted")])]


@pytest.mark.parametrize(("name", "cached"), [("wanted", 1), ("other", 0)])
async def test_the_next_pass_waits_for_a_write_only_if_it_matches_the_field_selector(cluster, name, cached):
    relay, seen = await cluster.relay(), []

    async def reconcile(obj, ctx):
        seen.append(len(ctx.cache[Note].list()))
        if len(seen) == 1:
            relay.delay(0.5, when=watches)
            await ctx.client.create(note(name))
            ctx.requeue_after(0)

    await cluster.client.create(widget("parent"))
    controller = Controller(Widget, reconcile, reads=[Watch(Note, fields="metadata.name=wanted")])
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        await cluster.eventually(lambda: len(seen) == 2, timeout=12)  # before a bookmark could end the wait
    assert seen == [0, cached]


async def test_a_transform_shapes_the_cache_but_not_what_apply_returns(cluster, stack):
    ctx = await context_of(cluster, stack, owns=[Watch(Note, transform=without_data)])
    first = await ctx.apply(note("child", {"big": "text"}))
    [cached] = await cluster.eventually(lambda: ctx.children(Note))
    assert (cached.data, await ctx.apply(note("child", {"big": "text"}))) == ({}, first)


async def test_one_controllers_transform_does_not_reach_another(cluster):
    seen = {}

    async def reconcile(obj, ctx):
        seen[ctx.client._field_manager] = dict(ctx.cache[Note].get("a").data)

    await create_all(cluster.client, [note("a", {"k": "v"}), widget("a")])
    small = Controller(Widget, reconcile, name="small", reads=[Watch(Note, transform=without_data)])
    async with cluster.running(small, Controller(Widget, reconcile, name="whole", reads=[Note])):
        await cluster.eventually(lambda: seen == {"small": {}, "whole": {"k": "v"}})


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"owns": [Note], "reads": [Watch(Note, transform=without_data)]}, "two different transforms"),
        ({"fields": "status.phase=Running", "finalizer": Finalizer("a.io/b", Passes())}, "could never be deleted"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(options, text):
    with pytest.raises(ValueError, match=text):
        Controller(Widget, Passes(), **options)


async def test_the_cache_is_read_by_key_and_the_context_knows_its_namespace(cluster, stack):
    made = await cluster.client.create(note("a"))
    ctx = await context_of(cluster, stack, reads=[Note])
    assert ctx.namespace == cluster.namespace
    assert (ctx.cache[Note].get(Key.of(made)), ctx.cache[Note].get(Key("other", "a"))) == (made, None)
    with pytest.raises(TypeError, match="has its own namespace"):
        ctx.cache[Note].get(Key.of(made), "other")


class Size(Model):
    size: int


class Strict(Resource, api_version=LOOSE.api_version, kind="Loose", plural="looses", view=True):
    spec: Size


async def test_an_unreadable_object_does_not_fail_an_index_lookup_in_another_namespace(cluster, control_plane, stack):
    by_size = Index(Strict, lambda obj: [obj.spec.size])
    async with Cluster(control_plane) as far:
        await asyncio.gather(
            far.client.create(loose("bad", spec={"size": "huge"})),
            far.client.create(loose("theirs", spec={"size": 1})),
            cluster.client.create(loose("ours", spec={"size": 1})),
        )
        reads = [Watch(Strict, namespaces=[cluster.namespace, far.namespace])]
        cache = (await context_of(cluster, stack, reads=reads, indexes=[by_size])).cache[Strict]
        assert [each.metadata.name for each in cache.by(by_size, 1, namespace=cluster.namespace)] == ["ours"]
        assert cache.keys_by(by_size, 1, namespace=far.namespace) == [Key(far.namespace, "theirs")]
        for namespace in (None, far.namespace):
            with pytest.raises(UnreadableError, match="bad cannot be indexed"):
                cache.by(by_size, 1, namespace=namespace)


async def test_an_unreadable_object_that_is_deleted_gets_an_event_that_names_the_finalizer(cluster):
    cleaned = Passes()
    obj = await cluster.client.create(loose("a", spec={"size": 1}))
    async with cluster.running(Controller(Strict, Passes(), finalizer=Finalizer("example.com/hold", cleaned))):
        await cluster.wait_for(LOOSE, "a", lambda found: found["metadata"]["finalizers"])
        await cluster.client.delete(await cluster.client.patch(obj, {"spec": {"size": "huge"}}))

        async def advice():
            return [each["message"] for each in await cluster.events(obj) if "example.com/hold" in each["message"]]

        [message] = await cluster.eventually(advice)
        assert "correct the object" in message and "kubectl edit" in message and "$.spec.size" in message
        await cluster.client.patch(obj, {"spec": {"size": 1}})
        await cluster.wait_gone(LOOSE, "a")
    assert cleaned == ["a"]


@pytest.mark.parametrize("fields", ["spec.nodeName=", "spec.nodeName==", "spec.nodeName!=node-1"])
def test_a_finalizer_refuses_a_node_selector_that_scheduling_would_end(fields):
    async def nothing(obj, ctx):
        pass

    options = {"finalizer": Finalizer("example.com/hold", nothing)}
    Controller(untyped("v1", "Pod"), nothing, fields="spec.nodeName==node-1, metadata.name!=a", **options)
    with pytest.raises(ValueError, match="could never be deleted"):
        Controller(untyped("v1", "Pod"), nothing, fields=fields, **options)


async def test_a_transform_that_drops_the_owners_of_a_child_is_named(cluster):
    def without_owners(child):
        return msgspec.structs.replace(child, metadata=msgspec.structs.replace(child.metadata, owner_references=()))

    async def reconcile(obj, ctx):
        await ctx.apply(note("child"))

    await cluster.client.create(widget("a"))
    with capture_logs() as logs:
        async with cluster.running(Controller(Widget, reconcile, owns=[Watch(Note, transform=without_owners)])):
            await cluster.eventually(lambda: "must keep the owner references" in str(logs))
