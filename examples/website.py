"""Creates a Deployment and a Service for each Website, and reports in its status when they are ready.

Run it from this folder:

    snapctl crds website:controller | kubectl apply -f -
    snapctl run website:controller --http-endpoint=127.0.0.1:8080
"""

from collections.abc import Sequence
from typing import Annotated

from kubernetes import client as k8s
from prometheus_client import Counter

from snapctl import Column, Condition, Context, Controller, Meta, Model, OwnershipError, Resource, cel

ROLLOUTS = Counter("website_rollouts_total", "Versions of a Website that became ready.", ["namespace"])


class WebsiteSpec(Model):
    image: Annotated[str, Meta(min_length=1, max_length=512), cel("!self.endsWith(':latest')", "pin a version")]
    """The container image of an HTTP server."""
    replicas: Annotated[int, Meta(ge=0, le=100)] = 1
    """The number of pods to run."""
    port: Annotated[int, Meta(ge=1, le=65535)] = 8080
    """The port that the image listens on. The Service always offers port 80."""


class WebsiteStatus(Model):
    url: str = ""
    """The URL of the Website inside the cluster."""
    available_replicas: int = 0
    conditions: Sequence[Condition] = ()


class Website(
    Resource,
    api_version="examples.snapctl.io/v1",
    plural="websites",
    short_names=["site"],
    rules=[cel("self.metadata.name.matches('^[a-z][-a-z0-9]{0,62}$')", "the name must also suit a Service")],
    columns=[
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Available", ".status.availableReplicas", "integer"),
        Column("URL", ".status.url"),
        Column("Image", ".spec.image", wide=True),
    ],
):
    """An HTTP server, and a Service in front of it."""

    spec: WebsiteSpec
    status: WebsiteStatus | None = None


async def reconcile(site: Website, ctx: Context) -> None:
    if site.metadata.deletion_timestamp:  # do not recreate the children that a foreground deletion is removing
        return
    try:
        deployment = await ctx.apply(deployment_for(site))
        await ctx.apply(service_for(site))
    except OwnershipError as error:
        await ctx.set_conditions(ctx.condition("Ready", False, "NameTaken", str(error)))
        raise  # retry with backoff: we do not own that object, so its deletion will not trigger a pass

    done = is_rolled_out(deployment, site.spec.replicas)
    await ctx.set_status(
        WebsiteStatus(
            url=f"http://{site.metadata.name}.{site.metadata.namespace}.svc",
            available_replicas=(deployment.status and deployment.status.available_replicas) or 0,
            conditions=[ctx.condition("Ready", done, "RolledOut" if done else "RollingOut")],
        )
    )
    # Count the rollout only after the status is written, so that a retry after a conflict does not count it twice.
    if done and not was_ready(site):
        ROLLOUTS.labels(site.metadata.namespace).inc()
        ctx.event("RolledOut", f"serving {site.spec.image}")


def is_rolled_out(deployment: k8s.V1Deployment, wanted: int) -> bool:
    status = deployment.status
    if not (status and deployment.metadata and status.observed_generation == deployment.metadata.generation):
        return False
    return all(
        (count or 0) == wanted for count in (status.replicas, status.updated_replicas, status.available_replicas)
    )


def was_ready(site: Website) -> bool:
    conditions = site.status.conditions if site.status else ()
    return any(
        (each.type, each.status, each.observed_generation) == ("Ready", "True", site.metadata.generation)
        for each in conditions
    )


def pod_labels(site: Website) -> dict[str, str]:
    return {"examples.snapctl.io/website": site.metadata.name}


def deployment_for(site: Website) -> k8s.V1Deployment:
    server = k8s.V1Container(
        name="server",
        image=site.spec.image,
        ports=[k8s.V1ContainerPort(name="http", container_port=site.spec.port)],
    )
    return k8s.V1Deployment(
        metadata=k8s.V1ObjectMeta(name=site.metadata.name),
        spec=k8s.V1DeploymentSpec(
            replicas=site.spec.replicas,
            selector=k8s.V1LabelSelector(match_labels=pod_labels(site)),
            template=k8s.V1PodTemplateSpec(
                metadata=k8s.V1ObjectMeta(labels=pod_labels(site)),
                spec=k8s.V1PodSpec(containers=[server]),
            ),
        ),
    )


def service_for(site: Website) -> k8s.V1Service:
    return k8s.V1Service(
        metadata=k8s.V1ObjectMeta(name=site.metadata.name),
        spec=k8s.V1ServiceSpec(selector=pod_labels(site), ports=[k8s.V1ServicePort(port=80, target_port="http")]),
    )


controller = Controller(Website, reconcile, owns=[k8s.V1Deployment, k8s.V1Service])
