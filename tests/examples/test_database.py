import asyncio
import signal
from contextlib import AsyncExitStack
from itertools import count

import pytest
import yaml
from kubernetes.client import V1ObjectMeta, V1Secret

from examples.database import CLIENT_OF, GROUP, STATEFUL_SET, Database, DatabaseV1alpha1, controller
from snapctl import ForbiddenError, crd, untyped
from snapctl.testing import Cluster, ControlPlane, check_round_trips
from snapctl.webhooks.configurations import CRD
from tests.examples.deployed import EXAMPLES, kubectl
from tests.support.balancer import HOST, balancing
from tests.support.ports import free_port
from tests.support.processes import run_async, started

OLD = untyped(f"{GROUP}/v1alpha1", "Database", plural="databases")


def database(version, name, **spec):
    return {"apiVersion": f"{GROUP}/{version}", "kind": "Database", "metadata": {"name": name}, "spec": spec}


def test_its_conversion_loses_only_what_is_expected():
    lost = {
        path.partition(".resources")[0] + ".resources" * ("resources" in path) for path in check_round_trips(Database)
    }
    wanted = {"engine", "storage", "checkEvery", "users[].readOnly", "resources"}
    assert lost == {f"v1:spec.{name}" for name in wanted} | {"v1alpha1:spec.users"}


async def test_it_keeps_its_children_right_and_its_webhooks_are_in_force(cluster):
    client = cluster.client
    await cluster.install(controller)
    async with cluster.running(controller, strict=True, rbac=True):
        created = await client.create(database("v1", "shop", users=[{"name": "ada"}, {"name": "bob"}]))
        await cluster.settled()
        password = (await client.get(V1Secret, "shop-ada")).data
        with pytest.raises(ForbiddenError, match="cannot shrink below 1Gi"):
            await client.patch(created, {"spec": {"storage": "1G"}})
        await client.patch(created, {"spec": {"storage": "2Gi", "users": [{"name": "ada"}]}})
        await cluster.settled()
        (claim,) = (await client.get(STATEFUL_SET, "shop"))["spec"]["volumeClaimTemplates"]
        assert claim["spec"]["resources"]["requests"] == {"storage": "2Gi"}
        assert (await client.get(V1Secret, "shop-ada")).data == password and not await client.find(V1Secret, "shop-bob")

        metadata = {"name": "web", "labels": {CLIENT_OF: "shop"}}
        spec = {"containers": [{"name": "main", "image": "web"}]}
        pod = await client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        assert pod["spec"]["containers"][0]["env"] == [{"name": "DATABASE_HOST", "value": "shop"}]
        await client.delete(created)


async def test_it_adopts_only_a_secret_that_is_labelled_for_it_and_leaves_orphans_alone(cluster):
    client = cluster.client
    await cluster.install(controller)
    for name, labels in (("shop-ada", {f"{GROUP}/database": "shop"}), ("shop-tls", {})):
        await client.create(V1Secret(metadata=V1ObjectMeta(name=name, labels=labels), string_data={"password": "a"}))
    async with cluster.running(controller):
        created = await client.create(database("v1", "shop", users=[{"name": "ada"}, {"name": "tls"}]))
        await cluster.wait_for(Database, "shop", lambda it: "shop-tls" in it.status.conditions[0].message, timeout=10)
        await client.patch(created, {"spec": {"users": [{"name": "ada"}]}})
        await cluster.settled()
    adopted = await client.get(V1Secret, "shop-ada")
    assert adopted.metadata.owner_references and adopted.data == (await client.get(V1Secret, "shop-tls")).data
    async with cluster.running(controller, strict=True):
        await cluster.settled()
        await client.delete(created, propagation="Orphan")
        await cluster.wait_gone(Database, "shop")
    assert not (await client.get(V1Secret, "shop-ada")).metadata.owner_references


@pytest.mark.slow
async def test_two_replicas_take_live_objects_from_v1alpha1_to_v1_and_rotate_their_ca_with_no_error():
    async with AsyncExitStack() as stack:
        plane = ControlPlane()
        await asyncio.to_thread(stack.enter_context, plane)
        cluster = await stack.enter_async_context(Cluster(plane))
        client, home = cluster.client, cluster.namespace

        async def snapctl(command, *more):
            result = await run_async(command, "database:controller", *more, cwd=EXAMPLES, KUBECONFIG=cluster.kubeconfig)
            return result.stdout + result.stderr

        await cluster.install(crd(DatabaseV1alpha1))
        for name in "abc":
            await client.create(database("v1alpha1", name, size=3, storageGb=5, users=["ada"]))
        assert "apply what snapctl crds prints" in await snapctl("migrate")
        for command in ("manifests", "crds"):
            printed = await snapctl(command, "-n", home)
            applied = await kubectl(cluster, "apply", "-f", "-", stdin=printed)
            assert applied.returncode == 0, applied.stderr
        service = yaml.safe_load(printed)["spec"]["conversion"]["webhook"]["clientConfig"]["service"]
        assert await client.get(untyped("v1", "Service"), service["name"], service["namespace"])

        ports, account = [free_port(), free_port()], await cluster.write_kubeconfig(account="database")
        url = f"https://{HOST}:{await stack.enter_async_context(balancing(ports))}"
        flags = "run", "database:controller", "--leader-election", f"--webhook-url={url}"
        options = {"cwd": EXAMPLES, "KUBECONFIG": account, "POD_NAMESPACE": home}
        replicas = [
            await stack.enter_async_context(started(*flags, f"--webhook-endpoint={HOST}:{port}", **options))
            for port in ports
        ]
        for replica in replicas:
            await replica.said("started", timeout=120)
        await cluster.wait_for(Database, "c", lambda it: it.status.conditions[0].status == "True", timeout=60)
        await client.patch(await client.get(Database, "a"), {"spec": {"checkEvery": "1m", "storage": "5500Mi"}})

        writes = count(1)

        async def write_as_an_old_client():
            old = await client.get(OLD, "a")
            while True:
                await client.patch(old, {"spec": {"size": next(writes) % 9}})
                await asyncio.sleep(0.05)

        async with asyncio.TaskGroup() as tasks:
            writer = tasks.create_task(write_as_an_old_client())
            assert "3 objects were rewritten" in await snapctl("migrate")
            secret = await client.get(V1Secret, "database-webhook")
            await client.patch(secret, {"metadata": {"annotations": {"snapctl.io/rotate": "yes"}}})
            await cluster.wait_for(
                V1Secret, secret.metadata.name, lambda it: it.data["ca.crt"] != secret.data["ca.crt"], timeout=90
            )
            replicas[0].process.send_signal(signal.SIGTERM)  # so that the API server opens new connections
            assert await replicas[0].ended() == 0
            await asyncio.sleep(1)
            writer.cancel()

        assert next(writes) > 50
        spec = (await client.get(Database, "a")).spec
        assert (str(spec.storage), str(spec.check_every), spec.users[0].name) == ("5500Mi", "1m", "ada")
        assert (await client.get(CRD, f"databases.{GROUP}"))["status"]["storedVersions"] == ["v1"]
        assert not any("Traceback" in replica.output for replica in replicas)
        for replica in replicas:
            replica.process.kill()
        assert len(await client.list(Database)) == 3  # all are stored as v1, and need no conversion
