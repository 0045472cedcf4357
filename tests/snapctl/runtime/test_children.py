"""`ctx.apply` and `ctx.children`."""

from contextlib import asynccontextmanager

import pytest
from kubernetes.client import V1ConfigMap, V1ObjectMeta

from snapctl import Controller, ObjectMeta, OwnershipError, Watch, metadata_only, owner_reference
from snapctl.testing import Cluster
from tests.snapctl.support import Depot, Note, Widget, note, results, watches, widget, written


@asynccontextmanager
async def a_pass(cluster, relay=None, **options):
    """The context of a pass over the Widget `parent`, for the test to use as a reconciler would."""
    contexts = []

    async def reconcile(obj, ctx):
        if obj.metadata.name == "parent":
            contexts.append(ctx)

    await cluster.client.create(widget("parent"))
    async with cluster.running(Controller(Widget, reconcile, **options), client=await cluster.connect(via=relay)):
        yield (await cluster.eventually(lambda: contexts))[0]


async def test_a_child_is_applied_once_listed_and_deleted_with_its_owner(cluster):
    seen = []

    async def reconcile(obj, ctx):
        await ctx.apply(V1ConfigMap(metadata=V1ObjectMeta(name="child"), data={f"size-{obj.spec.size}": "x"}))
        seen.append([list(child.data) for child in ctx.children(V1ConfigMap)])

    relay, parent = await cluster.relay(), await cluster.client.create(widget("parent"))
    async with cluster.running(
        Controller(Widget, reconcile, owns=[V1ConfigMap]), client=await cluster.connect(via=relay)
    ):
        await cluster.eventually(lambda: [["size-1"]] in seen)
        await cluster.client.patch(parent, {"spec": {"size": 2}})
        await cluster.eventually(lambda: [["size-2"]] in seen)
    assert [each.verb for each in relay.requests if each.name == "child"] == ["patch", "patch"]
    await cluster.client.delete(parent)
    await cluster.wait_gone(Note, "child")


@pytest.mark.parametrize("owns", [[], [Note], [Watch(Note, labels="mine")]], ids=["uncached", "cached", "unselected"])
async def test_a_strangers_object_is_never_taken_over(cluster, owns):
    theirs = await cluster.client.create(note("child", {"text": "theirs"}))
    async with a_pass(cluster, owns=owns) as ctx:
        with pytest.raises(OwnershipError, match=r"child: it exists and does not belong to Widget .*/parent"):
            await ctx.apply(note("child", {"text": "ours"}))
    assert await cluster.client.get(Note, "child") == theirs


async def test_a_strangers_custom_resource_is_never_taken_over(cluster):
    theirs = await cluster.client.create(widget("theirs", size=7))
    async with a_pass(cluster, labels="!mine") as ctx:
        theirs = await cluster.client.patch(theirs, {"metadata": {"labels": {"mine": "no"}}})
        with pytest.raises(OwnershipError):
            await ctx.apply(widget("theirs"))
        assert (await ctx.apply(widget("ours", size=2))).spec.size == 2
    assert await cluster.client.get(Widget, "theirs") == theirs


async def test_a_child_that_changed_hands_behind_the_cache_is_left_alone(cluster):
    relay, other = await cluster.relay(), await cluster.client.create(widget("other"))
    async with a_pass(cluster, relay, owns=[Note]) as ctx:
        child = await ctx.apply(note("child", {"text": "first"}))
        await cluster.eventually(lambda: ctx.children(Note))
        relay.delay(60, when=watches)
        adopted = await cluster.client.patch(child, {"metadata": {"ownerReferences": [owner_reference(other)]}})
        with pytest.raises(OwnershipError):
            await ctx.apply(note("child", {"text": "second"}))
    assert await cluster.client.get(Note, "child") == adopted


async def test_an_apply_is_not_skipped_after_the_same_pass_deleted_the_child(cluster):
    relay = await cluster.relay()
    async with a_pass(cluster, relay, owns=[Note]) as ctx:
        first = await ctx.apply(note("child"))
        await cluster.eventually(lambda: ctx.children(Note))
        relay.delay(60, when=watches)
        await ctx.client.delete(first)
        second = await ctx.apply(note("child"))
    assert (await cluster.client.get(Note, "child")).metadata.uid == second.metadata.uid != first.metadata.uid


async def test_a_metadata_only_cache_spares_the_live_check_of_ownership(cluster):
    relay = await cluster.relay()
    async with a_pass(cluster, relay, owns=[metadata_only(Note)]) as ctx:
        await ctx.apply(note("child", {"n": "1"}))
        await cluster.eventually(lambda: ctx.children(metadata_only(Note)))
        assert (await ctx.apply(note("child", {"n": "2"}))).data == {"n": "2"}
    assert [each.verb for each in relay.requests if each.name == "child"] == ["patch", "patch"]


async def test_children_outside_the_namespace_have_no_reference_and_still_wake_their_owner(cluster, control_plane):
    async with Cluster(control_plane) as far:
        depot, seen = cluster.namespace, []

        async def reconcile(obj, ctx):
            await ctx.apply(note("child", {"text": "right"}, namespace=far.namespace))
            await ctx.apply(Depot(metadata=ObjectMeta(name=depot)))
            seen.append((len(ctx.children(Note)), len(ctx.children(Depot))))

        await cluster.client.create(widget("parent"))
        async with cluster.running(
            Controller(Widget, reconcile, owns=[Watch(Note, namespaces=[far.namespace]), Depot])
        ):
            await cluster.eventually(lambda: (1, 1) in seen)
            children = [await far.client.get(Note, "child"), await far.client.get(Depot, depot)]
            assert not any(child.metadata.owner_references for child in children)
            await far.client.patch(children[0], {"data": {"text": "wrong"}})
            await far.wait_for(Note, "child", lambda found: found.data["text"] == "right")
            await far.client.delete(children[1])
            await far.wait_for(Depot, depot)


async def test_a_cluster_scoped_owner_is_woken_by_its_namespaced_child(cluster):
    async def reconcile(obj, ctx):
        with pytest.raises(ValueError, match="its owner has no namespace"):
            await ctx.apply(note("homeless"))
        await ctx.apply(note("child", namespace=cluster.namespace))

    labels = {"test": cluster.namespace}
    depot = await cluster.client.create(Depot(metadata=ObjectMeta(name=cluster.namespace, labels=labels)))
    relay = await cluster.relay()
    controller = Controller(Depot, reconcile, labels=labels, owns=[Note])
    async with cluster.running(controller, client=await cluster.connect(via=relay)) as manager:
        await cluster.eventually(lambda: results(manager, "success") == 2)
        child = await cluster.client.get(Note, "child")
        assert list(child.metadata.owner_references) == [owner_reference(depot)]
        await cluster.client.delete(child)
        await cluster.wait_for(Note, "child")
    assert written(relay, "configmaps") == ["patch", "patch"]
