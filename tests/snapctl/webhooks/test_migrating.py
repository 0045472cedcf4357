"""`snapctl migrate`, and the removal of a version after it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated

import pytest

from snapctl import ApiError, DeniedError, Kind, Model, Mutate, Resource, SnapctlError, Version, crd, keyed_by, untyped
from snapctl.deploy import migration
from snapctl.webhooks.configurations import CRD
from tests.support.processes import run_async

GROUP = "migrating.test.snapctl.io"
NAMES = {"kind": "Shelf", "plural": "shelves"}
OLD, NEW = (untyped(f"{GROUP}/{version}", "Shelf", plural="shelves") for version in ("v1alpha1", "v1"))
UNCONVERTIBLE = set()


class OldSpec(Model):
    size: int = 1
    tags: Mapping[str, str] = {}
    note: str | None = None


class Tag(Model):
    name: str
    value: str


class Spec(Model):
    replicas: int = 1
    tags: Annotated[Sequence[Tag], keyed_by("name")] = ()
    note: str | None = None


class ShelfV1alpha1(Resource, api_version=OLD.api_version, **NAMES):
    spec: OldSpec


def up(old):
    if old.spec.note in UNCONVERTIBLE:
        raise ValueError
    tags = [Tag(name=name, value=value) for name, value in old.spec.tags.items()]
    return Shelf(metadata=old.metadata, spec=Spec(tags=tags, replicas=old.spec.size, note=old.spec.note))


def down(new):
    tags = {each.name: each.value for each in new.spec.tags}
    return ShelfV1alpha1(metadata=new.metadata, spec=OldSpec(tags=tags, size=new.spec.replicas, note=new.spec.note))


class Shelf(Resource, api_version=NEW.api_version, also_serves=[Version(ShelfV1alpha1, up=up, down=down)], **NAMES):
    spec: Spec


class Retired(Resource, api_version=NEW.api_version, **NAMES):
    spec: Spec


def shelf(kind, name, **spec):
    return {"apiVersion": kind.api_version, "kind": "Shelf", "metadata": {"name": name}, "spec": spec}


async def stored_versions(client):
    return (await client.get(CRD, OLD.resource))["status"]["storedVersions"]


@pytest.fixture
async def client(cluster):
    """The cluster has only the old version. The CRD goes afterwards, since its storedVersions are under test."""
    await cluster.install(crd(ShelfV1alpha1))
    yield cluster.client
    definition = await cluster.client.get(CRD, OLD.resource)
    await cluster.client.patch(definition, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    await cluster.client.delete(definition)
    await cluster.wait_gone(CRD, OLD.resource)


async def test_an_object_that_fails_is_named_and_the_old_version_stays_stored(cluster, client, monkeypatch):
    async def refuse(obj, review):
        if obj.spec.note == "refused":
            raise DeniedError("not this one")
        return obj

    async def migrate():
        return await run_async("migrate", f"{__name__}:Shelf", KUBECONFIG=cluster.kubeconfig)

    for name, text in (("a", "fine"), ("b", "refused"), ("c", "breaks up"), ("d", "refused")):
        await client.create(shelf(OLD, name, note=text))
    UNCONVERTIBLE.add("breaks up")
    await cluster.install(Shelf)
    async with cluster.running(Shelf, Mutate(Shelf, refuse)):
        failed = await migrate()
        assert failed.returncode == 1 and f"cannot convert Shelf {cluster.namespace}/c" in failed.stderr
        monkeypatch.setattr(migration, "_TIME_TO_SWITCH", 0)  # the command has waited already
        UNCONVERTIBLE.clear()  # as a release with a mended `up` would
        with pytest.raises(SnapctlError, match=r"(?s)2 of 4 shelves .*/b: .*not this one.*/d: "):
            await migration.migrate_kind(Kind.of(Shelf), client)
        assert await stored_versions(client) == ["v1alpha1", "v1"]
        for name in "bd":
            await client.patch(await client.get(NEW, name), {"spec": {"note": "fine"}})
        assert await migration.migrate_kind(Kind.of(Shelf), client) == 4
        assert await stored_versions(client) == ["v1"]


async def test_server_side_apply_still_works_once_the_old_version_is_removed(cluster, client):
    async def is_retired():
        with suppress(ApiError):
            await client.request("GET", f"/apis/{OLD.api_version}/shelves")
            return False
        return True

    await client.apply(shelf(OLD, "a", size=2, note="old"), field_manager="gitops")
    await cluster.install(Shelf)
    async with cluster.running(Shelf):
        assert await migration.migrate_kind(Kind.of(Shelf), client) == 1
        # One manager writes in both versions, after the first migration.
        await client.patch(
            await client.create(shelf(OLD, "b", size=3, tags={"x": "y"})), {"metadata": {"labels": {"a": "b"}}}
        )
        await client.patch(await client.get(NEW, "b"), {"spec": {"note": "new"}})
        assert await migration.migrate_kind(Kind.of(Shelf), client) == 1
        assert await migration.migrate_kind(Kind.of(Shelf), client) == 0
    await cluster.install(Retired)
    await cluster.eventually(is_retired)
    assert (await client.apply(shelf(NEW, "a", replicas=5), field_manager="gitops"))["spec"] == {"replicas": 5}
    applied = await client.apply(shelf(NEW, "b", replicas=5), field_manager="gitops")
    assert applied["spec"] == {"replicas": 5, "note": "new", "tags": [{"name": "x", "value": "y"}]}
    (earlier,) = (each["fieldsV1"] for each in applied["metadata"]["managedFields"] if each["manager"] != "gitops")
    assert "f:note" in earlier["f:spec"] and "f:labels" in earlier["f:metadata"]
