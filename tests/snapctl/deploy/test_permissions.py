import pytest
from kubernetes.client import V1ConfigMap, V1Node, V1Secret

from snapctl import Controller, ForbiddenError, Permission
from snapctl.deploy.rbac import grants_of, rbac, rules_of
from tests.snapctl.support import Passes


def controller(*permissions):
    return Controller(V1ConfigMap, Passes(), permissions=permissions)


@pytest.mark.parametrize(
    ("kind", "options", "where", "group", "resource"),
    [
        ("pods", {}, "shop", "", "pods"),
        ("pods/log", {}, "shop", "", "pods/log"),
        ("nodes", {}, None, "", "nodes"),
        ("deployments.apps", {"subresource": "scale"}, "shop", "apps", "deployments/scale"),
        ("storageclasses.storage.k8s.io", {}, None, "storage.k8s.io", "storageclasses"),
        ("*.apps", {"namespaces": ["ops"]}, "ops", "apps", "*"),
        ("*.*", {}, "shop", "*", "*"),
        ("*.*", {"namespaces": []}, None, "*", "*"),
        (V1Secret, {"namespaces": ["ops"]}, "ops", "", "secrets"),
    ],
)
def test_a_permission_becomes_one_rule_in_the_right_role(kind, options, where, group, resource):
    grants = grants_of([controller(Permission(kind, ["delete"], **options))], ["shop"])
    rules = [(namespace, rule) for namespace in grants for rule in rules_of(grants[namespace])]
    expected = {"apiGroups": [group], "resources": [resource], "verbs": ["delete"]}
    assert [each for each in rules if "delete" in each[1]["verbs"]] == [(where, expected)]


@pytest.mark.parametrize(
    ("kind", "options", "fix"),
    [
        ("Pod", {}, "write one like"),
        ("apps/v1/deployments", {}, "write one like"),
        ("deployments", {}, "its group"),
        ("pods/log", {"subresource": "exec"}, "leave subresource= out"),
        ("pods", {"names": "a"}, "takes a list"),
        ("pods", {"namespaces": "a"}, "takes a list"),
        ("pods", {"names": []}, "no names means all"),
        (V1Node, {"namespaces": ["a"]}, "have no namespace"),
    ],
)
def test_a_permission_that_would_not_mean_what_it_says_is_refused(kind, options, fix):
    with pytest.raises((TypeError, ValueError), match=fix):
        Permission(kind, ["get"], **options)


async def test_the_server_grants_the_named_objects_and_the_wildcard_and_no_more(cluster):
    named, wildcard = Permission("secrets", ["get"], names=["a"]), Permission("*.apps", ["list"])
    home = cluster.namespace
    await cluster.install(*rbac([controller(named, wildcard)], "robot", home, ["lease"], [home]))
    client = await cluster.connect(account="robot")

    async def may(path):
        try:
            return bool(await client.request("GET", path))
        except ForbiddenError:
            return False

    await cluster.eventually(lambda: may(f"/apis/apps/v1/namespaces/{home}/daemonsets"))
    assert await client.find(V1Secret, "a") is None
    assert not await may(f"/api/v1/namespaces/{home}/secrets/b")
    assert not await may("/apis/apps/v1/namespaces/default/daemonsets")
