"""A tenant's movers get its keys and no more, and reach only its own data."""

import json

import pytest

from snapctl import to_json
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import CONTENT_OPTION, KEEP_SNAPSHOTS
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.api.transfers import VolumeTransfer
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.mover.support import JOB

pytestmark = pytest.mark.slow

KEY = "correct horse battery"


async def test_a_tenant_copies_to_its_own_encrypted_bucket_and_no_key_shows(depot, site, s3):
    site.flags["tenant_endpoints"] = f"*.example.com, {s3.endpoint}"
    location = {"type": "s3", "path": f"{site.admin}/a prefix", "s3Config": s3.config(), "encryptionV2Key": KEY}
    await site.add_location(site.shop, **location)
    await site.add_claim()
    # What restic prints is not ours to choose.
    depot.movers.restic = 'echo "as $AWS_SECRET_ACCESS_KEY with $RESTIC_PASSWORD" >&2; exec "$RESTIC" "$@"'
    async with site.running():
        depot.movers.is_paused = True
        await depot.start_backup(namespace=site.shop, options={KEEP_SNAPSHOTS: "false"})
        seen = [await site.cluster.eventually(lambda: site.client.list(JOB, depot.namespace))]
        depot.movers.is_paused = False
        seen.append(await depot.ends(ApplicationBackup, "backup", namespace=site.shop))
        (await site.file()).write_bytes(b"spoilt")
        await site.start_restore(site.shop, replacePolicy="Delete")
        seen.append(await depot.ends(ApplicationRestore, "restore", namespace=site.shop))
        assert (await site.file()).read_bytes() == b"precious"

        await site.add_location(site.shop, **location | {"encryptionV2Key": "another"})
        seen.append(again := await depot.back_up("again", "PartialSuccess", namespace=site.shop))
        assert "was made with another key" in again.status.reason
    paths = [each["path"] for page in s3.store(site.admin).list() for each in page]
    assert f"a prefix/_volumes/{site.shop}/data/config" in paths
    text = json.dumps(to_json([*seen, depot.movers.pods])) + depot.movers.logs()
    assert "as (hidden) with (hidden)" in text
    assert s3.secret_key not in text and KEY not in text
    for pod in depot.movers.pods:
        assert (pod["spec"]["automountServiceAccountToken"], pod["spec"].get("serviceAccountName")) == (False, None)


async def test_a_tenants_location_may_name_only_the_allowed_endpoints(depot, site, s3):
    site.flags["tenant_endpoints"] = "none"
    for namespace in (site.shop, site.admin):
        await site.add_location(namespace, type="s3", path=site.admin, s3Config=s3.config())
    async with site.running():
        backup = await depot.back_up(outcome="Failed", namespace=site.shop)
        assert f"its endpoint {s3.endpoint} is not allowed" in backup.status.reason
        await site.cluster.wait_for(BackupLocation, "store", lambda it: it.status.conditions[0].status == "True")


async def test_a_forged_draft_copies_no_other_tenants_snapshot(depot, site):
    await site.add_claim()
    await site.add_claim(namespace=site.other, content=b"not yours")
    depot.movers.is_paused = True
    async with site.running():
        others = await site.back_up(site.admin, "others", namespaces=[site.other])
        await depot.start_backup(namespace=site.shop)
        transfer = await depot.transfer("Backup")
    await site.client.delete(transfer)
    (draft,) = depot.store.rglob("draft.json")
    forged = json.loads(draft.read_text())
    forged["status"]["volumes"][0]["Options"][CONTENT_OPTION] = others.status.volumes[0].options[CONTENT_OPTION]
    draft.write_text(json.dumps(forged))
    async with site.running():
        backup = await depot.ends(ApplicationBackup, "backup", "PartialSuccess", namespace=site.shop)
    assert "does not belong to this backup" in backup.status.reason
    assert depot.movers.pods == []


async def test_what_the_installation_lacks_is_named_and_a_block_volume_is_refused(depot, site):
    shop = depot.shop
    await shop.add_storage_class()
    block = shop.claim_manifest("raw")
    block["spec"]["volumeMode"] = "Block"
    await site.client.create(block)
    await shop.write("raw", "sectors")
    await site.add_claim()
    strict = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    await site.client.apply(manifest("v1", "Namespace", depot.namespace, metadata=strict), force=True)
    async with site.running():
        data, raw = (await depot.back_up(outcome="PartialSuccess")).status.volumes
        assert f"movers run as root, so allow that in namespace {depot.namespace}" in data.reason
        assert "it is a block volume" in raw.reason
        plain = await site.back_up(site.admin, "plain")
        assert plain.status.reason.endswith("the volumes' data is in storage snapshots, not in the bucket")
        refused = await site.back_up(site.admin, "refused", "Failed", options={KEEP_SNAPSHOTS: "false"})
        assert "needs spec.backupType: Generic" in refused.status.reason
        await depot.is_tidy()
    site.flags["mover_image"] = ""
    async with site.running():
        assert "no --mover-image" in (await depot.back_up("no-image", "Failed")).status.reason
    assert await site.client.list(VolumeTransfer) == []
