"""Strict schemas, and the options of a CRD, on the real server."""

import json
import subprocess
from collections.abc import Sequence
from typing import Annotated

import kubernetes.client
import pytest
from kubernetes.client import V1EnvVar, V1PodTemplateSpec, V1ResourceRequirements

from snapctl import ApiError, ConfigError, Duration, Model, Quantity, Resource, Scale, cel, crd, keyed_by
from snapctl.model.official_schema import ANYTHING, INT_OR_STRING, QUANTITY, official_schema

GROUP = "strict.test.snapctl.io"


class User(Model):
    user_name: str
    is_admin: bool = False


class EngineSpec(Model):
    replicas: Annotated[
        int,
        cel("self <= 9", message_expression="self > 99 ? 'no' : 'at most 9'", reason="FieldValueForbidden"),
    ] = 1
    flavour: Annotated[str, cel("oldSelf.hasValue() || self != 'old'", "no new ones", optional_old_self=True)] = "new"
    storage: Quantity = Quantity("1Gi")
    check_every: Duration = Duration("5m")
    users: Annotated[Sequence[User], keyed_by("userName")] = ()
    resources: V1ResourceRequirements | None = None
    template: V1PodTemplateSpec | None = None
    sidecar: V1PodTemplateSpec | None = None


class EngineStatus(Model):
    replicas: int = 0
    selector: str = ""


class Engine(
    Resource,
    api_version=f"{GROUP}/v1",
    plural="engines",
    strict=True,
    scale=Scale(".spec.replicas", ".status.replicas", ".status.selector"),
    categories=["machinery"],
    selectable_fields=["spec.flavour"],
    rules=[cel("self.spec.replicas != 2", "two cannot vote", field_path=".spec.replicas")],
):
    spec: EngineSpec
    status: EngineStatus | None = None


class Lenient(Resource, api_version=f"{GROUP}/v1", plural="lenients"):
    spec: EngineSpec


def engine(name="a", kind="Engine", **spec):
    return {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def pod(**container):
    containers = [{"name": "main", "image": "none", **container}]
    return {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}, "spec": {"containers": containers}}


@pytest.fixture
async def run(cluster, kubectl, tmp_path):
    def run(*arguments, input=None):
        command = [kubectl, f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={tmp_path}", *arguments]
        return subprocess.run(command, input=input, capture_output=True, text=True, check=True).stdout

    await cluster.install(Engine, Lenient)
    return run


async def test_the_server_checks_embedded_models_amounts_keys_and_rules(cluster, run):
    refusals = [
        ({"resources": {"limits": {"cpu": "lots"}}}, "spec.resources.limits.cpu"),
        ({"template": pod(ports=[{"containerPort": "http"}])}, r"containers\[0\].ports\[0\].containerPort"),
        ({"template": {"spec": {"containers": [{"image": "none"}]}}}, r"containers\[0\].name: Required"),
        ({"storage": "1GB"}, "spec.storage"),
        ({"checkEvery": "1 day"}, "spec.checkEvery"),
        ({"users": [{"userName": "a"}, {"userName": "a"}]}, "Duplicate"),
        ({"replicas": 10}, "spec.replicas: Forbidden: at most 9"),
        ({"replicas": 2}, "spec.replicas: Invalid.*two cannot vote"),
        ({"flavour": "old"}, "no new ones"),
    ]
    for spec, text in refusals:
        with pytest.raises(ApiError, match=text):
            await cluster.client.create(engine(**spec))

    template = pod(readinessProbe={"httpGet": {"port": "http"}}, resources={"limits": {"cpu": 1, "memory": "1Gi"}})
    stored = await cluster.client.create(engine(template=template, resources={"limitz": {}}, storage=1024))
    assert (stored["spec"]["template"], stored["spec"]["resources"]) == (template, {})
    typed = await cluster.client.get(Engine, "a")
    assert (typed.spec.storage, typed.spec.check_every.total_seconds()) == (Quantity("1Ki"), 300)
    assert typed.spec.template.spec.containers[0].resources.limits["cpu"] == "1"

    lenient = await cluster.client.create(engine(kind="Lenient", resources={"limitz": {}, "limits": {"cpu": "lots"}}))
    assert lenient["spec"]["resources"] == {"limitz": {}, "limits": {"cpu": "lots"}}


async def test_kubectl_applies_scales_and_finds_it(cluster, run):
    run("apply", "--dry-run=server", "-f", "-", input=json.dumps(crd(Engine)))  # which copies it into an annotation
    await cluster.client.apply(engine(users=[{"userName": "ada"}]), field_manager="one")
    await cluster.client.apply(engine(users=[{"userName": "bob"}], flavour="red"), field_manager="two", force=True)
    run("scale", "engine/a", "--replicas=3")
    (found,) = await cluster.client.list(Engine, cluster.namespace, fields="spec.flavour=red")
    assert (found.spec.replicas, [user.user_name for user in found.spec.users]) == (3, ["ada", "bob"])
    assert run("get", "machinery", "-o", "name").split() == [f"engine.{GROUP}/a"]


class Optional(Model):
    name: str | None = None


@pytest.mark.parametrize(
    ("field", "options", "text"),
    [
        (int, {"scale": Scale(".spec.replica_count", ".status.replicas")}, ".spec.replica_count is no integer field"),
        (EngineSpec, {"selectable_fields": [".spec.users"]}, "is no string or integer or boolean field"),
        (Annotated[Sequence[User], keyed_by("user_name")], {}, "a field of that JSON name"),
        (Annotated[Sequence[Optional], keyed_by("name")], {}, "make that field required"),
        (Annotated[Sequence[V1EnvVar], keyed_by("name")], {}, "also needs strict=True"),
    ],
)
def test_a_path_or_key_that_leads_nowhere_is_named(field, options, text):
    class Wrong(Resource, api_version=f"{GROUP}/v1", plural="wrongs", **options):
        spec: field

    with pytest.raises(ConfigError, match=text):
        crd(Wrong)


async def test_every_official_schema_agrees_with_the_servers_own(cluster):
    definitions = (await cluster.client.request("GET", "/openapi/v2"))["definitions"]
    compared = []

    def compare(ours, theirs, path):
        name = theirs.get("$ref", "").rpartition("/")[2]
        theirs = definitions[name] if name else theirs
        compared.append(path)
        if name.endswith((".Quantity", ".IntOrString")):
            assert ours == (QUANTITY if name.endswith(".Quantity") else INT_OR_STRING), path
        elif not ANYTHING.items() <= ours.items():
            assert ours.get("type") == theirs.get("type"), path
            assert ours.get("format") == theirs.get("format") or ours["type"] in ("integer", "number"), path
            for key in ours.get("properties", {}).keys() & theirs.get("properties", {}).keys():
                compare(ours["properties"][key], theirs["properties"][key], f"{path}.{key}")
            for key in {"items", "additionalProperties"} & theirs.keys():
                compare(ours[key], theirs[key], f"{path}[]")

    for name, definition in definitions.items():
        for kind in definition.get("x-kubernetes-group-version-kind", ()) if name.startswith("io.k8s.api.") else ():
            prefix = {"events.k8s.io": "Events", "resource.k8s.io": "Resource"}.get(kind["group"], "Core")
            plain = f"{kind['version'].capitalize()}{kind['kind']}"
            if model := getattr(kubernetes.client, plain, None) or getattr(kubernetes.client, prefix + plain, None):
                compare(official_schema(model), definition, name)
    assert len(compared) > 10_000
