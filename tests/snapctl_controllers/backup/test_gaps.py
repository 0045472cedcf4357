"""What cannot be backed up costs only itself, and is named."""

import json

import pytest

from snapctl import ApiError
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.storage import Claim
from tests.snapctl_controllers.backup.support import CONFIG, NAMESPACE, manifest, results
from tests.snapctl_controllers.restore.support import create, definition, live, secret
from tests.support.storage import SIZE

pytestmark = pytest.mark.slow


def names(backup):
    return [each.name for each in backup.status.resources if each.namespace]


async def test_a_namespace_that_is_gone_costs_only_itself(site):
    await site.add_config()
    in_the_gone = [{"kind": "ConfigMap", "namespace": "gone", "name": "settings"}]
    async with site.running():
        backup = await site.back_up(
            site.admin, outcome="PartialSuccess", namespaces=["gone", site.shop], includeResources=in_the_gone
        )
        restore = await site.restore(site.admin, namespaceMapping={site.shop: site.copy})
    assert backup.status.reason.startswith("namespace 'gone' does not exist")
    assert "'gone'" in restore.status.reason and await site.client.find(CONFIG, "settings", site.copy)


async def test_a_kind_whose_conversion_webhook_is_down_is_read_as_stored_or_else_named(site, cluster, closed_port):
    group = f"{site.admin}.example.com"
    config = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": f"https://{closed_port}/"}}
    down = {"strategy": "Webhook", "webhook": config}
    definitions = [definition(kind, group, ("v1beta1", "v1")) for kind in ("Whole", "Mixed")]
    await cluster.install(*definitions)
    await site.add_config()
    await create(site, *(manifest(f"{group}/v1", kind, kind.lower(), site.shop) for kind in ("Whole", "Mixed")))
    whole, mixed = [await live(site, each) for each in definitions]

    async def stops_working(kind, version):
        try:
            await site.client.request("GET", f"/apis/{group}/{version}/namespaces/{site.shop}/{kind}s/{kind}")
        except ApiError as error:
            return "conversion webhook" in str(error)

    try:
        await site.client.patch(whole, {"spec": {"conversion": down}})
        # Its object is in a version that is no longer served, so every read needs the webhook.
        old, new = mixed["spec"]["versions"]
        versions = [{**old, "served": False, "storage": False}, {**new, "storage": True}]
        await site.client.patch(mixed, {"spec": {"conversion": down, "versions": versions}})
        for kind in ("whole", "mixed"):
            await cluster.eventually(lambda kind=kind: stops_working(kind, "v1"))
        async with site.running():
            backup = await site.back_up(site.admin, outcome="PartialSuccess")
            await site.back_up(site.admin, "unaffected", resourceTypes=["ConfigMap"])
    finally:
        for each in (whole, mixed):
            await site.client.patch(each, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
            await site.client.delete(each)
    assert [(each.name, each.version) for each in backup.status.resources] == [("settings", "v1"), ("whole", "v1beta1")]
    assert backup.status.reason.startswith(f"mixeds.{group} in {site.shop} are not backed up")


async def test_a_passing_failure_is_no_gap_and_a_group_that_is_down_is_one(site, cluster):
    await create(site, secret("keys", site.shop))
    relay = await cluster.relay()
    async with site.running(client=await cluster.connect(via=relay)):
        relay.fail(500, when=lambda request: (request.verb, request.resource) == ("list", "secrets"), times=1)
        assert names(await site.back_up(site.admin)) == ["keys"]
        relay.fail(503, when=lambda request: request.path.startswith("/apis/route.openshift.io"))
        backup = await site.back_up(site.admin, "routes", "PartialSuccess")
    assert names(backup) == ["keys"] and "the kinds of route.openshift.io are not backed up" in backup.status.reason


async def test_a_claim_that_vanishes_costs_only_itself_and_an_unbound_one_is_stored(site, cluster):
    await site.add_claim()
    await site.add_claim("vanishes")
    await create(
        site, manifest("v1", "PersistentVolumeClaim", "unbound", site.shop, spec=SIZE | {"storageClassName": ""})
    )
    await site.start_backup(site.admin)
    async with site.crashing(lambda request: request.resource == "serviceaccounts"):  # as it reads the objects
        pass
    await site.delete(await site.client.get(Claim, "vanishes", site.shop))
    async with site.running():
        backup = await site.final(ApplicationBackup, "backup", site.admin, "PartialSuccess")
        restore = await site.restore(site.admin, outcome="PartialSuccess", namespaceMapping={site.shop: site.copy})
    assert f"{site.shop}/vanishes" in backup.status.reason and names(backup) == ["data", "unbound"]
    assert restore.status.reason.startswith("1 of 2 volumes were not restored")
    assert set(results(restore).values()) == {"Successful"}
    assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"


async def test_only_a_file_that_the_backup_never_had_may_be_missing(site):
    await site.add_config()
    async with site.running():
        backup = await site.back_up(site.admin)
        for name in ("crds.json", "snapshots.json", "storageclasses.json"):
            (site.stored(backup) / name).unlink()
        assert "crds.json" in (await site.restore(site.admin, "damaged", "Failed")).status.reason
        site.forge(backup, "resources.json", lambda _: None)  # now it has no checksums, like Stork's
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy})

        later = {"snapctl.io/ties": json.dumps({"version": 2})}
        site.forge(backup, "resources.json", lambda all: all[0]["metadata"].update(annotations=later))
        assert "newer snapctl" in (await site.restore(site.admin, "later", "Failed")).status.reason


async def test_a_namespace_that_is_deleted_while_it_is_read_is_a_gap(site, cluster):
    def lists_secrets(request):
        return (request.verb, request.resource) == ("list", "secrets")

    relay = await cluster.relay()
    relay.delay(0.5, when=lists_secrets, times=1)
    async with site.running(client=await cluster.connect(via=relay)):
        await site.start_backup(site.admin)
        await cluster.eventually(lambda: any(map(lists_secrets, relay.requests)))
        await site.client.delete(await site.client.get(NAMESPACE, site.shop))
        backup = await site.final(ApplicationBackup, "backup", site.admin, "PartialSuccess")
    assert backup.status.reason.startswith(f"namespace {site.shop} was deleted while it was read")
