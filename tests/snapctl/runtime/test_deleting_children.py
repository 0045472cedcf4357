"""When `ctx.prune`, `recreate=` and `adopt=` must leave an object alone."""

import asyncio
from contextlib import suppress

import pytest
from msgspec.structs import replace

from snapctl import ApiError, Controller, Model, Mutate, Resource, owner_reference
from tests.snapctl.support import FINALIZER, Note, Widget, note, widget, written


def config(name="child", *, immutable=False, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "immutable": immutable, "data": data}


def recreating(child, **options):
    async def reconcile(obj, ctx):
        await ctx.apply(child(obj), recreate=True)

    return Controller(Widget, reconcile, owns=[Note], report_errors="Reconciled", **options)


async def error_of(cluster):
    found = await cluster.wait_for(Widget, "a", lambda it: it.status.conditions[0].status == "False", timeout=10)
    return found.status.conditions[0].message


async def uid_of(cluster):
    return (await cluster.wait_for(Note, "child")).metadata.uid


async def test_prune_spares_a_child_whose_apply_failed_before_it_was_sent(cluster):
    async def reconcile(obj, ctx):
        with suppress(ValueError):
            await ctx.apply(note("child", finalizers=[FINALIZER] * (obj.spec.size - 1)))
        await ctx.prune(Note)

    async with cluster.running(Controller(Widget, reconcile, owns=[Note]), strict=True):
        owner = await cluster.client.create(widget("a"))
        await cluster.settled()
        await cluster.client.patch(owner, {"spec": {"size": 2}})
        await cluster.settled()
    assert await cluster.client.find(Note, "child")


@pytest.mark.parametrize("way", ["prune", "recreate"])
async def test_a_pass_over_an_outdated_owner_deletes_nothing(cluster, way):
    """As when a new leader's cache has a child that the last leader made, but not yet the spec that asked for it."""

    async def reconcile(obj, ctx):
        if obj.spec.size == 1:
            await cluster.client.patch(obj, {"spec": {"size": 2}})
        if obj.spec.size == 2 or way == "recreate":
            await ctx.apply(config(immutable=True, size=str(obj.spec.size)), recreate=True)
        await ctx.prune(Note)

    owner = await cluster.client.create(widget("a"))
    child = config(immutable=True, size="2")
    child["metadata"]["ownerReferences"] = [owner_reference(owner)]
    child = await cluster.client.create(child)
    async with cluster.running(Controller(Widget, reconcile, owns=[Note]), strict=True, rbac=True):
        await cluster.settled()
    assert await uid_of(cluster) == child["metadata"]["uid"]


async def test_unreadable_objects_do_not_stop_prune(cluster):
    class Numbers(Model):
        count: int = 0

    class Counter(Resource, api_version="v1", kind="ConfigMap"):
        data: Numbers = Numbers()

    async def reconcile(obj, ctx):
        await ctx.prune(Counter)

    owner = await cluster.client.create(widget("a"))
    await cluster.client.create(note("stranger", {"count": "many"}))
    await cluster.client.create(note("child", {"count": "many"}, owner_references=[owner_reference(owner)]))
    async with cluster.running(Controller(Widget, reconcile, owns=[Counter]), strict=True):
        await cluster.wait_gone(Note, "child")


async def test_recreate_never_deletes_what_another_owner_controls(cluster):
    boss, owner = await cluster.client.create(note("boss")), await cluster.client.create(widget("a"))
    references = [owner_reference(boss), replace(owner_reference(owner), controller=None)]
    shared = await cluster.client.create(note("child", {"theirs": "kept"}, owner_references=references))
    async with cluster.running(recreating(lambda _: config(ours="new"))):
        assert "ConfigMap boss controls it" in await error_of(cluster)
    assert await cluster.client.get(Note, "child") == shared


async def test_recreate_does_not_make_room_by_dropping_the_data_of_others(cluster):
    async with cluster.running(recreating(lambda obj: config(ours=obj.spec.text))):
        owner = await cluster.client.create(widget("a"))
        child = await cluster.client.patch(await cluster.wait_for(Note, "child"), {"data": {"theirs": "x" * 2**20}})
        await cluster.client.patch(owner, {"spec": {"text": "too much"}})
        assert "Too long" in await error_of(cluster)
    assert await uid_of(cluster) == child.metadata.uid


async def test_recreate_does_not_get_around_an_admission_policy(cluster):
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": cluster.namespace}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "object.data == oldObject.data", "message": "changes are frozen"}],
    }
    binding = {"policyName": cluster.namespace, "validationActions": ["Deny"]}
    created = [
        await cluster.client.create({**head, "kind": "ValidatingAdmissionPolicy", "spec": policy}),
        await cluster.client.create({**head, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding}),
    ]

    async def is_frozen():
        try:
            await cluster.client.patch(child, {"data": {"size": "9"}}, dry_run=True)
        except ApiError:
            return True

    try:
        async with cluster.running(recreating(lambda obj: config(size=str(obj.spec.size)))):
            owner = await cluster.client.create(widget("a"))
            child = await cluster.wait_for(Note, "child")
            await cluster.eventually(is_frozen)
            await cluster.client.patch(owner, {"spec": {"size": 2}})
            assert "changes are frozen" in await error_of(cluster)
        assert await uid_of(cluster) == child.metadata.uid
    finally:
        for each in created:
            await cluster.client.delete(each)


async def test_recreate_gives_up_if_the_new_child_differs_again(cluster):
    async def rewrite(obj, review):
        return replace(obj, data={"image": "mirror"})

    async def reconcile(obj, ctx):
        await ctx.apply(config(immutable=True, image="original"), recreate=True)
        await ctx.client.patch(await ctx.client.get(Note, "child"), {"metadata": {"labels": {"phase": "done"}}})

    relay, webhooks = await cluster.relay(), [Mutate(Note, rewrite, operations=["CREATE"])]
    controller = Controller(Widget, reconcile, owns=[Note], webhooks=webhooks, report_errors="Reconciled")
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        await cluster.client.create(widget("a"))
        assert "immutable" in await error_of(cluster)
    assert written(relay, "configmaps").count("delete") == 1


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("groupsnapshot.storage.k8s.io/v1beta2", "VolumeGroupSnapshot"),
        ("groupsnapshot.storage.k8s.io/v1beta2", "VolumeGroupSnapshotContent"),
        ("stork.libopenstorage.org/v1alpha1", "ApplicationBackup"),
    ],
)
async def test_recreate_refuses_group_snapshots_and_backups(cluster, api_version, kind):
    view = type(Resource)(kind, (Resource,), {}, api_version=api_version, plural=f"{kind.lower()}s", view=True)
    async with cluster.running(recreating(lambda _: view(metadata=note("data").metadata))):
        await cluster.client.create(widget("a"))
        assert "deleting it would lose data" in await error_of(cluster)


async def test_adopt_does_not_take_back_a_child_that_its_owners_deletion_orphaned(cluster):
    in_pass, orphaned = asyncio.Event(), asyncio.Event()

    async def reconcile(obj, ctx):
        in_pass.set()
        await orphaned.wait()
        await ctx.apply(note("child"), adopt=True)

    owner = await cluster.client.create(widget("a"))
    await cluster.client.create(note("child", owner_references=[owner_reference(owner)]))
    async with cluster.running(Controller(Widget, reconcile, owns=[Note])):
        await in_pass.wait()
        await cluster.client.delete(owner, propagation="Orphan")
        await cluster.wait_gone(Widget, "a")
        orphaned.set()
        await cluster.settled()
    assert not (await cluster.client.get(Note, "child")).metadata.owner_references


async def test_an_owner_that_is_being_deleted_adopts_nothing(cluster):
    async def reconcile(obj, ctx):
        await ctx.apply(note("child"), adopt=True)

    owner = await cluster.client.create(widget("a", finalizers=[FINALIZER]))
    await cluster.client.delete(owner)
    child = await cluster.client.create(note("child"))
    async with cluster.running(Controller(Widget, reconcile, owns=[Note], report_errors="Reconciled")):
        assert "is being deleted" in await error_of(cluster)
    assert await cluster.client.get(Note, "child") == child
