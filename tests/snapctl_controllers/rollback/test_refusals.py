"""What cannot end well is refused, with a reason, before anything is disturbed."""

import msgspec
import pytest

from snapctl import to_json
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import BACKUP_FINALIZER, FOUND_DAMAGED, ROLLBACK
from snapctl_controllers.api.records import RollbackClaim, RollbackRecord
from snapctl_controllers.api.rollbacks import RollbackSpec, VolumeSnapshotRestore
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import STAGE_TIMEOUT
from snapctl_controllers.rollback.sources import MAX_CLAIMS, source_namespace
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.rollback.support import DEPLOYMENT, HOLD, pod_spec, workload
from tests.support.storage import claim_manifest


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ({}, "set either"),
        ({"source_name": "a", "pvcs": {"a": "a"}}, "and not both"),
        ({"group_snapshot": True, "pvcs": {"a": "a"}}, "spec.groupSnapshot goes with"),
        ({"source_name": "other/a"}, "spec.sourceName has 'other/a'"),
        ({"pvcs": {"a": ""}}, "spec.pvcs has ''"),
        ({"pvcs": {"\x1b[2J": "a"}}, r"spec.pvcs has '\x1b[2J'"),
        ({"pvcs": {f"a{n}": "a" for n in range(MAX_CLAIMS + 1)}}, "split it up"),
        ({"source_name": "a", "source_namespace": "../x"}, "not the name of a namespace"),
        ({"source_name": "a", "source_namespace": "other"}, "only the admin namespace"),
    ],
)
def test_a_bad_spec_is_refused_by_its_field(spec, text):
    with pytest.raises(FatalError) as caught:
        source_namespace(RollbackSpec(**spec), "shop", is_trusted=False)
    assert text in str(caught.value)


async def test_missing_and_unfit_claims_and_snapshots_disturb_nothing(app, storage):
    claims = await app.add_claims("data", "held", "damaged", "deleted")
    web = await app.add_web("data")
    await app.client.create(claim_manifest("pending", storageClassName="none"))
    await storage.add_claim("static")
    await storage.add_storage_class("foreign", provisioner="other.example.com")
    await storage.add_claim("foreign", storage_class=storage.unique("foreign"))
    await app.client.change_finalizers(await app.bound("held"), add=[HOLD])
    await app.change(await storage.ready("deleted"), {"metadata": {"finalizers": [HOLD]}})
    await app.client.delete(await storage.ready("deleted"))
    content = await storage.change(
        await storage.content_of("damaged"), {"metadata": {"annotations": {FOUND_DAMAGED: "y"}}}
    )
    app.driver.takes_snapshots = False
    await storage.report(content, readyToUse=False, error={"message": "a checksum differs"})
    for number, (claim, snapshot, text) in enumerate(
        [
            ("held", "absent", f"there is no VolumeSnapshot {app.name}/absent"),
            ("absent", "data", f"claim {app.name}/absent: it does not exist"),
            ("pending", "data", "it is Pending"),
            ("static", "data", "it has no StorageClass"),
            ("foreign", "data", "is served by other.example.com"),
            ("held", "held", f"its finalizer {HOLD}"),
            ("damaged", "damaged", "is damaged"),
            ("deleted", "deleted", "is being deleted"),
        ]
    ):
        await app.refuses(text, f"back-{number}", pvcs={"data": "data", claim: snapshot})
    await app.is_untouched(*claims)
    assert (await app.client.get(DEPLOYMENT, "web"))["spec"] == web["spec"]
    assert await app.safety_snapshots() == []


async def test_a_snapshot_that_is_not_ready_is_waited_for_but_not_for_ever(app, storage, cluster):
    (claim,) = await app.add_claims("data")
    app.driver.takes_snapshots = False
    await storage.add_snapshot("slow")
    await app.start(sourceName="slow")
    rollback = await app.says(f"waiting for snapshot {app.name}/slow to be ready")
    assert rollback.status.status == "Pending"
    assert (await storage.event(rollback, "SnapshotNotReady"))["type"] == "Warning"
    cluster.clock.advance(STAGE_TIMEOUT)
    await app.ends("Failed", "that took too long")
    await app.is_untouched(claim)

    await app.start("again", sourceName="slow")
    await app.says("to be ready", "again")
    app.driver.takes_snapshots = True
    await storage.change(await storage.content_of("slow"), {"metadata": {"labels": {"wake": "up"}}})
    await app.ends(name="again")


async def test_pods_that_cannot_be_stopped_are_refused_and_keep_running(app):
    claims = await app.add_claims("bare", "job", "set")
    web = await app.add_web("bare", "job", "set")
    template = {"spec": pod_spec("job") | {"restartPolicy": "Never"}}
    job = await app.client.create(manifest("batch/v1", "Job", "import", spec={"template": template}))
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "import", "uid": job["metadata"]["uid"]}
    await app.add_pod("bare", "bare")
    await app.add_pod("import-1", "job", ownerReferences=[owner])
    policy = {"whenScaled": "Delete"}
    await app.client.create(workload("StatefulSet", "db", "set", persistentVolumeClaimRetentionPolicy=policy))
    for name, text in (("bare", "has no workload"), ("job", "belongs to Job import"), ("set", "whenScaled to Retain")):
        await app.refuses(text, name, sourceName=name)
    assert [each["metadata"]["name"] for each in await app.pods()] == ["bare", "import-1"]
    assert (await app.client.get(DEPLOYMENT, "web"))["metadata"] == web["metadata"]
    await app.is_untouched(*claims)


async def test_a_claim_that_may_not_be_deleted_is_refused_before_anything_is_made(idle_app):
    app = idle_app
    (claim,) = await app.add_claims("data")
    web = await app.add_web("data")
    async with app.forbidding(lambda it: (it.verb, it.resource) == ("delete", "persistentvolumeclaims")):
        await app.refuses("it could not be deleted")
    assert (await app.client.get(DEPLOYMENT, "web"))["metadata"]["generation"] == web["metadata"]["generation"]
    await app.is_untouched(claim)


async def test_the_controller_does_not_stop_itself(app, monkeypatch):
    (claim,) = await app.add_claims("data")
    web = await app.add_web("data")
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": web["metadata"]["uid"]}
    await app.add_pod("snapctl-1", ownerReferences=[owner])
    monkeypatch.setattr("socket.gethostname", lambda: "snapctl-1")
    await app.refuses("runs this controller")
    await app.is_untouched(claim)


async def test_only_the_admin_namespace_reaches_another(app, cluster):
    (claim,) = await app.add_claims("data")
    tenant = app.storage.unique("tenant")
    await app.client.create(manifest("v1", "Namespace", tenant))
    await app.start(namespace=tenant, sourceName="data", sourceNamespace=app.name)
    await app.ends("Failed", "only the admin namespace", namespace=tenant)

    await app.start("edited", tenant, sourceName="data")
    edited = await app.ends("Failed", "there is no VolumeSnapshot", "edited", tenant)
    uid = (await app.client.get(VolumeSnapshot, "data")).metadata.uid
    entry = RollbackClaim("data", "data", uid, 0, app.storage.unique("class"))
    for entries in ([entry], []):
        record = RollbackRecord(1, edited.metadata.uid, "Filling", cluster.clock.now(), app.name, entries)
        metadata = {"annotations": {ROLLBACK: msgspec.json.encode(record).decode()}, "finalizers": [ROLLBACK]}
        await app.change(edited, {"metadata": metadata})
        await cluster.settled()
        assert (await app.ends("Failed", "names another namespace", "edited", tenant)).status.volumes == ()
    await app.is_untouched(claim)

    await app.roll_back(namespace=app.admin, sourceName="data", sourceNamespace=app.name)
    assert (await app.read(), len(await app.safety_snapshots())) == ("old data", 1)


async def test_a_finished_rollback_and_its_copies_never_run_again(app, cluster):
    await app.add_claims("data")
    rollback = await app.roll_back()
    claim = await app.write("data", "new data")
    await app.change(rollback, {"status": None}, "status")
    await app.change(rollback, {"spec": {"sourceName": rollback.status.volumes[0].safety_snapshot}})
    await app.start("copy", metadata={"annotations": to_json(rollback.metadata.annotations)})
    await app.ends("Failed", "it is a copy of an earlier rollback", "copy")
    await cluster.settled()
    await app.is_untouched(claim)


async def test_what_stork_has_finished_or_begun_is_not_run(idle_app, cluster):
    app = idle_app
    (claim,) = await app.add_claims("data")
    for status in ("Successful", "Failed", "Staged"):
        await app.start(status.lower(), metadata={"finalizers": [BACKUP_FINALIZER]})
        await app.change(await app.until(bool, status.lower()), {"status": {"status": status}}, "status")
    finished = await app.client.get(VolumeSnapshotRestore, "successful")
    async with app.running():
        await app.ends("Failed", "another controller began it", "staged")
        await cluster.settled()
        assert await app.client.get(VolumeSnapshotRestore, "successful") == finished
        await app.client.delete(finished)
        await cluster.wait_gone(VolumeSnapshotRestore, "successful")
    await app.is_untouched(claim)
