"""A small database operator, with all that a published one needs: two versions, a strict schema and webhooks."""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from typing import Annotated, Any

from kubernetes.client import V1ObjectMeta, V1ResourceRequirements, V1Secret
from msgspec.structs import replace

from snapctl import (
    Condition,
    Context,
    Controller,
    DeniedError,
    Duration,
    Meta,
    Model,
    Mutate,
    Quantity,
    Resource,
    Review,
    Scale,
    Validate,
    Version,
    cel,
    keyed_by,
    to_json,
    untyped,
)

GROUP = "examples.snapctl.io"
PART_OF = f"{GROUP}/database"
CLIENT_OF = f"{GROUP}/client-of"
STATEFUL_SET = untyped("apps/v1", "StatefulSet")
GIBIBYTE = 2**30

Name = Annotated[str, Meta(pattern="^[a-z][a-z0-9]*$", max_length=20)]
Count = Annotated[int, Meta(ge=0, le=9)]


class DatabaseStatus(Model):
    replicas: int = 0
    selector: str = ""
    conditions: Sequence[Condition] = ()


class OldSpec(Model):
    size: Count = 1
    storage_gb: Annotated[int, Meta(ge=0)] = 1
    users: Sequence[Name] = ()


class DatabaseV1alpha1(Resource, api_version=f"{GROUP}/v1alpha1", kind="Database", plural="databases", strict=True):
    spec: OldSpec = OldSpec()
    status: DatabaseStatus | None = None


class User(Model):
    name: Name
    read_only: bool = False


class DatabaseSpec(Model):
    engine: Annotated[Name, cel("self == oldSelf", "the engine cannot change", reason="FieldValueForbidden")] = (
        "postgres"
    )
    replicas: Count = 1
    storage: Quantity = Quantity("1Gi")
    check_every: Duration = Duration("5m")
    users: Annotated[Sequence[User], keyed_by("name")] = ()
    """Each gets a Secret with a password."""
    resources: V1ResourceRequirements | None = None


def up(old: DatabaseV1alpha1) -> "Database":
    users = [User(name=name) for name in dict.fromkeys(old.spec.users)]
    spec = DatabaseSpec(replicas=old.spec.size, storage=Quantity(f"{old.spec.storage_gb}Gi"), users=users)
    return Database(metadata=old.metadata, spec=spec, status=old.status)


def down(database: "Database") -> DatabaseV1alpha1:
    """It drops much, and rounds the storage. What it loses is parked, and comes back."""
    spec = database.spec
    storage = max(int(spec.storage) // GIBIBYTE, 0)
    old = OldSpec(size=spec.replicas, storage_gb=storage, users=[user.name for user in spec.users])
    return DatabaseV1alpha1(metadata=database.metadata, spec=old, status=database.status)


class Database(
    Resource,
    api_version=f"{GROUP}/v1",
    plural="databases",
    strict=True,
    also_serves=[Version(DatabaseV1alpha1, up=up, down=down, deprecated="use v1")],
    scale=Scale(".spec.replicas", ".status.replicas", ".status.selector"),
    categories=["all"],
    selectable_fields=[".spec.engine"],
):
    spec: DatabaseSpec = DatabaseSpec()
    status: DatabaseStatus | None = None


async def check(database: Database, review: Review[Database]) -> None:
    if review.old and database.spec.storage < review.old.spec.storage:
        raise DeniedError(f"spec.storage cannot shrink below {review.old.spec.storage}")
    if database.spec.replicas == 2:
        review.warn("two replicas cannot outvote each other; use one or three")


class EnvVar(Model):
    name: str
    value: str = ""


class Container(Model):
    name: str
    env: Sequence[EnvVar] = ()


class PodSpec(Model):
    containers: Sequence[Container]


class Pod(Resource, api_version="v1"):
    """Only what the mutator changes. The rest of the pod is left as it is."""

    spec: PodSpec


async def tell_host(pod: Pod, review: Review[Pod]) -> Pod:
    """Give the pods that are labelled as a database's clients its name."""
    host = EnvVar(name="DATABASE_HOST", value=pod.metadata.labels[CLIENT_OF])
    containers = [
        each if any(it.name == host.name for it in each.env) else replace(each, env=[*each.env, host])
        for each in pod.spec.containers
    ]
    return replace(pod, spec=PodSpec(containers=containers))


def stateful_set(database: Database) -> dict[str, Any]:
    name, spec = database.metadata.name, database.spec
    labels = {PART_OF: name}
    container = {"name": "database", "image": spec.engine, "resources": to_json(spec.resources) or {}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": spec.storage}}}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": {
            "replicas": spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        },
    }


async def reconcile(database: Database, ctx: Context) -> None:
    if database.metadata.deletion_timestamp:  # its children are being deleted, or orphaned
        return
    for user in database.spec.users:
        name = f"{database.metadata.name}-{user.name}"
        known = await ctx.client.find(V1Secret, name)
        password = ((known and known.data) or {}).get("password") or b64encode(secrets.token_hex(16).encode()).decode()
        # Only a Secret that someone labelled for this database is adopted, since prune may delete it later.
        is_offered = bool(
            known and known.metadata and (known.metadata.labels or {}).get(PART_OF) == database.metadata.name
        )
        await ctx.apply(V1Secret(metadata=V1ObjectMeta(name=name), data={"password": password}), adopt=is_offered)
    await ctx.prune(V1Secret)

    # The claim template is immutable. The pods and their claims stay while the StatefulSet is created again.
    workload = await ctx.apply(stateful_set(database), recreate=True, block_owner_deletion=True)
    replicas = workload.get("status", {}).get("replicas", 0)
    await ctx.set_status(DatabaseStatus(replicas=replicas, selector=f"{PART_OF}={database.metadata.name}"))
    ctx.requeue_after(max(database.spec.check_every, Duration("10s")))


controller = Controller(
    Database,
    reconcile,
    owns=[STATEFUL_SET, V1Secret],
    webhooks=[Validate(Database, check), Mutate(Pod, tell_host, operations=["CREATE"], labels=CLIENT_OF)],
    report_errors="Reconciled",
)
