import aiohttp
import pytest
from kubernetes.client import V1Container, V1Deployment, V1ObjectMeta, V1Pod, V1PodSpec, V1Secret, V1Service

from examples.website import Website, WebsiteSpec, controller, service_for
from snapctl import ApiError, ForbiddenError, ObjectMeta
from tests.examples.deployed import OWN, READ, deployed, kubectl, rights


def website(name="shop", **spec):
    return Website(metadata=ObjectMeta(name=name), spec=WebsiteSpec(**{"image": "shop:1", **spec}))


async def reported(cluster, reason, generation):
    def matches(site):
        return (site.status.conditions[0].reason, site.status.conditions[0].observed_generation) == (reason, generation)

    return await cluster.wait_for(Website, "shop", matches)


async def finish_rollout(cluster):
    """No pod runs on this control plane, so the test reports for the Deployment."""
    deployment = await cluster.client.get(V1Deployment, "shop")
    counts = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 2)
    status = {"observedGeneration": deployment.metadata.generation, **counts}
    await cluster.client.patch(deployment, {"status": status}, subresource="status")


async def test_it_rolls_out_under_the_printed_rbac_and_can_do_no_more(cluster):
    options = {"watch": cluster.namespace, "http_endpoint": "127.0.0.1:0"}
    async with deployed(cluster, "website:controller", controller, **options) as operator:
        site = await cluster.client.create(website(replicas=2))
        await reported(cluster, "RollingOut", 1)
        await finish_rollout(cluster)
        await reported(cluster, "RolledOut", 1)
        table = (await kubectl(cluster, "get", "site")).stdout.split()
        assert table[:5] == ["NAME", "READY", "AVAILABLE", "URL", "AGE"]
        assert table[5:9] == ["shop", "True", "2", f"http://shop.{cluster.namespace}.svc"]

        await cluster.client.patch(site, {"spec": {"image": "shop:2"}})
        await reported(cluster, "RollingOut", 2)
        assert (await cluster.client.get(V1Deployment, "shop")).spec.template.spec.containers[0].image == "shop:2"
        await finish_rollout(cluster)
        await reported(cluster, "RolledOut", 2)

        async def both_were_announced():
            return len(await cluster.events(site, "RolledOut")) == 2

        await cluster.eventually(both_were_announced)
        await cluster.client.delete(await cluster.client.get(V1Service, "shop"))
        await cluster.wait_for(V1Service, "shop")
        async with aiohttp.request("GET", f"{operator.manager.url}/metrics") as answer:
            assert f'website_rollouts_total{{namespace="{cluster.namespace}"}} 2.0' in await answer.text()

        assert await rights(operator.client, cluster.namespace) == {
            "websites": READ,
            "websites/status": {"patch"},
            "deployments": OWN,
            "services": OWN,
            "events": {"create", "patch"},
        }
        assert await rights(operator.client, operator.home) == {
            "leases": {"create"},
            "leases website-leader": READ | {"update"},
        }
        assert await rights(operator.client, "default") == {}
        with pytest.raises(ForbiddenError):
            await operator.client.list(V1Secret, cluster.namespace)
        with pytest.raises(ForbiddenError):
            await operator.client.delete(site)

        # The profile that accepted the printed pod does refuse an ordinary one.
        plain = V1PodSpec(containers=[V1Container(name="plain", image="plain:1")])
        with pytest.raises(ForbiddenError, match="violates PodSecurity"):
            await cluster.client.create(V1Pod(metadata=V1ObjectMeta(name="plain", namespace=operator.home), spec=plain))

        await cluster.client.delete(site)
        await cluster.wait_gone(V1Deployment, "shop")
        await cluster.wait_gone(V1Service, "shop")


async def test_a_strangers_service_is_left_alone_until_it_goes(cluster):
    await cluster.install(controller)
    strangers = await cluster.client.create(service_for(website()))
    async with cluster.running(controller):
        await cluster.client.create(website())
        await reported(cluster, "NameTaken", 1)
        assert await cluster.client.get(V1Service, "shop") == strangers

        await cluster.client.delete(strangers)
        await reported(cluster, "RollingOut", 1)


@pytest.mark.parametrize(
    ("site", "complaint"),
    [
        (website(image="shop:latest"), "pin a version"),
        (website("shop.example.com"), "must also suit a Service"),
        (website(replicas=101), "less than or equal to 100"),
    ],
)
async def test_the_server_refuses_what_breaks_a_rule(cluster, site, complaint):
    await cluster.install(controller)
    with pytest.raises(ApiError, match=complaint):
        await cluster.client.create(site)
