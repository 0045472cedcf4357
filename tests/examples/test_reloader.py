import signal

from kubernetes.client import V1ConfigMap, V1Deployment, V1ObjectMeta

from examples.reloader import CHECKSUM, RELOAD_ON, checksum_of
from tests.examples.deployed import EXAMPLES
from tests.support.processes import started


def deployment(name, labels):
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels}, "spec": spec}


async def test_only_the_deployments_that_name_a_config_map_follow_it(cluster):
    async def rolled_out_for(config, name):
        def matches(it):
            return it.spec.template.metadata.annotations[CHECKSUM] == checksum_of(config)

        return await cluster.wait_for(V1Deployment, name, matches)

    await cluster.install(
        deployment("early", {RELOAD_ON: "settings"}),
        deployment("other", {RELOAD_ON: "absent"}),
        deployment("plain", {}),
    )
    config = await cluster.client.create(V1ConfigMap(metadata=V1ObjectMeta(name="settings"), data={"mode": "a"}))
    async with started(EXAMPLES / "reloader.py", program="python", KUBECONFIG=cluster.kubeconfig) as reloader:
        await rolled_out_for(config, "early")
        await cluster.install(deployment("late", {RELOAD_ON: "settings"}))
        await rolled_out_for(config, "late")

        config = await cluster.client.patch(config, {"binaryData": {"logo": "AP8A"}})
        for name in ("early", "late"):
            assert (await rolled_out_for(config, name)).spec.template.spec.containers[0].image == "app:1"
        reloader.process.send_signal(signal.SIGINT)
        assert await reloader.ended() == 0

    found = await cluster.client.list(V1Deployment, cluster.namespace)
    assert {it.metadata.name: it.metadata.generation for it in found} == {"early": 3, "late": 3, "other": 1, "plain": 1}
