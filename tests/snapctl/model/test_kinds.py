import ast
import inspect
from importlib import import_module

import pytest
from kubernetes import client as official

import snapctl
from snapctl import Kind, Resource, untyped


async def test_every_built_in_kind_that_the_server_lists_has_the_right_plural_and_scope(cluster):
    get = cluster.client.request
    definitions = await cluster.client.list(untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition"))
    custom = {each["spec"]["group"] for each in definitions}
    groups = [group for group in (await get("GET", "/apis"))["groups"] if group["name"] not in custom]
    versions = ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]
    served = [
        (version, resource["kind"], resource["name"], resource["namespaced"])
        for version in versions
        for resource in (await get("GET", f"/apis/{version}" if "/" in version else "/api/v1"))["resources"]
        if "/" not in resource["name"]
    ]
    assert len(served) > 50
    for version, name, plural, namespaced in served:
        assert untyped(version, name) == Kind(version, name, plural, namespaced, dict)
        plain = f"{version.rpartition('/')[2].capitalize()}{name}"
        group = version.partition(".")[0].capitalize() if "/" in version else "Core"
        model = getattr(official, f"{group}{plain}", None) or getattr(official, plain)
        assert Kind.of(model) == Kind(version, name, plural, namespaced, model)


@pytest.mark.parametrize(
    ("name_a_kind", "fix"),
    [
        (lambda: Kind.of("Pod"), "pass a class"),
        (lambda: Kind.of(official.CoreV1ResourceClaim), "no kind that snapctl knows"),
        (lambda: Kind.of(Resource), "has api_version="),
        (lambda: untyped("example.com/v1", "Thing"), 'plural="..."'),
        (lambda: untyped("v1", "PodView", plural="pods"), 'kind="..."'),
    ],
)
def test_what_is_no_kind_names_the_fix(name_a_kind, fix):
    with pytest.raises(TypeError, match=fix):
        name_a_kind()


def test_each_public_name_loads_as_what_a_type_checker_sees():
    checked = next(node for node in ast.parse(inspect.getsource(snapctl)).body if isinstance(node, ast.If))
    homes = {alias.name: node.module for node in checked.body for alias in node.names}
    assert sorted(homes) == sorted(snapctl.__all__)
    assert [name for name in homes if getattr(snapctl, name) is not getattr(import_module(homes[name]), name)] == []
