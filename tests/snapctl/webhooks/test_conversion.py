"""Several versions of a kind, behind the real API server."""

import json
import secrets
from collections.abc import Mapping, Sequence
from itertools import permutations
from random import Random
from typing import Annotated

import pytest
from msgspec.structs import replace

from snapctl import ApiError, ConfigError, Meta, Model, Resource, SnapctlError, Version, crd, keyed_by, untyped
from snapctl.model.schema import schema_of
from snapctl.testing import check_round_trips
from snapctl.testing.examples import example_of
from snapctl.webhooks.conversion import Converter
from snapctl.webhooks.parking import PARKED

GROUP = "conversion.test.snapctl.io"
NAMES = {"kind": "Route", "plural": "routes"}


class OldPort(Model):
    name: str
    number: int


class OldSpec(Model):
    host_and_path: str
    seconds: int = 30
    legacy: str | None = None
    ports: Annotated[Sequence[OldPort], keyed_by("name")] = ()


class RouteV1alpha1(Resource, api_version=f"{GROUP}/v1alpha1", **NAMES):
    spec: OldSpec


class Port(Model):
    name: str
    port: int
    tls: bool | None = None


class Spec(Model):
    host: str
    path: str = ""
    milliseconds: int = 30_000
    note: str | None = None
    ports: Annotated[Sequence[Port], keyed_by("name")] = ()


class RouteV1beta1(Resource, api_version=f"{GROUP}/v1beta1", **NAMES):
    spec: Spec


def up(old):
    host, _, path = old.spec.host_and_path.partition("/")
    if host == "broken":
        raise KeyError("hunter2")
    ports = [Port(name=each.name, port=each.number) for each in old.spec.ports]
    return Route(
        metadata=old.metadata, spec=Spec(host=host, path=path, milliseconds=old.spec.seconds * 1000, ports=ports)
    )


def down(new):
    spec = OldSpec(
        host_and_path=f"{new.spec.host}/{new.spec.path}".rstrip("/"),
        seconds=new.spec.milliseconds // 1000,
        ports=[OldPort(name=each.name, number=each.port) for each in new.spec.ports],
    )
    return RouteV1alpha1(metadata=new.metadata, spec=spec)


class Route(
    Resource,
    api_version=f"{GROUP}/v1",
    also_serves=[Version(RouteV1alpha1, up=up, down=down, deprecated="use v1"), Version(RouteV1beta1)],
    **NAMES,
):
    spec: Spec


CLASSES = {"v1alpha1": RouteV1alpha1, "v1beta1": RouteV1beta1, "v1": Route}
ALPHA, BETA, V1 = (untyped(f"{GROUP}/{version}", "Route", plural="routes") for version in CLASSES)
PORTS = [{"name": "a", "port": 1, "tls": True}, {"name": "b", "port": 2, "tls": False}]
FULL = {"host": "h", "milliseconds": 1500, "note": "kept", "ports": PORTS}


def route(kind, spec, name="a"):
    return {"apiVersion": kind.api_version, "kind": "Route", "metadata": {"name": name}, "spec": spec}


@pytest.fixture
async def client(cluster):
    await cluster.install(Route)
    async with cluster.running(Route, rbac=True):
        yield cluster.client
        await cluster.client.request("DELETE", f"/apis/{GROUP}/v1/namespaces/{cluster.namespace}/routes")


async def write_back(client, obj):
    """As an old client does: read, change, and send all of it."""
    path = f"/apis/{obj['apiVersion']}/namespaces/{client.namespace}/routes/{obj['metadata']['name']}"
    return await client.request("PUT", path, body=obj)


async def test_an_old_clients_edit_wins_and_erases_nothing(client):
    await client.create(route(V1, FULL))
    old = await client.get(ALPHA, "a")
    old["spec"] |= {
        "hostAndPath": "h/p",
        "legacy": "old",
        "ports": [{"name": "c", "number": 3}, old["spec"]["ports"][1]],
    }
    old["spec"]["ports"][1]["number"] = 20
    await write_back(client, old)
    new = await client.get(V1, "a")
    assert new["spec"] == FULL | {"path": "p", "ports": [{"name": "c", "port": 3}, PORTS[1] | {"port": 20}]}

    await client.patch(await client.get(BETA, "a"), {"spec": {"note": "changed"}})
    old = await client.patch(await client.get(ALPHA, "a"), {"spec": {"seconds": 7}})
    assert old["spec"]["legacy"] == "old"
    await client.patch(old, {"spec": {"legacy": None}})
    new = await client.get(V1, "a")
    assert (new["spec"]["milliseconds"], new["spec"]["note"]) == (7000, "changed")
    assert "annotations" not in new["metadata"]


async def test_generated_objects_come_back_whole_from_a_write_in_any_other_version(client):
    chance = Random(1)
    for number, (own, other) in enumerate(list(permutations((ALPHA, BETA, V1), 2)) * 10):
        spec = example_of(schema_of(CLASSES[own.api_version.rpartition("/")[2]]), chance)["spec"]
        created = await client.create(route(own, spec, f"n{number}"))
        seen = await client.get(other, f"n{number}")
        seen["metadata"]["labels"] = {"edited": "yes"}
        await write_back(client, seen)
        assert (await client.get(own, f"n{number}"))["spec"] == created["spec"] == spec


async def test_managers_that_apply_different_versions_keep_and_drop_their_own_fields(client):
    await client.apply(route(ALPHA, {"hostAndPath": "h", "seconds": 5, "legacy": "x"}), field_manager="old")
    await client.apply(route(V1, {"note": "n", "ports": PORTS}), field_manager="new")
    await client.apply(route(ALPHA, {"hostAndPath": "h/p"}), field_manager="old")
    await client.apply(route(V1, {"note": "n", "ports": PORTS[:1]}), field_manager="new")
    wanted = {"host": "h", "path": "p", "milliseconds": 30_000, "note": "n", "ports": PORTS[:1]}
    assert (await client.get(V1, "a"))["spec"] == wanted
    assert "legacy" not in (await client.get(ALPHA, "a"))["spec"]


async def test_what_cannot_be_converted_is_refused_by_name_and_a_damaged_annotation_breaks_nothing(client):
    with pytest.raises(ApiError, match=r"cannot convert Route \S+/a to \S+: KeyError; see the controller's log"):
        await client.create(route(ALPHA, {"hostAndPath": "broken"}))
    with pytest.raises(ApiError, match="exceeds the 256 KiB of its annotations"):
        await client.create(route(ALPHA, {"hostAndPath": "h", "legacy": secrets.token_hex(250_000)}))
    await client.create(route(ALPHA, {"hostAndPath": "h", "legacy": "x" * 500_000}))
    assert len((await client.get(ALPHA, "a"))["spec"]["legacy"]) == 500_000
    for text in ("{", '{"version":1,"zlib":"AAAA"}', '{"version":2}', '{"version":1,"versions":{"x":1}}'):
        await client.patch(await client.get(V1, "a"), {"metadata": {"annotations": {PARKED: text}}})
        assert (await client.get(ALPHA, "a"))["spec"]["hostAndPath"] == "h"


async def test_parked_fields_that_do_not_fit_their_version_fail_no_list_and_are_never_stored(client):
    def parked(kind, original):
        versions = {kind.api_version: {"original": original, "converted": {}}}
        return {"metadata": {"annotations": {PARKED: json.dumps({"version": 1, "versions": versions})}}}

    created = await client.create(route(V1, {"host": "h"}))
    for kind, field in ((ALPHA, "legacy"), (BETA, "note")):
        for original in ({"spec": {field: 5}}, {"metadata": {"annotations": 5}}):
            await client.patch(created, parked(kind, original))
            assert [field in each["spec"] for each in await client.list(kind)] == [False]
    with pytest.raises(ApiError, match="cannot convert Route"):
        await client.patch(await client.get(ALPHA, "a"), parked(V1, {"spec": {"note": 5}}))


async def test_an_object_with_too_much_to_park_can_be_read_in_an_old_version_but_not_written(client):
    note = secrets.token_hex(250_000)
    await client.create(route(V1, {"host": "h", "note": note}))
    (old,) = await client.list(ALPHA)
    assert old["spec"]["hostAndPath"] == "h"
    with pytest.raises(ApiError, match=f"exceeds the 256 KiB of its annotations; write it as {GROUP}/v1"):
        await client.patch(old, {"spec": {"seconds": 7}})
    assert (await client.get(V1, "a"))["spec"]["note"] == note


class Phase(Model):
    phase: str = ""


class PhaseAndCount(Phase):
    count: int | None = None


class MapSpec(Model):
    hosts: Mapping[str, int] = {}


class Host(Model):
    host: str
    weight: int
    zone: str | None = None


class ListSpec(Model):
    hosts: Sequence[Host] = ()


class FarmV1alpha1(Resource, api_version=f"{GROUP}/v1alpha1", kind="Farm", plural="farms"):
    spec: MapSpec
    status: Phase | None = None


def farm_up(old):
    spec = ListSpec(hosts=[Host(host=host, weight=weight) for host, weight in old.spec.hosts.items()])
    return Farm(metadata=old.metadata, spec=spec, status=old.status and PhaseAndCount(phase=old.status.phase))


def farm_down(new):
    spec = MapSpec(hosts={each.host: each.weight for each in new.spec.hosts})
    return FarmV1alpha1(metadata=new.metadata, spec=spec, status=new.status and Phase(phase=new.status.phase))


class Farm(
    Resource, api_version=f"{GROUP}/v1", plural="farms", also_serves=[Version(FarmV1alpha1, up=farm_up, down=farm_down)]
):
    spec: ListSpec
    status: PhaseAndCount | None = None


async def test_a_list_that_was_a_map_keeps_its_order_and_a_status_its_new_fields(cluster):
    client, hosts = cluster.client, [{"host": "z", "weight": 1, "zone": "1"}, {"host": "a", "weight": 2, "zone": "2"}]
    old_kind, new_kind = (untyped(f"{GROUP}/{version}", "Farm", plural="farms") for version in ("v1alpha1", "v1"))
    await cluster.install(Farm)
    async with cluster.running(Farm):
        new = await client.create(route(new_kind, {"hosts": hosts}) | {"kind": "Farm"})
        await client.patch(new, {"status": {"phase": "Old", "count": 3}}, subresource="status")
        old = await client.patch(await client.get(old_kind, "a"), {"status": {"phase": "New"}}, subresource="status")
        new = await client.get(new_kind, "a")
        assert (new["spec"]["hosts"], new["status"]) == (hosts, {"phase": "New", "count": 3})

        await client.patch(old, {"spec": {"hosts": {"z": 9}}})
        new = await client.get(new_kind, "a")
        assert (new["spec"]["hosts"], new["status"]["count"]) == ([hosts[0] | {"weight": 9}, hosts[1]], 3)
        await client.delete(new)


def test_the_helper_names_the_fields_that_the_functions_lose():
    lost = check_round_trips(Route, examples=100)
    assert {"v1:spec.note", "v1:spec.ports[].tls", "v1:spec.milliseconds", "v1alpha1:spec.legacy"} <= lost
    assert not any("name" in path or path.rpartition(".")[2] == "seconds" for path in lost)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda spec: replace(spec, size=10 // spec.size), "ZeroDivisionError"),
        (lambda spec: replace(spec, size=secrets.randbelow(10**9)), "two calls gave different values of"),
        (lambda spec: replace(spec, size=-1), "Expected `int` >= 0"),
    ],
)
def test_the_helper_fails_on_a_function_that_is_not_total_pure_or_valid(change, text):
    class Size(Model):
        size: Annotated[int, Meta(ge=0)]

    class Old(Resource, api_version=f"{GROUP}/v1alpha1", **NAMES):
        spec: Size

    version = Version(
        Old,
        up=lambda old: New(metadata=old.metadata, spec=change(old.spec)),
        down=lambda new: Old(metadata=new.metadata, spec=new.spec),
    )

    class New(Resource, api_version=f"{GROUP}/v1", also_serves=[version], **NAMES):
        spec: Size

    with pytest.raises(AssertionError, match=text):
        check_round_trips(New)


def test_a_crd_never_converts_by_pruning():
    assert crd(Route)["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["name"] == "route-webhook"

    class Same(Resource, api_version=f"{GROUP}/v2", also_serves=[Version(RouteV1beta1)], **NAMES):
        spec: Spec

    class Different(Resource, api_version=f"{GROUP}/v2", also_serves=[Version(RouteV1alpha1)], **NAMES):
        spec: Spec

    assert "conversion" not in crd(Same)["spec"]
    with pytest.raises(ConfigError, match="give that Version up= and down="):
        crd(Different)
    with pytest.raises(TypeError, match="is no other version of Wrong"):

        class Wrong(Resource, api_version=f"{GROUP}/v2", plural="routes", also_serves=[Version(RouteV1beta1)]):
            pass


def test_a_partial_object_gains_no_field_and_comes_back_as_it_was():
    converter, partial = Converter(Route), route(V1, {"ports": [{"name": "a"}]})
    old = converter.convert(partial, ALPHA.api_version)
    assert (old["spec"], old["metadata"]) == (partial["spec"], partial["metadata"])
    assert converter.convert(old, V1.api_version)["spec"] == partial["spec"]


def test_a_partial_object_that_cannot_be_completed_is_refused_unless_it_is_empty():
    class Address(Model):
        address: Annotated[str, Meta(pattern="^https://")]
        size: int = 1

    class Old(Resource, api_version=f"{GROUP}/v1alpha1", **NAMES):
        spec: Address

    version = Version(
        Old,
        up=lambda old: New(metadata=old.metadata, spec=old.spec),
        down=lambda new: Old(metadata=new.metadata, spec=new.spec),
    )

    class New(Resource, api_version=f"{GROUP}/v1", also_serves=[version], **NAMES):
        spec: Address

    assert "spec" not in Converter(New).convert(route(ALPHA, None), V1.api_version)
    with pytest.raises(SnapctlError, match=r"give the required fields of Old Meta\(examples="):
        Converter(New).convert(route(ALPHA, {"size": 5}), V1.api_version)
