"""Failures that other controller libraries have had, each at the level of a running controller."""

import asyncio

import pytest
from kubernetes.client import V1ObjectMeta, V1Secret

from snapctl import (
    Controller,
    Manager,
    Model,
    Resource,
    SnapctlError,
    UnreachableError,
    UnreadableError,
    metadata_only,
)
from tests.snapctl.support import (
    LOOPBACK,
    LOOSE,
    Note,
    Passes,
    Widget,
    create_all,
    fetch,
    grant,
    in_background,
    loose,
    metric,
    note,
    probe_says,
    widget,
)


async def test_after_connections_go_silent_a_write_times_out_and_a_new_object_is_reconciled(cluster):
    relay, passes = await cluster.relay(), Passes()
    client = await cluster.connect(via=relay, deadline=2)
    await client.list(Note, cluster.namespace)  # leaves a connection in the pool
    async with cluster.running(Controller(Note, passes), client=client):
        relay.silence()
        await cluster.client.create(note("late"))
        with pytest.raises(UnreachableError, match="no answer in time"):
            await client.create(note("lost"))
        await cluster.eventually(lambda: passes == ["late"])


async def test_without_the_watch_verb_it_is_unready_says_why_and_recovers_once_granted(cluster):
    await grant(cluster, "configmaps", "list")
    await cluster.client.create(note("a"))
    client, passes = await cluster.connect(account="robot"), Passes()
    manager = Manager(client, [Controller(Note, passes)], namespaces=[cluster.namespace], http_endpoint=LOOPBACK)
    async with in_background(manager):
        await probe_says(cluster, manager, "/readyz", 500, "cannot watch configmaps")
        assert await fetch(manager, "/healthz") == (200, "ok")
        assert passes == []
        await grant(cluster, "configmaps", "list", "watch")
        await probe_says(cluster, manager, "/readyz", 200)
        await cluster.eventually(lambda: passes == ["a"])


async def test_a_kind_that_stays_missing_ends_the_start_with_the_fix(cluster):
    class Absent(Resource, api_version="absent.test.snapctl.io/v1", plural="absents"):
        pass

    with pytest.raises(SnapctlError, match=r"cannot list absents.*install its CRD"):
        async with cluster.running(Controller(Absent, Passes()), sync_timeout=0.1):
            pass


class Size(Model):
    size: int


class Strict(Resource, api_version=LOOSE.api_version, kind="Loose", plural="looses", view=True):
    spec: Size


async def test_one_unreadable_object_among_nine_is_reported_before_and_after_a_restart(cluster):
    good = [f"good-{n}" for n in range(9)]
    for restarted in (False, True):
        passes = Passes()
        async with cluster.running(Controller(Strict, passes)) as manager:
            if not restarted:
                bad = await cluster.client.create(loose("bad", spec={"size": "huge"}))
                await create_all(cluster.client, (loose(name, spec={"size": 1}) for name in good))
            await cluster.eventually(lambda passes=passes: sorted(passes) == good)
            assert metric(manager, "informer_unreadable_objects") == 1

            async def reported(bad=bad, times=1 + restarted):
                events = await cluster.events(bad, "Unreadable")
                return len(events) == times and events

            assert "$.spec.size" in (await cluster.eventually(reported))[-1]["message"]
            if restarted:
                await cluster.client.patch(bad, {"spec": {"size": 2}})
                await cluster.eventually(lambda passes=passes: "bad" in passes)


async def test_an_unreadable_object_never_looks_absent(cluster):
    await create_all(cluster.client, [loose("bad", spec={}), loose("good", spec={"size": 1}), note("reader")])
    caches = []

    async def reconcile(obj, ctx):
        caches.append(ctx.cache[Strict])

    async with cluster.running(Controller(Note, reconcile, reads=[Strict])):
        [cached] = await cluster.eventually(lambda: caches)
    for read in (lambda: cached.get("bad"), cached.list):
        with pytest.raises(UnreadableError, match="bad cannot be read"):
            read()
    assert [each.metadata.name for each in cached.list(skip_unreadable=True)] == ["good"]
    assert [key.name for key in cached.keys()] == ["bad", "good"]  # noqa: SIM118


async def test_a_new_object_goes_ahead_of_2000_old_ones(cluster):
    await create_all(cluster.client, (note(f"old-{n}") for n in range(2000)))
    passes, go = [], asyncio.Event()

    async def reconcile(obj, ctx):
        await go.wait()
        passes.append(obj.metadata.name)

    async with cluster.running(Controller(Note, reconcile, workers=1)) as manager:
        await cluster.client.create(note("new"))
        await cluster.eventually(lambda: metric(manager, "workqueue_adds_total") == 2001)
        go.set()
        await cluster.eventually(lambda: len(passes) == 2001)
    assert passes.index("new") <= 2
    assert len(set(passes)) == 2001


async def test_200_old_objects_are_all_handled_under_a_flood_of_changes(cluster):
    hot = [note(f"hot-{n}") for n in range(20)]
    await create_all(cluster.client, [*hot, *(note(f"old-{n}") for n in range(200))])
    old, hot_passes = set(), 0

    async def reconcile(obj, ctx):
        nonlocal hot_passes
        cluster.clock.advance(0.02)
        if obj.metadata.name.startswith("old"):
            old.add(obj.metadata.name)
        elif len(old) < 200:
            hot_passes += 1
            await ctx.client.patch(obj, {"data": {"n": str(hot_passes)}})  # every pass causes another

    async with cluster.running(Controller(Note, reconcile, workers=1)):
        await cluster.eventually(lambda: len(old) == 200, timeout=90)
    assert 100 < hot_passes < 800


async def test_reading_one_of_many_secrets_starts_no_informer_and_a_metadata_only_one_holds_no_data(cluster):
    secrets = (V1Secret(metadata=V1ObjectMeta(name=f"s{n}"), string_data={"k": "v" * 99}) for n in range(50))
    await create_all(cluster.client, [*secrets, note("reader")])
    relay, read = await cluster.relay(), []

    async def reads_live(obj, ctx):
        read.append(await ctx.client.get(V1Secret, "s7"))

    async with cluster.running(Controller(Note, reads_live), client=await cluster.connect(via=relay)):
        await cluster.eventually(lambda: read)
    assert [(each.verb, each.name) for each in relay.requests if each.resource == "secrets"] == [("get", "s7")]

    async def reads_cache(obj, ctx):
        read.append(ctx.cache[metadata_only(V1Secret)].list())

    async with cluster.running(Controller(Note, reads_cache, reads=[metadata_only(V1Secret)])) as manager:
        await cluster.eventually(lambda: len(read) == 2)
    assert len(read[1]) == 50
    assert {each.__struct_fields__ for each in read[1]} == {("metadata",)}
    assert metric(manager, "rest_client_response_size_bytes_sum") < len(
        str(await cluster.client.request("GET", f"/api/v1/namespaces/{cluster.namespace}/secrets"))
    )


async def test_an_edited_or_deleted_child_wakes_its_parent_never_twice_at_once(cluster):
    active, overlaps = set(), []

    async def reconcile(obj, ctx):
        overlaps.append(obj.metadata.name in active)
        active.add(obj.metadata.name)
        await ctx.apply(note("child", {"text": "right"}))
        await asyncio.sleep(0.05)
        active.remove(obj.metadata.name)

    await cluster.client.create(widget("parent"))
    async with cluster.running(Controller(Widget, reconcile, owns=[Note])):
        child = await cluster.wait_for(Note, "child")
        for n in range(5):
            await cluster.client.patch(child, {"data": {"text": f"wrong {n}"}})
        await cluster.wait_for(Note, "child", lambda found: found.data == {"text": "right"})
        await cluster.client.delete(child)
        await cluster.wait_for(Note, "child", lambda found: found.metadata.uid != child.metadata.uid)
    assert not any(overlaps)
