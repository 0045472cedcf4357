"""What a restore does when the target refuses a field, an owner reference, or an object that passed its dry run."""

from snapctl import ForbiddenError
from tests.snapctl_controllers.backup.support import deployment, manifest, results
from tests.snapctl_controllers.restore.support import create, live, owned, owner_uids, reasons, secret, uid


async def test_a_second_global_default_and_a_forbidden_block_on_deletion_are_dropped(site, cluster):
    def priority_class(name):
        return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=7, globalDefault=True)

    async def admits_a_default(expected):
        """Admission decides by a cache."""
        try:
            await site.client.create(priority_class("probe"), dry_run=True)
        except ForbiddenError:
            return not expected
        return expected

    web = deployment("web", site.shop)
    web["spec"]["template"]["spec"]["priorityClassName"] = site.shop
    web, ours = await create(site, web, priority_class(site.shop))
    (child,) = await create(site, owned(secret("child", site.shop), web, blockOwnerDeletion=True))
    relay = await cluster.relay()
    relay.fail(403, when=lambda request: b'"blockOwnerDeletion":true' in request.body)
    async with site.running(client=await cluster.connect(via=relay)):
        await site.back_up(site.admin)
        for each in (child, ours):
            await site.client.delete(each)
        await cluster.eventually(lambda: admits_a_default(True))
        (theirs,) = await create(site, priority_class(site.other))
        try:
            await cluster.eventually(lambda: admits_a_default(False))
            restore = await site.restore(site.admin, replacePolicy="Delete")
        finally:
            await site.client.delete(theirs)
    assert "globalDefault" not in await live(site, ours)
    assert "not the globalDefault" in reasons(restore)["PriorityClass", site.shop]
    (reference,) = (await live(site, child))["metadata"]["ownerReferences"]
    assert (reference["uid"], reference["blockOwnerDeletion"]) == (uid(web), False)


async def test_an_object_whose_replacement_is_refused_after_all_is_put_back_with_its_owner(site, cluster):
    owner = await site.add_config()
    (stored,) = await create(site, secret("fixed", site.shop, "b2xk", immutable=True))
    relay = await cluster.relay()

    def creates_the_stored_one(request):
        return request.verb == "create" and b"b2xk" in request.body and "dryRun" not in request.path

    relay.fail(422, when=creates_the_stored_one)
    async with site.running(client=await cluster.connect(via=relay)):
        await site.back_up(site.admin)
        await site.client.delete(stored)
        (before,) = await create(site, owned(secret("fixed", site.shop, "bmV3", immutable=True), owner))
        restore = await site.restore(site.admin, outcome="PartialSuccess", replacePolicy="Delete")
    after = await live(site, before)
    assert results(restore)["Secret", "fixed"] == "Failed" and uid(after) != uid(before)
    assert (after["data"], owner_uids(after)) == (before["data"], [uid(owner)])
