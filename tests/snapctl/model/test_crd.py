"""A generated CRD, as the real server accepts and enforces it."""

import enum
import subprocess
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

import pytest
from kubernetes.client import V1ResourceRequirements
from msgspec import UNSET, UnsetType

from snapctl import ApiError, Column, Condition, ConfigError, Meta, Model, ObjectMeta, Resource, cel, crd, metadata_only

API_VERSION = "model.test.snapctl.io/v1"


class Heat(enum.Enum):
    LOW = "Low"
    HIGH = "High"


class Timer(Model):
    seconds: Annotated[int, Meta(gt=0)] = 60


class OvenSpec(Model, rules=[cel("self.least <= self.most", "least must not exceed most")]):
    """What is
    wanted."""

    dish: Annotated[str, Meta(min_length=1, pattern="^[a-z]+$"), cel("self == oldSelf", "dish is fixed")]
    """What to bake.

    It is   fixed."""
    least: Annotated[int, Meta(ge=0)] = 0
    most: Annotated[int, Meta(le=300)] = 250
    fan_on: bool = False
    heat: Heat = Heat.LOW
    door: Literal["Open", "Shut"] | None = None
    share: Annotated[float, Meta(lt=1)] | None = None
    port: int | str | None = None
    trays: Annotated[Sequence[Timer], Meta(max_length=2)] = ()
    timer: Timer = Timer()
    weights: Mapping[str, int] = {}
    start_at: datetime | None = None
    anything: Any = None
    resources: V1ResourceRequirements | None = None


class OvenStatus(Model):
    conditions: Sequence[Condition] = ()


class Oven(
    Resource,
    api_version=API_VERSION,
    plural="ovens",
    short_names=["ovn"],
    columns=[Column("Dish", ".spec.dish"), Column("Most", ".spec.most", "integer", wide=True)],
):
    """It bakes."""

    spec: OvenSpec
    status: OvenStatus | None = None


def oven(name="a", **spec):
    return {"apiVersion": API_VERSION, "kind": "Oven", "metadata": {"name": name}, "spec": {"dish": "pie", **spec}}


@pytest.fixture
async def client(cluster):
    await cluster.install(Oven)
    return cluster.client


async def test_the_server_fills_in_defaults_keeps_free_form_fields_and_prunes_the_rest(client):
    free = {"port": "http", "anything": {"x": [1]}, "resources": {"limits": {"cpu": "1"}}}
    made = await client.create({**oven(unknown=1, **free), "status": {"conditions": []}})
    defaults = {"least": 0, "most": 250, "fanOn": False, "heat": "Low", "timer": {"seconds": 60}}
    assert (made["spec"], "status" in made) == ({"dish": "pie", **defaults, **free}, False)
    assert (await client.get(Oven, "a")).spec.resources == V1ResourceRequirements(limits={"cpu": "1"})


async def test_the_server_enforces_types_enums_bounds_and_rules(client):
    made = await client.create(oven())
    for spec, complaint in [
        ({"dish": None}, "spec.dish: Required"),
        ({"dish": "Pie"}, "should match"),
        ({"dish": "tart"}, "dish is fixed"),
        ({"least": -1}, "greater than or equal to 0"),
        ({"most": 301}, "less than or equal to 300"),
        ({"least": 251}, "least must not exceed most"),
        ({"share": 1}, "less than 1"),
        ({"timer": {"seconds": 0}}, "greater than 0"),
        ({"heat": "Hot"}, '"Low", "High"'),
        ({"door": "Ajar"}, '"Open", "Shut"'),
        ({"port": True}, "spec.port"),
        ({"trays": [{}, {}, {}]}, "at most 2"),
        ({"weights": {"a": "b"}}, "must be of type integer"),
        ({"startAt": "noon"}, "date-time"),
    ]:
        with pytest.raises(ApiError, match=complaint):
            await client.patch(made, {"spec": spec})
    with pytest.raises(ApiError, match="Duplicate value"):
        await client.set_status(made, OvenStatus(conditions=[Condition(type="Hot", status="True")] * 2))


async def test_kubectl_shows_the_columns_under_the_short_name(cluster, client, kubectl, tmp_path):
    await client.create(oven())

    def table(*flags):
        command = [kubectl, f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={tmp_path}", "get", "ovn", *flags]
        return [line.split() for line in subprocess.check_output(command, text=True).splitlines()]

    assert table()[0] == ["NAME", "DISH", "AGE"]
    assert [row[:3] for row in table("-owide")] == [["NAME", "DISH", "MOST"], ["a", "pie", "250"]]


async def test_the_server_accepts_examples_unset_defaults_and_mixed_choices(cluster):
    class Kettle(Resource, api_version=API_VERSION, plural="kettles"):
        timer: Annotated[Timer, Meta(title="Timer", examples=[Timer(seconds=5), Timer()])] | UnsetType = UNSET
        level: Annotated[Literal[1, "max"], Meta(examples=[])] = 1

    await cluster.install(Kettle)
    timer = crd(Kettle)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["timer"]
    assert (timer["example"], "default" in timer) == ({"seconds": 5}, False)
    made = await cluster.client.create(Kettle(metadata=ObjectMeta(name="a"), level="max"))
    assert (made.timer, made.level) == (UNSET, "max")


def test_descriptions_come_from_docstrings():
    schema = crd(Oven)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    spec = schema["properties"]["spec"]
    assert (schema["description"], spec["description"]) == ("It bakes.", "What is wanted.")
    assert spec["properties"]["dish"]["description"] == "What to bake.\n\nIt is fixed."
    assert "description" not in spec["properties"]["timer"]


def test_a_kind_without_a_status_has_no_subresource():
    class Plain(Resource, api_version="a.k8s.io/v1", plural="plains", namespaced=False, api_approved="unapproved"):
        size: int = 0

    definition = crd(Plain)
    assert definition["metadata"]["annotations"] == {"api-approved.kubernetes.io": "unapproved"}
    assert (definition["spec"]["scope"], "subresources" in definition["spec"]["versions"][0]) == ("Cluster", False)


class Branch(Model):
    twigs: Sequence["Branch"] = ()


class Tree(Resource, api_version=API_VERSION, plural="trees"):
    spec: Branch


class Either(Resource, api_version=API_VERSION, plural="eithers"):
    spec: Timer | str


class Reserved(Resource, api_version="a.k8s.io/v1", plural="reserveds"):
    pass


@pytest.mark.parametrize(
    ("resource", "complaint"),
    [
        (Tree, r"Tree.spec.twigs\[\] contains itself"),
        (Either, "Either.spec has a type that a CRD cannot express"),
        (Reserved, "api_approved="),
        (metadata_only(Oven), "is a view"),
    ],
)
def test_what_cannot_have_a_crd_says_why(resource, complaint):
    with pytest.raises(ConfigError, match=complaint):
        crd(resource)
