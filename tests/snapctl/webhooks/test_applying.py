"""Server-side apply across versions, during which the API server converts partial objects."""

from collections.abc import Sequence
from random import Random
from typing import Annotated, Literal

import pytest

from snapctl import Model, Resource, Version, keyed_by, untyped

GROUP = "applying.test.snapctl.io"


class OldPort(Model):
    name: str
    number: int
    secure: bool = False


class OldSpec(Model):
    flavour: Literal["a", "b"]
    offset: int
    size: int = 1
    seconds: int = 30
    remark: str | None = None
    endpoints: Annotated[Sequence[OldPort], keyed_by("name")] = ()


class Port(Model):
    name: str
    port: int
    tls: bool = False


class Spec(Model):
    engine: Literal["a", "b"]
    start: int
    replicas: int = 1
    timeout: int = 30
    note: str | None = None
    ports: Annotated[Sequence[Port], keyed_by("name")] = ()
    zone: str = "east"


class PoolV1alpha1(Resource, api_version=f"{GROUP}/v1alpha1", kind="Pool", plural="pools"):
    spec: OldSpec


def up(old):
    it = old.spec
    ports = [Port(name=each.name, port=each.number, tls=each.secure) for each in it.endpoints]
    spec = Spec(engine=it.flavour, start=it.offset, replicas=it.size, timeout=it.seconds, note=it.remark, ports=ports)
    return Pool(metadata=old.metadata, spec=spec)


def down(new):
    it = new.spec
    ports = [OldPort(name=each.name, number=each.port, secure=each.tls) for each in it.ports]
    spec = OldSpec(
        flavour=it.engine, offset=it.start, size=it.replicas, seconds=it.timeout, remark=it.note, endpoints=ports
    )
    return PoolV1alpha1(metadata=new.metadata, spec=spec)


class Pool(Resource, api_version=f"{GROUP}/v1", plural="pools", also_serves=[Version(PoolV1alpha1, up=up, down=down)]):
    spec: Spec


class Plain(Resource, api_version=f"{GROUP}/v1", plural="plains"):
    """The same schema in one version, which shows what each apply should do."""

    spec: Spec


PORTS = {"owner": "ab", "other": "xy"}
OLD_NAMES = {"engine": "flavour", "start": "offset", "replicas": "size", "timeout": "seconds", "note": "remark"}
OLD_NAMES |= {"ports": "endpoints", "name": "name", "port": "number", "tls": "secure"}


def in_old_names(value):
    if isinstance(value, dict):
        return {OLD_NAMES[key]: in_old_names(item) for key, item in value.items()}
    return list(map(in_old_names, value)) if isinstance(value, list) else value


def random_spec(chance, manager, is_old):
    def some(**choices):
        return {key: chance.choice(values) for key, values in choices.items() if chance.random() < 0.5}

    ports = [{"name": name, "port": chance.randrange(2), **some(tls=[False, True])} for name in PORTS[manager]]
    spec = some(replicas=[1, 2], timeout=[30, 5], note=["n"], ports=[ports[:1], ports[1:], ports])
    if manager == "owner":
        spec |= {"engine": chance.choice("ab"), "start": chance.randrange(2)}
    return spec if is_old else spec | some(zone=["east", "west"])


async def apply(client, kind, version, name, spec, manager="owner"):
    """Apply a spec, and return the resulting one as v1."""
    obj = {"apiVersion": f"{GROUP}/{version}", "kind": kind, "metadata": {"name": name}, "spec": spec}
    await client.apply(obj, field_manager=manager, force=True)
    return (await client.get(untyped(f"{GROUP}/v1", kind, plural=f"{kind.lower()}s"), name))["spec"]


@pytest.fixture
async def client(cluster):
    await cluster.install(Pool, Plain)
    async with cluster.running(Pool):
        yield cluster.client
        await cluster.client.request("DELETE", f"/apis/{GROUP}/v1/namespaces/{cluster.namespace}/pools")


@pytest.mark.parametrize(
    "seeds", [range(15), pytest.param(range(15, 150), marks=pytest.mark.slow)], ids=["few", "many"]
)
async def test_applies_in_any_version_have_the_result_that_they_would_have_with_one_version(client, seeds):
    for seed in seeds:
        chance, steps, zone = Random(seed), [], None
        for manager in ("owner", *chance.choices(["owner", "other"], k=4)):
            version = chance.choice(["v1alpha1", "v1"])
            spec = random_spec(chance, manager, version != "v1")
            steps.append((manager, version, spec))
            sent = spec if version == "v1" else in_old_names(spec)
            wanted = await apply(client, "Plain", "v1", f"n{seed}", spec, manager)
            result = await apply(client, "Pool", version, f"n{seed}", sent, manager)
            # A field that only v1 has may keep its value when its manager no longer applies it.
            assert result in (wanted, wanted | {"zone": spec.get("zone", zone)}), str(steps)
            zone = result["zone"]


async def test_a_manager_that_moves_to_the_new_version_and_drops_a_field_erases_no_other(client):
    await apply(client, "Pool", "v1alpha1", "a", {"flavour": "b", "offset": 1, "size": 2})
    await apply(client, "Pool", "v1", "a", {"zone": "west"}, "other")
    spec = await apply(client, "Pool", "v1", "a", {"engine": "b", "start": 1})
    assert spec == {"engine": "b", "start": 1, "replicas": 1, "timeout": 30, "zone": "west"}
