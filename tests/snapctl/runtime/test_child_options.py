"""`ctx.prune`, and the options of `ctx.apply`."""

from contextlib import suppress

import pytest
from kubernetes.client import V1ConfigMap, V1ObjectMeta

from snapctl import ApiError, Controller, OwnerReference, metadata_only, owner_reference, to_json, untyped
from tests.snapctl.support import FINALIZER, Note, Widget, note, widget

STATEFUL_SET = untyped("apps/v1", "StatefulSet")


async def names(cluster):
    return {each.metadata.name for each in await cluster.client.list(Note, cluster.namespace)}


async def error_of(cluster, name):
    found = await cluster.wait_for(Widget, name, lambda each: each.status.conditions[0].status == "False")
    return found.status.conditions[0].message


def applying(child, kind=Note, **options):
    async def reconcile(obj, ctx):
        await ctx.apply(child(obj), **options)

    return Controller(Widget, reconcile, owns=[kind], report_errors="Reconciled")


@pytest.mark.parametrize("cached_as", [Note, V1ConfigMap, metadata_only(Note)])
async def test_prune_deletes_only_its_own_children_that_the_pass_did_not_want(cluster, cached_as):
    async def reconcile(obj, ctx):
        for number in range(obj.spec.size):
            data = {obj.spec.text or "key": "value"} if number == 1 else {}
            with suppress(ApiError):
                await ctx.apply(V1ConfigMap(metadata=V1ObjectMeta(name=f"{obj.metadata.name}-{number}"), data=data))
        await ctx.prune(cached_as)

    async with cluster.running(Controller(Widget, reconcile, owns=[cached_as]), strict=True, rbac=True):
        a, _ = [await cluster.client.create(widget(name, size=3)) for name in "ab"]
        shared = OwnerReference(api_version=owner_reference(a).api_version, kind="Widget", name="a", uid=a.metadata.uid)
        await cluster.client.create(note("shared", owner_references=[shared]))
        await cluster.settled()
        await cluster.client.patch(a, {"spec": {"size": 2, "text": "no valid key!"}})
        await cluster.settled()
    assert await names(cluster) == {"a-0", "a-1", "b-0", "b-1", "b-2", "shared"}


@pytest.mark.parametrize(("kinds", "text"), [((), "name the kinds"), ((STATEFUL_SET,), "add it to owns=")])
async def test_prune_needs_kinds_that_are_owned(cluster, kinds, text):
    async def reconcile(obj, ctx):
        await ctx.prune(*kinds)

    async with cluster.running(Controller(Widget, reconcile, owns=[Note], report_errors="Reconciled")):
        await cluster.client.create(widget("a"))
        assert text in await error_of(cluster, "a")


async def test_adopt_takes_over_only_what_nothing_else_controls(cluster):
    boss = await cluster.client.create(note("boss"))
    free = await cluster.client.create(note("free", {"theirs": "kept"}))
    strangers = [
        await cluster.client.create(note("taken", owner_references=[owner_reference(boss)])),
        await cluster.client.create(note("distant", annotations={"snapctl.io/owner": "v1:123:other/boss"})),
    ]
    async with cluster.running(applying(lambda obj: note(obj.metadata.name, {"ours": "new"}), adopt=True)):
        owner, *_ = [await cluster.client.create(widget(name)) for name in ("free", "taken", "distant")]
        adopted = await cluster.wait_for(Note, "free", lambda each: each.metadata.owner_references)
        assert "ConfigMap boss controls it" in await error_of(cluster, "taken")
        assert "other/boss controls it" in await error_of(cluster, "distant")
    assert (adopted.metadata.uid, adopted.data) == (free.metadata.uid, {"theirs": "kept", "ours": "new"})
    assert list(adopted.metadata.owner_references) == [owner_reference(owner)]
    assert [await cluster.client.get(Note, each.metadata.name) for each in strangers] == strangers


def stateful_set(obj):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    spec = {"serviceName": obj.spec.text, "replicas": obj.spec.size, "selector": {"matchLabels": {"a": "b"}}}
    head = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}}
    return {**head, "spec": {**spec, "template": template}}


async def test_recreate_replaces_a_child_only_for_a_valid_change_and_keeps_its_dependents(cluster):
    async def change(**spec):
        await cluster.client.patch(owner, {"spec": spec})

    async def uid():
        await cluster.settled()
        return (await cluster.client.get(STATEFUL_SET, "db"))["metadata"]["uid"]

    async with cluster.running(applying(stateful_set, STATEFUL_SET, recreate=True), rbac=True):
        owner = await cluster.client.create(widget("a"))
        first = await uid()
        await cluster.client.create(
            note("dependent", owner_references=[owner_reference(await cluster.client.get(STATEFUL_SET, "db"))])
        )
        await change(size=-1, text="other")
        assert "spec.replicas" in await error_of(cluster, "a")
        await change(size=2, text="")
        assert await uid() == first
        await change(text="other")
        assert await uid() != first
    assert (await cluster.client.get(STATEFUL_SET, "db"))["spec"]["serviceName"] == "other"
    assert not (await cluster.client.get(Note, "dependent")).metadata.owner_references


async def test_recreate_refuses_what_holds_data(cluster):
    kinds = {
        "claim": ("v1", "PersistentVolumeClaim"),
        "volume": ("v1", "PersistentVolume"),
        "namespace": ("v1", "Namespace"),
        "crd": ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    }

    def child(obj):
        api_version, kind = kinds[obj.metadata.name]
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "data"}}

    async with cluster.running(applying(child, recreate=True)):
        for name in kinds:
            await cluster.client.create(widget(name))
            assert "deleting it would lose data" in await error_of(cluster, name)


async def test_block_owner_deletion_holds_a_foreground_deletion(cluster):
    async with cluster.running(applying(lambda _: note("child"), block_owner_deletion=True)):
        owner = await cluster.client.create(widget("a"))
        child = await cluster.wait_for(Note, "child")
    assert to_json(child.metadata.owner_references[0])["blockOwnerDeletion"] is True
    await cluster.client.change_finalizers(child, add=[FINALIZER])
    await cluster.client.delete(owner, propagation="Foreground")
    child = await cluster.wait_for(Note, "child", lambda each: each.metadata.deletion_timestamp)
    assert await cluster.client.find(Widget, "a")
    await cluster.client.change_finalizers(child, remove=[FINALIZER])
    await cluster.wait_gone(Widget, "a")
