"""Objects that exist: those that are identical, those that are replaced, and those that a copy leaves alone."""

from snapctl_controllers.api.keys import STOPPED, SWAP_OWNER
from tests.snapctl_controllers.backup.support import RBAC, deployment, manifest, results
from tests.snapctl_controllers.restore.support import (
    NOTE,
    cluster_binding,
    create,
    live,
    note,
    owned,
    owner_uids,
    reasons,
    secret,
    service,
    uid,
    webhook,
)


def stateful_set(name, namespace, **spec):
    made = {**deployment(name, namespace), "kind": "StatefulSet"}
    made["spec"] |= {"serviceName": name, **spec}
    return made


async def test_a_secret_is_replaced_under_a_full_quota_and_a_refusal_names_the_quota(site):
    plain, fixed = await create(site, secret("plain", site.shop), secret("fixed", site.shop, immutable=True))
    async with site.running():
        await site.back_up(site.admin)
        await site.client.patch(plain, {"data": {"key": "bmV3", "more": "bmV3"}, "metadata": {"labels": {"a": "b"}}})
        await site.client.delete(fixed)
        (fixed,) = await create(site, secret("fixed", site.shop, "bmV3", immutable=True))
        full = {"secrets": "2"}
        (quota,) = await create(site, manifest("v1", "ResourceQuota", "two", site.shop, spec={"hard": full}))
        await site.client.set_status(quota, {"hard": full, "used": full})
        restore = await site.restore(site.admin, outcome="PartialSuccess", replacePolicy="Delete")
    after = await live(site, plain)
    assert (uid(after), after["data"], after["metadata"].get("labels")) == (uid(plain), plain["data"], None)
    assert results(restore) == {("Secret", "plain"): "Successful", ("Secret", "fixed"): "Failed"}
    assert "exceeded quota: two" in reasons(restore)["Secret", "fixed"]
    assert await live(site, fixed) == fixed


async def test_only_an_immutable_field_has_an_object_created_anew_and_no_claim_goes_with_it(site, cluster):
    await cluster.install(NOTE)
    shop, slow = site.shop, {"finalizers": ["example.com/slow"]}
    shrinks = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    before = await create(
        site,
        stateful_set("db", shop),
        secret("fixed", shop, immutable=True),
        service("headless", shop),
        note("managed", shop, size=1),
        stateful_set("shrinks", shop, **shrinks),
    )
    async with site.running():
        await site.back_up(site.admin)
        for each in before:
            await site.client.delete(each)
        changed = await create(
            site,
            stateful_set("db", shop, podManagementPolicy="Parallel"),
            secret("fixed", shop, "bmV3", immutable=True),
            service("headless", shop, clusterIP="None"),
            note("managed", shop, slow, size=2),
            stateful_set("shrinks", shop, replicas=5, **shrinks),
        )
        (between,) = await create(site, owned(secret("between", shop), changed[0]))
        for name, owner in (("direct", changed[0]), ("indirect", between)):
            await site.add_claim(name, **owned({"metadata": {}}, owner)["metadata"])
        restore = await site.restore(site.admin, outcome="PartialSuccess", replacePolicy="Delete")
    db, fixed, headless, managed, shrunk = [await live(site, each) for each in changed]
    await site.client.change_finalizers(managed, remove=slow["finalizers"])
    assert (db["spec"], fixed["data"]) == (before[0]["spec"], before[1]["data"])
    assert headless["spec"]["clusterIP"] != "None"
    assert owner_uids(await live(site, between)) == []
    for name, owners in (("direct", []), ("indirect", [uid(between)])):
        claim = await live(site, manifest("v1", "PersistentVolumeClaim", name, shop))
        assert owner_uids(claim) == owners and "deletionTimestamp" not in claim["metadata"]
    assert (managed, shrunk) == (changed[3], changed[4])
    assert "size is immutable" in reasons(restore)["Note", "managed"]
    assert "would delete claims" in reasons(restore)["StatefulSet", "shrinks"]


async def test_a_stopped_workload_is_stored_and_replaced_as_it_was_before_the_swap(site):
    stopped = deployment("web", site.shop)
    stopped["metadata"] |= {"labels": {SWAP_OWNER: "another"}, "annotations": {STOPPED: '{"version":1,"replicas":4}'}}
    stopped["spec"]["replicas"] = 0
    (stopped,) = await create(site, stopped)
    async with site.running():
        backup = await site.back_up(site.admin)
        await site.restore(site.admin, replacePolicy="Delete")
    after = await live(site, stopped)
    assert (uid(after), after["spec"]["replicas"]) == (uid(stopped), 4)
    for text in ((site.stored(backup) / "resources.json").read_text(), str(after["metadata"].get("labels"))):
        assert SWAP_OWNER not in text
    assert STOPPED not in after["metadata"]["annotations"]


async def shared_objects(site):
    """An application with a ClusterRole, a PriorityClass and two webhooks. Returns those, and their binding."""
    name, calls = site.shop, {"service": {"namespace": site.shop, "name": "hook"}}
    web = deployment("web", site.shop)
    web["spec"]["template"]["spec"]["priorityClassName"] = name
    await create(site, web, service("hook", site.shop))
    return await create(
        site,
        manifest(RBAC, "ClusterRole", name, rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]),
        manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=7),
        webhook(name, calls),
        webhook(name, calls, "Mutating"),
        cluster_binding(name, site.shop),
    )


async def test_a_copy_changes_nothing_that_others_use_but_adds_its_subjects(site):
    role, priority, validating, mutating, binding = await shared_objects(site)
    async with site.running():
        await site.back_up(site.admin)
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy}, replacePolicy="Delete")
        assert [await live(site, each) for each in (role, priority, validating)] == [role, priority, validating]

        role = await site.client.patch(role, {"rules": [{**role["rules"][0], "verbs": ["list"]}]})
        await site.client.delete(mutating)
        again = await site.restore(
            site.admin, "again", "PartialSuccess", namespaceMapping={site.shop: site.other}, replacePolicy="Delete"
        )
    assert (await live(site, role), await live(site, mutating)) == (role, None)
    assert results(again)["ClusterRole", site.shop] == "Retained"
    assert f"left out MutatingWebhookConfiguration {site.shop} (" in again.status.reason
    assert [each["namespace"] for each in (await live(site, binding))["subjects"]] == [site.shop, site.copy, site.other]


async def test_identical_objects_are_a_success_and_lost_webhooks_and_priority_classes_come_back(site):
    shared = await shared_objects(site)
    async with site.running():
        await site.back_up(site.admin)
        restore = await site.restore(site.admin, "identical")
        assert len(results(restore)) == len(shared) + 2
        assert [await live(site, each) for each in shared] == shared

        for each in (*shared, await live(site, service("hook", site.shop))):
            await site.client.delete(each)
        await site.restore(site.admin, "moved", namespaceMapping={site.shop: site.copy})
        _, priority, *hooks, _ = [await live(site, each) for each in shared]
        assert priority["value"] == 7
        assert [each["webhooks"][0]["clientConfig"]["service"]["namespace"] for each in hooks] == [site.copy] * 2

        await site.restore(site.admin, "home", replacePolicy="Delete")
    assert [(await live(site, each))["webhooks"] for each in hooks] == [each["webhooks"] for each in shared[2:4]]
