"""Restarts a Deployment's pods when its ConfigMap changes.

A Deployment opts in with the label `examples.snapctl.io/reload-on`, whose value is the name of the ConfigMap.
This example is in the client-go style: it uses an informer factory, event handlers and a workqueue, and no Manager.

    python reloader.py      # works in the kubeconfig's namespace
"""

import asyncio
import hashlib
import json
from contextlib import suppress

from kubernetes.client import V1ConfigMap

import snapctl
from informers import Key, SharedInformerFactory
from workqueue import WorkQueue

RELOAD_ON = "examples.snapctl.io/reload-on"
CHECKSUM = "examples.snapctl.io/config-checksum"


class PodTemplate(snapctl.Model):
    metadata: snapctl.ObjectMeta


class DeploymentSpec(snapctl.Model):
    template: PodTemplate


class Deployment(snapctl.Resource, api_version="apps/v1"):
    """A view of a Deployment, with only the fields that this example reads. The rest is neither decoded nor cached."""

    spec: DeploymentSpec


def config_key(deployment: Deployment) -> Key:
    return Key(deployment.metadata.namespace, deployment.metadata.labels[RELOAD_ON])


def checksum_of(config: V1ConfigMap) -> str:
    return hashlib.sha256(json.dumps([config.data, config.binary_data], sort_keys=True).encode()).hexdigest()


async def run(client: snapctl.Client) -> None:
    """Run the controller until this task is cancelled."""
    factory = SharedInformerFactory(client, namespace=client.namespace)
    deployments = factory.informer(Deployment, labels=RELOAD_ON)
    configs = factory.informer(V1ConfigMap)
    deployments.add_index("config", config_key)
    queue = WorkQueue[Key]("reloader")

    def enqueue(deployment: Deployment) -> None:
        queue.add(Key.of(deployment))

    def enqueue_users(config: V1ConfigMap) -> None:
        for key in deployments.lister.keys_by("config", Key.of(config)):
            queue.add(key)

    deployments.add_event_handler(on_add=enqueue, on_update=lambda _, new: enqueue(new))
    configs.add_event_handler(on_add=enqueue_users, on_update=lambda _, new: enqueue_users(new))

    async def sync(key: Key) -> None:
        """Write the ConfigMap's checksum into the pod template, which starts a rollout if it has changed.

        If this raises, the queue retries the key with backoff.
        """
        deployment = deployments.lister.get(key)
        if deployment is None or (config := configs.lister.get(config_key(deployment))) is None:
            return
        checksum = checksum_of(config)
        if deployment.spec.template.metadata.annotations.get(CHECKSUM) != checksum:
            await client.patch(deployment, {"spec": {"template": {"metadata": {"annotations": {CHECKSUM: checksum}}}}})

    async with factory:
        await queue.run(sync, workers=2)


async def main() -> None:
    async with snapctl.connect() as client:
        await run(client)


if __name__ == "__main__":
    snapctl.configure_logging()
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
