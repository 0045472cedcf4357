"""What a controller declares, and what that wakes."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from kubernetes.client import V1ConfigMap, V1ObjectMeta, V1Secret

from snapctl import (
    Condition,
    ConfigError,
    Controller,
    Finalizer,
    Index,
    Key,
    Manager,
    Model,
    ObjectMeta,
    Resource,
    Watch,
    generation_changed,
    metadata_only,
    owner_reference,
    untyped,
)
from snapctl.testing import Cluster
from tests.snapctl.support import (
    FINALIZER,
    LOOSE,
    Note,
    Passes,
    Widget,
    WidgetSpec,
    WidgetStatus,
    create_all,
    loose,
    note,
    results,
    widget,
    written,
)


@pytest.mark.parametrize(
    ("kind", "read"),
    [
        (V1ConfigMap, lambda obj: obj.data["a"]),
        (Note, lambda obj: obj.data["a"]),
        (untyped("v1", "ConfigMap"), lambda obj: obj["data"]["a"]),
        (metadata_only(V1ConfigMap), lambda obj: obj.metadata.labels["a"]),
    ],
    ids=["official", "view", "dict", "metadata"],
)
async def test_every_form_of_object_goes_through_its_whole_life(cluster, kind, read):
    steps = []

    async def reconcile(obj, ctx):
        steps.append(read(obj))
        ctx.event("Seen", "it was seen")

    async def cleanup(obj, ctx):
        steps.append("cleanup")

    async with cluster.running(Controller(kind, reconcile, finalizer=Finalizer(FINALIZER, cleanup))):
        made = await cluster.client.create(note("a", {"a": "b"}, labels={"a": "b"}))
        await cluster.eventually(lambda: cluster.events(made, "Seen"))
        assert (await cluster.client.get(Note, "a")).data == {"a": "b"}
        await cluster.client.delete(made)
        await cluster.wait_gone(Note, "a")
    assert set(steps[:-1]) == {"b"}
    assert steps[-1] == "cleanup"


async def test_a_watch_wakes_the_keys_that_an_index_finds(cluster):
    by_text, seen = Index(Widget, lambda each: each.spec.text), []

    async def reconcile(obj, ctx):
        config = ctx.cache[Note].get(obj.spec.text)
        peers = ctx.cache[Widget].by(by_text, obj.spec.text)
        seen.append((obj.metadata.name, config is not None, len(peers)))

    wanted = {"a": "config", "b": "config", "c": "other"}
    await create_all(
        cluster.client, (Widget(metadata=ObjectMeta(name=n), spec=WidgetSpec(text=t)) for n, t in wanted.items())
    )
    watch = Watch(Note, lambda config, cache: cache[Widget].keys_by(by_text, config.metadata.name))
    async with cluster.running(Controller(Widget, reconcile, watches=[watch], indexes=[by_text], workers=1)):
        await cluster.eventually(lambda: len(seen) == 3)
        config = await cluster.client.create(note("config"))
        await cluster.eventually(lambda: len(seen) == 5)
        await cluster.client.delete(config)
        await cluster.eventually(lambda: len(seen) == 7)
    assert sorted(seen[:3]) == [("a", False, 2), ("b", False, 2), ("c", False, 1)]
    assert sorted(seen[3:5]) == [("a", True, 2), ("b", True, 2)]
    assert sorted(seen[5:]) == [("a", False, 2), ("b", False, 2)]


async def test_a_kind_that_is_only_read_wakes_nothing_and_an_undeclared_one_names_the_fix(cluster):
    contexts = []

    async def reconcile(obj, ctx):
        contexts.append(ctx)

    owner = await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile, reads=[Note], workers=1)):
        [ctx] = await cluster.eventually(lambda: contexts)
        await cluster.client.create(note("read", owner_references=[owner_reference(owner)]))
        await cluster.eventually(lambda: ctx.cache[Note].get("read"))
        assert len(contexts) == 1
    with pytest.raises(ConfigError, match=r"add reads=\[V1Secret\]"):
        ctx.cache[V1Secret]
    with pytest.raises(ConfigError, match="add it to its indexes="):
        ctx.cache[Note].by(Index(Note, lambda each: None), "x")
    with pytest.raises(ConfigError, match="add it to owns="):
        ctx.children(Note)


async def test_a_child_of_an_older_uid_is_ignored(cluster):
    older = await cluster.client.create(widget("parent"))
    await cluster.client.delete(older)
    await cluster.client.create(widget("parent"))
    marker, seen = await cluster.client.create(widget("marker")), []

    async def reconcile(obj, ctx):
        seen.append((obj.metadata.name, [child.metadata.name for child in ctx.children(Note)]))

    async with cluster.running(Controller(Widget, reconcile, owns=[Note], workers=1)):
        await cluster.eventually(lambda: len(seen) == 2)
        await cluster.client.create(note("stale", owner_references=[owner_reference(older)], finalizers=[FINALIZER]))
        await cluster.client.create(note("fresh", owner_references=[owner_reference(marker)]))
        await cluster.eventually(lambda: ("marker", ["fresh"]) in seen)
        assert len(seen) == 3
        await cluster.client.patch(await cluster.client.get(Widget, "parent"), {"spec": {"size": 2}})
        await cluster.eventually(lambda: seen[3:] == [("parent", [])])


async def test_generation_changed_passes_the_spec_but_not_status_or_labels(cluster):
    passes = Passes()
    async with cluster.running(Controller(Widget, passes, when=generation_changed, workers=1)):
        obj = await cluster.client.create(widget("a"))
        await cluster.eventually(lambda: passes)
        obj = await cluster.client.set_status(obj, WidgetStatus(count=1))
        await cluster.client.patch(obj, {"metadata": {"labels": {"a": "b"}}})
        await cluster.client.create(widget("marker"))
        await cluster.eventually(lambda: "marker" in passes)
        await cluster.client.patch(obj, {"spec": {"size": 2}})
        await cluster.eventually(lambda: passes == ["a", "marker", "a"])


async def test_the_filter_of_a_watch_sees_both_sides(cluster):
    sides, passes = [], Passes()

    def when(old, new):
        sides.append((old and old.data["v"], new and new.data["v"]))
        return new is None

    await cluster.client.create(widget("a"))
    watch = Watch(Note, lambda each, _: Key(each.metadata.namespace, "a"), when=when)
    async with cluster.running(Controller(Widget, passes, watches=[watch])):
        await cluster.eventually(lambda: passes)
        await cluster.client.delete(
            await cluster.client.patch(await cluster.client.create(note("n", {"v": "1"})), {"data": {"v": "2"}})
        )
        await cluster.eventually(lambda: len(sides) == 3 and len(passes) == 2)
    assert sides == [(None, "1"), ("1", "2"), ("2", None)]


async def test_namespaces_and_labels_limit_what_is_seen(cluster, control_plane):
    passes = Passes()
    async with Cluster(control_plane) as second, Cluster(control_plane) as outside:
        for each, name in ((outside, "outside"), (cluster, "first"), (second, "second")):
            await create_all(each.client, [note(name, labels={"pick": "me"}), note(f"{name}-plain")])
    controller = Controller(Note, passes, labels="pick=me", namespaces=[cluster.namespace, second.namespace])
    async with cluster.running(controller):
        await cluster.eventually(lambda: len(passes) >= 2)
    assert sorted(passes) == ["first", "second"]


async def test_triggers_wake_keys_and_one_that_fails_is_restarted(cluster):
    passes, starts = Passes(), []
    await create_all(cluster.client, [note("a"), note("b")])

    async def once():
        yield Key(cluster.namespace, "no-such-object")
        yield Key(cluster.namespace, "a")

    async def flaky():
        starts.append(None)
        if len(starts) == 1:
            raise asyncio.CancelledError
        yield Key(cluster.namespace, "b")

    async with cluster.running(Controller(Note, passes, when=lambda *_: False, triggers=[once(), flaky])):
        await cluster.eventually(lambda: passes == ["a", "b"])


async def test_a_resync_passes_over_unchanged_objects(cluster):
    passes = Passes()
    await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, passes, when=generation_changed, resync=1)):
        await cluster.eventually(lambda: passes[:2] == ["a", "a"])


async def test_a_finalizer_is_stored_first_and_held_until_cleanup_succeeds(cluster):
    steps = []

    async def reconcile(obj, ctx):
        steps.append(list((await ctx.client.get(Widget, "a")).metadata.finalizers))
        await ctx.set_status(WidgetStatus(phase="Up"))

    async def cleanup(obj, ctx):
        steps.append("cleanup")
        if steps.count("cleanup") == 1:
            raise OSError("not yet")
        if steps.count("cleanup") == 2:
            ctx.requeue_after(3600)

    obj = await cluster.client.create(widget("a", finalizers=["other.example/keep"]))
    async with cluster.running(Controller(Widget, reconcile, finalizer=Finalizer(FINALIZER, cleanup))) as manager:
        await cluster.wait_for(Widget, "a", lambda found: found.status.phase)
        await cluster.client.delete(obj)
        await cluster.eventually(lambda: results(manager, "requeue_after"))
        assert FINALIZER in (await cluster.client.get(Widget, "a")).metadata.finalizers
        cluster.clock.advance(3600)
        await cluster.wait_for(Widget, "a", lambda found: list(found.metadata.finalizers) == ["other.example/keep"])
    assert steps[0] == ["other.example/keep", FINALIZER]
    assert steps[steps.index("cleanup") :] == ["cleanup"] * 3


async def test_with_a_finalizer_gaining_the_label_is_an_add_and_losing_it_does_not_block_deletion(cluster):
    cleaned = Passes()
    controller = Controller(
        Widget, Passes(), labels={"pick": "me"}, when=generation_changed, finalizer=Finalizer(FINALIZER, cleaned)
    )
    async with cluster.running(controller):
        await cluster.client.create(widget("never"))
        obj = await cluster.client.create(widget("a"))
        await cluster.client.patch(obj, {"metadata": {"labels": {"pick": "me"}}})
        await cluster.wait_for(Widget, "a", lambda found: found.metadata.finalizers)
        await cluster.client.delete(await cluster.client.patch(obj, {"metadata": {"labels": None}}))
        await cluster.wait_gone(Widget, "a")
    assert cleaned == ["a"]
    assert not (await cluster.client.get(Widget, "never")).metadata.finalizers


async def test_without_a_finalizer_the_reconciler_sees_a_terminating_object(cluster):
    async def reconcile(obj, ctx):
        assert obj.metadata.deletion_timestamp
        await ctx.change_finalizers(remove=["a.example/1", "a.example/2"])

    await cluster.client.delete(await cluster.client.create(note("a", finalizers=["a.example/1", "a.example/2"])))
    relay = await cluster.relay()
    async with cluster.running(Controller(Note, reconcile), client=await cluster.connect(via=relay)):
        await cluster.wait_gone(Note, "a")
    assert written(relay, "configmaps") == ["patch"]


async def test_a_condition_follows_the_generation_and_moves_its_time_only_with_its_status(cluster):
    async def reconcile(obj, ctx):
        await ctx.set_conditions(ctx.condition("Ready", obj.spec.size < 3, "Sized", f"size {obj.spec.size}"))

    relay, conditions = await cluster.relay(), []
    obj = await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile), client=await cluster.connect(via=relay)):
        for size in (1, 2, 3):
            await cluster.client.patch(obj, {"spec": {"size": size}})
            found = await cluster.wait_for(
                Widget, "a", lambda w, n=size: w.status.conditions[0].observed_generation == n
            )
            conditions += found.status.conditions
            cluster.clock.advance(60)
    assert [(each.status, each.message) for each in conditions] == [
        ("True", "size 1"),
        ("True", "size 2"),
        ("False", "size 3"),
    ]
    assert conditions[0].last_transition_time == conditions[1].last_transition_time < conditions[2].last_transition_time
    assert written(relay, "widgets/status") == ["patch"] * 3


async def test_setting_a_condition_keeps_every_field_of_the_others(cluster):
    class Conditions(Model):
        conditions: tuple[Condition, ...] = ()

    class Sees(Resource, api_version=LOOSE.api_version, kind="Loose", plural="looses", view=True):
        status: Conditions | None = None

    class Blind(Resource, api_version=LOOSE.api_version, kind="Loose", plural="looses", view=True):
        status: WidgetSpec | None = None

    refusals = []

    async def reconcile(obj, ctx):
        try:
            await ctx.set_conditions(ctx.condition(type(obj).__name__, None, "Unsure"))
        except ConfigError as error:
            refusals.append(str(error))

    theirs = {"type": "Theirs", "status": "True", "lastProbeTime": "2020-01-01T00:00:00Z"}
    await cluster.client.create(loose("a", status={"conditions": [theirs], "other": 1}))
    async with cluster.running(Controller(Sees, reconcile, name="sees"), Controller(Blind, reconcile, name="blind")):
        found = await cluster.wait_for(LOOSE, "a", lambda obj: obj["status"]["conditions"][1]["status"] == "Unknown")
    assert (found["status"]["conditions"][0], found["status"]["other"]) == (theirs, 1)
    assert refusals[0].startswith("Blind has no status.conditions")


async def test_a_lifespan_has_a_synced_cache_and_its_failing_task_stops_the_manager(cluster):
    fail = asyncio.Event()

    async def helper():
        await fail.wait()
        raise OSError("the helper broke")

    @asynccontextmanager
    async def lifespan(runtime):
        assert runtime.cache[V1ConfigMap].get("a", cluster.namespace)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(helper())
            yield

    await cluster.client.create(V1ConfigMap(metadata=V1ObjectMeta(name="a")))
    passes = Passes()
    manager = Manager(
        cluster.client, [Controller(V1ConfigMap, passes, lifespan=lifespan)], namespaces=[cluster.namespace]
    )
    run = asyncio.create_task(manager.run())
    await cluster.eventually(lambda: passes)
    fail.set()
    with pytest.RaisesGroup(pytest.RaisesExc(OSError, match="the helper broke")):
        await asyncio.wait_for(run, 30)


async def test_a_lifespan_that_cannot_open_fails_the_start(cluster):
    @asynccontextmanager
    async def lifespan(runtime):
        raise ConfigError("no database")
        yield

    with pytest.raises(ConfigError, match="no database"):
        async with cluster.running(Controller(Note, Passes(), lifespan=lifespan)):
            pytest.fail("it started")


@pytest.mark.parametrize(
    ("declare", "fix"),
    [
        (lambda: Controller(Note, lambda obj, ctx: None), "asyncio.to_thread"),
        (lambda: Controller(Note, Passes(), name="two words"), "letters, digits and dashes"),
        (lambda: Controller(Note, Passes(), workers=0), "at least one worker"),
        (lambda: Controller(Note, Passes(), namespaces="ops"), r"write \['ops'\]"),
        (lambda: Controller(Note, Passes(), watches=[Widget]), "use reads="),
        (lambda: Controller(Note, Passes(), owns=[Watch(Widget, lambda *_: None)]), "belongs in watches="),
        (lambda: Controller(dict, Passes()), r"untyped\(...\)"),
        (lambda: Watch(Note, Passes().__call__), "plain def"),
        (lambda: Finalizer("bare", Passes()), "example.com/bare"),
        (lambda: Manager(None, [Controller(Note, Passes())] * 2), "name= of its own"),
    ],
)
def test_a_wrong_declaration_names_the_fix(declare, fix):
    with pytest.raises((TypeError, ValueError, ConfigError), match=fix):
        declare()
