"""Children come back with their owners, and as they were."""

import secrets

from snapctl import Controller, Resource, to_json
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from tests.snapctl_controllers.backup.support import CONFIG, deployment, manifest, results
from tests.snapctl_controllers.restore.support import (
    GROUP,
    NOTE,
    create,
    live,
    note,
    owned,
    owner_uids,
    reasons,
    secret,
    service,
    uid,
)


class Note(Resource, api_version=f"{GROUP}/v1", plural="notes"):
    text: str = ""
    also_in: str = ""


def operator(generated):
    """Gives each Note a ConfigMap with its text, and with a password that is generated if there is none."""

    async def reconcile(owner, ctx):
        name = owner.metadata.name
        for namespace in filter(None, [owner.metadata.namespace, owner.also_in]):
            child = await ctx.client.find(CONFIG, name, namespace)
            if child is None:
                generated.append(namespace)
            data = {"text": owner.text, "password": child["data"]["password"] if child else secrets.token_hex()}
            await ctx.apply(manifest("v1", "ConfigMap", name, namespace, data=data))

    return Controller(Note, reconcile, name="notes")


async def test_a_running_operator_keeps_its_restored_children_and_regenerates_none(site, cluster):
    await cluster.install(NOTE)
    generated, both = [], [site.shop, site.other]
    relay = await cluster.relay()
    async with (
        cluster.running(operator(generated), namespaces=both),
        site.running(client=await cluster.connect(via=relay)),
    ):
        (owner,) = await create(site, note("db", site.shop, text="old", alsoIn=site.other))
        children = [await cluster.wait_for(CONFIG, "db", namespace=each) for each in both]
        await site.back_up(site.admin, namespaces=both)
        for each in (owner, *children):
            await site.client.delete(each)

        # The owner waits out a child's outage, too.
        relay.fail(500, when=lambda request: (request.verb, request.resource) == ("create", "configmaps"), times=5)
        await site.restore(site.admin)
        owner = await site.client.patch(await live(site, owner), {"text": "new"})
        for before in children:
            namespace = before["metadata"]["namespace"]
            after = await cluster.wait_for(CONFIG, "db", lambda it: it["data"]["text"] == "new", namespace=namespace)
            assert after["data"]["password"] == before["data"]["password"]
    assert generated == both
    assert owner_uids(await live(site, children[0])) == [uid(owner)]


async def test_chains_of_owners_and_claims_are_linked_also_after_a_crash(site, cluster):
    await cluster.install(NOTE)
    (top,) = await create(site, note("a-top", site.shop))
    (middle,) = await create(site, owned(note("b-middle", site.shop), top))
    web, front = await create(site, owned(deployment("web", site.shop), middle), owned(service("web", site.shop), top))
    await site.add_claim(
        ownerReferences=owned({"metadata": {}}, web, blockOwnerDeletion=True)["metadata"]["ownerReferences"]
    )
    async with site.running():
        await site.back_up(site.admin)
    await site.start_restore(site.admin, namespaceMapping={site.shop: site.copy})
    async with site.crashing(lambda request: (request.verb, request.resource) == ("patch", "deployments")):
        pass
    async with site.running():
        await site.final(ApplicationRestore, "restore", site.admin)
    claim = manifest("v1", "PersistentVolumeClaim", "data", site.shop)
    for child, owner in ((middle, top), (front, top), (web, middle), (claim, web)):
        child, owner = await live(site, child, site.copy), await live(site, owner, site.copy)
        assert owner_uids(child) == [uid(owner)]
        assert "snapctl.io/ties" not in child["metadata"]["annotations"]
    (reference,) = child["metadata"]["ownerReferences"]
    assert reference["controller"] and reference["blockOwnerDeletion"]


async def test_a_tenant_gets_the_children_of_a_custom_resource_that_it_may_not_restore(site, cluster):
    await cluster.install(NOTE)
    (owner,) = await create(site, note("db", site.shop))
    children = await create(site, owned(deployment("db", site.shop), owner), owned(secret("db", site.shop), owner))
    async with site.running():
        await site.back_up(site.shop)
        for each in (*children, owner):
            await site.client.delete(each)
        restore = await site.restore(site.shop, outcome="PartialSuccess")
    assert results(restore) == {
        ("Secret", "db"): "Successful",
        ("Deployment", "db"): "Successful",
        ("Note", "db"): "Failed",
    }
    assert "Note db, which was not restored" in reasons(restore)["Secret", "db"]
    for child in children:
        assert owner_uids(await live(site, child)) == []


async def test_a_child_that_is_about_to_be_collected_is_restored_and_not_retained(site, cluster):
    await cluster.install(NOTE)
    (owner,) = await create(site, note("db", site.shop))
    (child,) = await create(site, owned(secret("db", site.shop), owner))
    async with site.running():
        await site.back_up(site.admin)
        await site.client.delete(owner, propagation="Orphan")
        await cluster.wait_gone(Note, "db", namespace=site.shop)
        # The garbage collector is still to get to the child of an owner that is going.
        going = await site.client.create(note("going", site.shop, {"finalizers": ["example.com/slow"]}))
        await site.client.delete(going)
        await site.client.patch(child, owned({"metadata": {}, "data": {"key": "bmV3"}}, going))
        await site.restore(site.admin)
        await site.client.change_finalizers(await live(site, going), remove=["example.com/slow"])
    after = await live(site, child)
    assert (after["data"], owner_uids(after)) == (child["data"], [uid(await live(site, owner))])


async def test_a_claims_edited_schedule_comes_back_as_edited_and_not_as_the_watcher_makes_it(site, cluster):
    request = {f"snapshotschedule.stork.libopenstorage.org/{key}": "absent" for key in ("edited", "plain")}
    await site.add_claim(annotations=request)
    async with site.running(), site.running_only(["pvc-watcher"]):
        await cluster.wait_for(VolumeSnapshotSchedule, "data-plain", namespace=site.shop)
        edited = await cluster.wait_for(VolumeSnapshotSchedule, "data-edited", namespace=site.shop)
        edited = await site.client.patch(edited, {"spec": {"preExecRule": "freeze"}})
        backup = await site.back_up(site.admin)
        assert f"VolumeSnapshotSchedule {site.shop}/data-plain (its owner makes it again)" in backup.status.reason
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy})
        await cluster.wait_for(VolumeSnapshotSchedule, "data-plain", namespace=site.copy)
    restored = await site.client.get(VolumeSnapshotSchedule, "data-edited", site.copy)
    claim = await live(site, manifest("v1", "PersistentVolumeClaim", "data", site.copy))
    assert (restored.spec, owner_uids(to_json(restored))) == (edited.spec, [uid(claim)])
