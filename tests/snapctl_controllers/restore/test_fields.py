"""Which objects and fields come back."""

import base64
import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from snapctl import ApiError
from snapctl.testing.certificates import write_certificates
from snapctl_controllers.api.backups import ApplicationBackup
from tests.snapctl_controllers.backup.support import CONFIG, RBAC, deployment, manifest, results
from tests.snapctl_controllers.restore.support import (
    NOTE,
    create,
    live,
    note,
    owned,
    reasons,
    secret,
    service,
    webhook,
)
from tests.support.schedules import HOURLY, STORK

pytestmark = pytest.mark.slow

HELM = {"annotations": {"meta.helm.sh/release-name": "shop"}, "labels": {"app.kubernetes.io/managed-by": "Helm"}}


async def test_the_default_account_keeps_its_annotation_and_its_token_setting(site):
    annotations = {"annotations": {"eks.amazonaws.com/role-arn": "shop"}}
    account, blank = await create(
        site,
        manifest("v1", "ServiceAccount", "default", site.shop, annotations, automountServiceAccountToken=False),
        manifest("v1", "ServiceAccount", "default", site.other),  # as Kubernetes makes it in every namespace
    )
    async with site.running():
        await site.back_up(site.admin)
        await site.restore(site.admin, namespaceMapping={site.shop: site.other})
        merged = await live(site, blank)
        assert merged["automountServiceAccountToken"] is False
        assert merged["metadata"]["annotations"] == account["metadata"]["annotations"]

        await site.client.patch(account, {"automountServiceAccountToken": True})
        kept = await site.restore(site.admin, "keep", "PartialSuccess")
        assert "keeps its own automountServiceAccountToken" in kept.status.reason
        await site.restore(site.admin, "replace", replacePolicy="Delete")
    assert (await live(site, account))["automountServiceAccountToken"] is False


async def test_an_object_is_left_out_only_on_evidence_and_the_status_says_why(site):
    shop, subsets = site.shop, [{"addresses": [{"ip": "192.0.2.1"}], "ports": [{"port": 80}]}]
    paused = deployment("paused", shop)
    paused["spec"]["paused"] = True
    running, paused = await create(site, deployment("web", shop), paused)
    template = running["spec"]["template"]
    slices = {"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]}
    mirrored = {"labels": {"endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io"}}
    kept = await create(
        site,
        service("outside", shop),
        manifest("v1", "Endpoints", "outside", shop, HELM, subsets=subsets),
        manifest("discovery.k8s.io/v1", "EndpointSlice", "by-hand", shop, **slices),
        service("kubernetes", shop, selector={"app": "web"}),
        manifest("v1", "ServiceAccount", "builder", shop),
        manifest(RBAC, "Role", "system:mine", shop),
        manifest("v1", "ResourceQuota", "gke-resource-quotas", shop, spec={}),
        manifest("v1", "ReplicationController", "old", shop, spec={"template": template}),
        owned({**deployment("paused", shop), "kind": "ReplicaSet"}, paused),
        owned(service("of-web", shop), running),
    )
    job_template = {"spec": {**template["spec"], "restartPolicy": "Never"}}
    left_out = await create(
        site,
        manifest("v1", "Endpoints", "kubernetes", shop, subsets=subsets),
        manifest("discovery.k8s.io/v1", "EndpointSlice", "made", shop, mirrored, **slices),
        owned({**deployment("web", shop), "kind": "ReplicaSet"}, running),
        manifest("v1", "Pod", "bare", shop, spec=template["spec"]),
        manifest("batch/v1", "Job", "import", shop, spec={"template": job_template}),
    )
    async with site.running():
        backup = await site.back_up(site.admin)
        restore = await site.restore(site.admin, namespaceMapping={shop: site.copy})
    assert [each["metadata"]["name"] for each in kept if not await live(site, each, site.copy)] == []
    assert [each["metadata"]["name"] for each in left_out if await live(site, each, site.copy)] == []
    assert (await live(site, kept[1], site.copy))["subsets"] == kept[1]["subsets"]
    for words in (
        f"Endpoints {shop}/kubernetes, EndpointSlice {shop}/made (the cluster makes it again)",
        f"ReplicaSet {shop}/web (its owner makes it again)",
        f"Pod {shop}/bare (backups hold no pods)",
    ):
        assert words in backup.status.reason
    assert f"left out Job {shop}/import (spec.includeOptionalResourceTypes lacks Job)" in restore.status.reason


async def test_a_status_that_is_no_subresource_is_kept_and_so_are_finalizers(site, cluster):
    await cluster.install(NOTE)
    finalizers = {"finalizers": ["example.com/keep"]}
    (original,) = await create(site, note("a", site.shop, finalizers, status={"volumeID": "v-1"}, nothing=None))
    async with site.running():
        await site.back_up(site.admin)
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy})
        await site.client.patch(original, {"status": {"volumeID": "v-2"}})
        await site.restore(site.admin, "replace", replacePolicy="Delete")
    for namespace in (site.copy, site.shop):
        restored = await live(site, original, namespace)
        await site.client.change_finalizers(restored, remove=finalizers["finalizers"])
        assert (restored["status"], restored["nothing"]) == (original["status"], None)
        assert restored["metadata"]["finalizers"] == finalizers["finalizers"]


async def test_a_service_loses_only_the_fields_that_the_target_refuses(site):
    shop, two_ports = site.shop, [{"name": "a", "port": 80}, {"name": "b", "port": 81}]
    (probe,) = await create(site, service("probe", shop))
    await site.client.delete(probe)
    dual, chosen, ports = await create(
        site,
        service("dual", shop, ipFamilyPolicy="PreferDualStack"),
        service("chosen", shop, type="LoadBalancer", clusterIP=probe["spec"]["clusterIP"], loadBalancerIP="192.0.2.7"),
        service("ports", shop, type="NodePort", ports=two_ports),
    )

    def from_a_dual_stack_cluster(objects):
        next(each for each in objects if each["metadata"]["name"] == "dual")["spec"]["ipFamilies"] = ["IPv6", "IPv4"]

    async with site.running():
        site.forge(await site.back_up(site.admin), "resources.json", from_a_dual_stack_cluster)
        await site.restore(site.admin, "copy", namespaceMapping={shop: site.copy})
        for each in (dual, chosen, ports):
            await site.client.delete(each)
        (rival,) = await create(site, service("rival", site.other, type="NodePort", ports=ports["spec"]["ports"][:1]))
        restore = await site.restore(site.admin)
    assert (await live(site, dual))["spec"]["ipFamilies"] == ["IPv4"]
    assert "IP families" in reasons(restore)["Service", "dual"]
    assert (await live(site, chosen))["spec"] == chosen["spec"]
    assert "loadBalancerIP" not in (await live(site, chosen, site.copy))["spec"]
    first, second = (await live(site, ports))["spec"]["ports"]
    assert first != rival["spec"]["ports"][0] and second == ports["spec"]["ports"][1]


@asynccontextmanager
async def refusing_until_needs_exist(site):
    """A webhook that refuses an object in `site.other` until the ConfigMap named in its label `needs` exists."""

    async def review(request):
        asked = (await request.json())["request"]
        needs = asked["object"]["metadata"]["labels"]["needs"]
        answer = {"uid": asked["uid"], "allowed": bool(await site.client.find(CONFIG, needs, site.other))}
        answer["status"] = {"message": f"{needs} must exist first"}
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer})

    async def is_in_force():
        try:
            await site.client.create(needing("probe", site.other, "nothing"), dry_run=True)
        except ApiError as error:
            return "must exist first" in str(error)

    write_certificates(site.folder)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(site.folder / "server.crt", site.folder / "server.key")
    app = web.Application()
    app.router.add_post("/", review)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    authority = base64.b64encode((site.folder / "ca.crt").read_bytes()).decode()
    hook = webhook(
        site.other,
        {"url": f"https://127.0.0.1:{runner.addresses[0][1]}/", "caBundle": authority},
        rules=[{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
        namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": site.other}},
        objectSelector={"matchExpressions": [{"key": "needs", "operator": "Exists"}]},
    )
    hook = await site.client.create(hook)
    try:
        await site.cluster.eventually(is_in_force)
        yield
    finally:
        await site.client.delete(hook)
        await runner.cleanup()


def needing(name, namespace, needs):
    return manifest("v1", "ConfigMap", name, namespace, {"labels": {"needs": needs}})


async def test_refused_objects_get_further_rounds_while_any_makes_progress(site):
    owner = await site.add_config("owner")
    await create(site, *(needing(name, site.shop, needs) for name, needs in ("ab", "bc", ("never", "nothing"))))
    await create(site, owned(needing("child", site.shop, "owner"), owner), secret("other", site.shop))
    await site.add_config("c")
    async with site.running(), refusing_until_needs_exist(site):
        await site.back_up(site.admin)
        restore = await site.restore(site.admin, outcome="PartialSuccess", namespaceMapping={site.shop: site.other})
    assert [name for (_, name), status in results(restore).items() if status != "Successful"] == ["never"]
    assert "nothing must exist first" in restore.status.reason
    assert (await site.client.get(CONFIG, "child", site.other))["metadata"]["ownerReferences"]


async def test_policies_come_with_their_schedules_and_the_admin_namespace_with_its_locations(site, cluster):
    admin, shop = site.admin, site.shop

    def schedule(kind, name, namespace, policy, **template):
        spec = {"schedulePolicyName": policy, "template": {"spec": template}}
        return manifest(STORK, kind, name, namespace, {"labels": {"keep": "yes"}}, spec=spec)

    lost = await create(
        site,
        *(manifest(STORK, "SchedulePolicy", f"{admin}-{use}", policy=HOURLY) for use in ("snapshots", "backups")),
        manifest(STORK, "NamespacedSchedulePolicy", "own", shop, policy=HOURLY),
        schedule("VolumeSnapshotSchedule", "shared", shop, f"{admin}-snapshots", persistentVolumeClaimName="data"),
        schedule("VolumeSnapshotSchedule", "own", shop, "own", persistentVolumeClaimName="data"),
        manifest(
            STORK,
            "BackupLocation",
            "far",
            admin,
            {"labels": {"keep": "yes"}},
            location={"type": "filesystem", "path": "far"},
        ),
        schedule(
            "ApplicationBackupSchedule", "all", admin, f"{admin}-backups", backupLocation="far", namespaces=[shop]
        ),
    )
    async with site.running():
        await site.back_up(admin, namespaces=[admin, shop], selectors={"keep": "yes"})
        for each in lost:
            await site.client.delete(each)
            await cluster.eventually(lambda each=each: _is_gone(site, each))
        restore = await site.restore(admin)
        assert [each["kind"] for each in lost if not await live(site, each)] == []
        assert "1 backup schedules are suspended" in restore.status.reason
        backups = await live(site, lost[-1])
        assert backups["spec"] == {**lost[-1]["spec"], "suspend": True}

        await site.client.patch(backups, {"spec": {"suspend": False}})
        async with site.running_only(["schedule"]):

            async def runs():
                return [each for each in await site.client.list(ApplicationBackup, admin) if each.metadata.labels]

            (run,) = await cluster.eventually(runs)
            await site.final(ApplicationBackup, run.metadata.name, admin)
    for policy in lost[:2]:
        await site.client.delete(await live(site, policy))


async def _is_gone(site, obj):
    return await live(site, obj) is None
