"""A key's next pass sees what its last pass wrote, however far the watches lag."""

import asyncio

import pytest
from kubernetes.client import V1ConfigMap

from snapctl import Controller, ObjectMeta, Watch, metadata_only, untyped
from tests.snapctl.support import (
    FINALIZER,
    Note,
    Widget,
    WidgetStatus,
    create_all,
    note,
    watches,
    widget,
    writes,
)

LAG = 0.5
PICKED = {"pick": "me"}
PICKED_NOTES = Watch(Note, labels=PICKED)


async def second_pass_sees(cluster, write, read, reads, arrange=lambda relay: None):
    relay, seen, go = await cluster.relay(), [], asyncio.Event()

    async def reconcile(obj, ctx):
        await go.wait()
        seen.append(read(ctx.cache))
        if len(seen) == 1:
            ctx.requeue_after(0)
            await write(ctx)

    await cluster.client.create(widget("parent"))
    controller = Controller(Widget, reconcile, reads=reads, timeout=3)
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        relay.delay(LAG, when=watches)
        arrange(relay)
        go.set()
        await cluster.eventually(lambda: len(seen) > 1, timeout=20)  # well within the patience for a lost write
    return seen[:2]


def old(ctx):
    return ctx.cache[Note].get("old")


def texts(cache):
    return {each.metadata.name: each.data.get("text") for each in cache[Note].list()}


async def create_and_delete(ctx):
    await ctx.client.delete(await ctx.client.create(note("new")))
    await ctx.client.create(note("last"))


async def replace(ctx):
    await ctx.client.delete(old(ctx))
    await ctx.client.create(note("old", {"text": "b"}))


async def delete_what_only_the_server_has(ctx):
    await ctx.client.request(
        "POST", f"/api/v1/namespaces/{ctx.client.namespace}/configmaps", body={"metadata": {"name": "new"}}
    )
    await ctx.client.delete(await ctx.client.get(Note, "new"))
    await ctx.client.delete(old(ctx))


VERBS = {
    "create": (lambda ctx: ctx.client.create(note("new")), {"old": "a", "new": None}),
    "apply": (lambda ctx: ctx.client.apply(note("old", {"text": "b"}), force=True), {"old": "b"}),
    "apply a child": (lambda ctx: ctx.apply(note("new")), {"old": "a", "new": None}),
    "patch": (lambda ctx: ctx.client.patch(old(ctx), {"data": {"text": "b"}}), {"old": "b"}),
    "patch nothing": (lambda ctx: ctx.client.patch(old(ctx), {"data": {"text": "a"}}), {"old": "a"}),
    "delete": (lambda ctx: ctx.client.delete(old(ctx)), {}),
    "create and delete": (create_and_delete, {"old": "a", "last": None}),
    "replace": (replace, {"old": "b"}),
    "delete what is not cached yet": (delete_what_only_the_server_has, {}),
}


@pytest.mark.parametrize("verb", VERBS)
async def test_the_next_pass_sees_the_write(cluster, verb):
    write, expected = VERBS[verb]
    await cluster.client.create(note("old", {"text": "a"}))
    assert await second_pass_sees(cluster, write, texts, [Note]) == [{"old": "a"}, expected]


@pytest.mark.parametrize("verb", ["create", "patch", "delete"])
async def test_the_next_pass_sees_a_write_whose_answer_was_lost(cluster, verb):
    write, expected = VERBS[verb]
    await cluster.client.create(note("old", {"text": "a"}))
    seen = await second_pass_sees(cluster, write, texts, [Note], lambda relay: relay.drop_reply(when=writes))
    assert seen == [{"old": "a"}, expected]


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda ctx: ctx.client.create(note("new", labels=PICKED)), {"old", "new"}),
        (lambda ctx: ctx.client.create(note("new")), {"old"}),
        (lambda ctx: ctx.client.create(note(generate_name="far-", namespace="default", labels=PICKED)), {"old"}),
        (lambda ctx: ctx.client.patch(old(ctx), {"metadata": {"labels": None}}), set()),
        (lambda ctx: ctx.client.patch(note("plain"), {"metadata": {"labels": PICKED}}), {"old", "plain"}),
    ],
    ids=["inside", "outside", "another namespace", "leaving", "entering"],
)
async def test_a_label_scoped_cache_waits_only_for_what_it_will_show(cluster, write, expected):
    await create_all(cluster.client, [note("old", labels=PICKED), note("plain")])
    assert await second_pass_sees(cluster, write, lambda cache: set(texts(cache)), [PICKED_NOTES]) == [
        {"old"},
        expected,
    ]


async def test_every_view_of_the_kind_shows_the_write(cluster):
    views = [V1ConfigMap, untyped("v1", "ConfigMap"), metadata_only(Note)]
    seen = await second_pass_sees(
        cluster, lambda ctx: ctx.client.create(note("new")), lambda cache: [len(cache[v].list()) for v in views], views
    )
    assert seen == [[0, 0, 0], [1, 1, 1]]


async def test_the_next_pass_sees_the_status(cluster):
    seen = await second_pass_sees(
        cluster, lambda ctx: ctx.set_status(WidgetStatus(count=1)), lambda cache: cache[Widget].get("parent").status, []
    )
    assert seen == [None, WidgetStatus(count=1, conditions=())]


async def test_the_next_pass_sees_a_deletion_that_a_finalizer_holds(cluster):
    await cluster.client.create(note("old", finalizers=[FINALIZER]))
    before, after = await second_pass_sees(
        cluster, lambda ctx: ctx.client.delete(old(ctx)), lambda cache: cache[Note].get("old").metadata, [Note]
    )
    assert (before.deletion_timestamp, bool(after.deletion_timestamp)) == (None, True)


@pytest.mark.parametrize("kind", [Note, Widget])
async def test_the_next_pass_sees_that_removing_the_last_finalizer_deleted_the_object(cluster, kind):
    held = kind(metadata=ObjectMeta(name="old", finalizers=[FINALIZER], labels=PICKED))
    await cluster.client.delete(await cluster.client.create(held))
    view = metadata_only(kind)
    relay, seen = await cluster.relay(), []

    async def reconcile(obj, ctx):
        seen.append(found := ctx.cache[view].get("old"))
        if found:
            relay.delay(LAG, when=watches)
            await ctx.client.change_finalizers(found, remove=[FINALIZER])
            ctx.requeue_after(0)

    await cluster.client.create(widget("parent"))
    controller = Controller(Widget, reconcile, labels="!pick", reads=[view])
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        await cluster.eventually(lambda: len(seen) > 1)
    assert seen[1] is None


@pytest.mark.parametrize("answer", ["arrives", "is lost"])
async def test_a_lagging_watch_does_not_lead_to_a_second_generated_child(cluster, answer):
    relay, seen = await cluster.relay(), []

    async def reconcile(obj, ctx):
        seen.append(len(ctx.cache[Note].list()))
        if not seen[-1]:
            relay.delay(2, when=watches)
            ctx.requeue_after(0)
            await ctx.client.create(note(generate_name="child-"))

    if answer == "is lost":
        relay.drop_reply(when=writes, times=1)
    await cluster.client.create(widget("parent"))
    async with cluster.running(Controller(Widget, reconcile, reads=[Note]), client=await cluster.connect(via=relay)):
        await cluster.eventually(lambda: len(seen) > 1)
    assert len(await cluster.client.list(Note, cluster.namespace)) == 1


async def test_a_key_that_waits_for_the_cache_holds_no_worker(cluster):
    relay, passes = await cluster.relay(), []

    async def reconcile(obj, ctx):
        passes.append(obj.metadata.name)
        if obj.metadata.name == "waits":
            relay.delay(60, when=lambda request: watches(request) and request.resource == "configmaps")
            await ctx.client.create(note("new"))
            ctx.requeue_after(0)

    await cluster.client.create(widget("waits"))
    controller = Controller(Widget, reconcile, reads=[Note], workers=1)
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        await cluster.wait_for(Note, "new")
        await cluster.client.create(widget("other"))
        await cluster.eventually(lambda: "other" in passes)
    assert passes == ["waits", "other"]


@pytest.mark.parametrize("code", [410, 500])
async def test_a_failed_look_up_after_a_lost_answer_is_retried(cluster, code):
    def arrange(relay):
        relay.drop_reply(when=writes, times=1)
        relay.fail(code, when=lambda request: request.verb == "list", times=2)

    seen = await second_pass_sees(
        cluster, lambda ctx: ctx.client.create(note(generate_name="child-")), lambda c: len(texts(c)), [Note], arrange
    )
    assert seen == [0, 1]
