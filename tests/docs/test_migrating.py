import asyncio

import pytest

from snapctl import untyped
from snapctl.testing import Cluster, ControlPlane
from tests.docs.markdown import ROOT, Block, code_blocks
from tests.docs.reader import follow
from tests.support.schedules import RAW_SCHEDULE, STORK
from tests.support.storage import built_in

CRD = untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition")


@pytest.fixture
def own_control_plane():
    """Other tests need the CRDs of the shared one as they are."""
    with ControlPlane() as plane:
        yield plane


async def test_after_the_patch_for_switching_back_storks_writes_are_kept(own_control_plane, tmp_path):
    async def write_as_stork():
        """Stork replaces the whole object, status included. Returns whether all of it was stored."""
        schedule = await cluster.client.get(RAW_SCHEDULE, "nightly")
        schedule["spec"]["onlyInStork"] = True
        schedule["status"]["items"] = {"Daily": [{"name": "storks", "finishTimestamp": None}]}
        path = f"/apis/{STORK}/namespaces/{cluster.namespace}/volumesnapshotschedules/nightly"
        stored = await cluster.client.request("PUT", path, body=schedule)
        return (stored["spec"], stored["status"]) == (schedule["spec"], schedule["status"])

    async with Cluster(own_control_plane) as cluster:
        await cluster.install(*built_in("schedule", "backup", "rollback", enable_rules=True))
        await cluster.client.delete(await cluster.client.get(CRD, "rules.stork.libopenstorage.org"))
        await cluster.wait_gone(CRD, "rules.stork.libopenstorage.org")
        manifest = {"apiVersion": STORK, "kind": "VolumeSnapshotSchedule", "metadata": {"name": "nightly"}, "spec": {}}
        status = {"lastSuccessTime": "2026-01-01T00:00:00Z"}
        await cluster.client.patch(await cluster.client.create(manifest), {"status": status}, subresource="status")
        assert not await write_as_stork()

        (block,) = code_blocks(ROOT / "docs" / "migrating.md", "sh")
        script = Block("sh", {}, f"export KUBECONFIG={cluster.kubeconfig}\n{block.text}")
        await asyncio.to_thread(follow, [script], tmp_path)
        await cluster.eventually(write_as_stork)
        assert (await cluster.client.get(RAW_SCHEDULE, "nightly"))["status"].items() >= status.items()
        specs = [each["spec"] for each in await cluster.client.list(CRD) if each["spec"]["group"] in STORK]
        assert ["subresources" in spec["versions"][0] for spec in specs] == [False] * 8
