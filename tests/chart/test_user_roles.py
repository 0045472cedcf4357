"""The roles that aggregate to `view` and `edit`, as the API server's authorizer sees them."""

import asyncio

import pytest
import yaml

from snapctl import ForbiddenError
from tests.chart.release import CHART, Helm
from tests.release.sites import LOCATION, RBAC, SNAPSHOT, Site

CRDS = [yaml.safe_load(path.read_text())["spec"] for path in (CHART / "generated" / "crds").glob("*.yaml")]
GROUPS = {crd["names"]["plural"]: crd["group"] for crd in CRDS}
ON = {"rbac": {"aggregateClusterRoles": True}}
NONE, READ = set(), {"get", "list", "watch"}
WRITE = READ | {"create", "update", "patch", "delete", "deletecollection"}
# What view and edit may do, with every part on. Before you add a kind, ask what it can reveal and what it can make a
# controller do; charts/snapctl/files/user-roles.yaml has the exceptions.
ALLOWED = {
    "applicationbackups": (READ, WRITE),
    "applicationbackupschedules": (READ, WRITE),
    "applicationrestores": (READ, WRITE),
    "backuplocations": (NONE, WRITE),
    "namespacedschedulepolicies": (READ, WRITE),
    "rules": (READ, WRITE),
    "schedulepolicies": (NONE, NONE),
    "volumegroupsnapshotclasses": (NONE, NONE),
    "volumegroupsnapshotcontents": (NONE, NONE),
    "volumegroupsnapshots": (READ, WRITE),
    "volumesnapshotclasses": (NONE, NONE),
    "volumesnapshotcontents": (NONE, NONE),
    "volumesnapshotrestores": (READ, WRITE),
    "volumesnapshots": (READ, WRITE),
    "volumesnapshotschedules": (READ, WRITE),
    "volumetransfers": (NONE, NONE),
}
SNAPSHOTS = {"volumesnapshots", "volumegroupsnapshots"}
BASIC = {"namespacedschedulepolicies", "volumegroupsnapshots", "volumesnapshots", "volumesnapshotschedules"}


def test_each_kind_has_been_considered():
    assert GROUPS.keys() == ALLOWED.keys()


@pytest.mark.parametrize(
    ("values", "view", "edit"),
    [
        ({}, BASIC, BASIC),
        ({"controllers": {"rollback": True}}, BASIC | {"volumesnapshotrestores"}, BASIC | {"volumesnapshotrestores"}),
        ({"enableRules": True}, BASIC | {"rules"}, BASIC | {"rules"}),
        ({"controllers": {"schedule": False, "pvc-watcher": False}}, SNAPSHOTS, SNAPSHOTS),
        ({"controllers": dict.fromkeys(["snapshot", "content", "schedule", "pvc-watcher"], False)}, set(), set()),
    ],
)
def test_the_roles_cover_only_the_enabled_parts(tmp_path, values, view, edit):
    roles = Helm(tmp_path).render(**ON, **values)["ClusterRole"]
    for name, kinds in (("view", view), ("edit", edit)):
        assert {kind for rule in roles[f"ops:snapctl:{name}"]["rules"] for kind in rule["resources"]} == kinds


async def account_with(cluster, role, binding="RoleBinding"):
    """The name of a new service account that has the built-in role."""
    name = f"{role}-{binding.lower()}"
    subject = {"kind": "ServiceAccount", "name": name, "namespace": cluster.namespace}
    await cluster.install(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
        {
            "apiVersion": RBAC,
            "kind": binding,
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [subject],
        },
    )
    return name


async def verbs_of(client, plural, subresource=""):
    """What the client may do to the kind, in every namespace."""

    async def allowed(verb):
        attributes = {"group": GROUPS[plural], "resource": plural, "subresource": subresource, "verb": verb}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return (await client.request("POST", path, body={"spec": {"resourceAttributes": attributes}}))["status"][
            "allowed"
        ]

    verbs = sorted(WRITE)
    return {verb for verb, yes in zip(verbs, await asyncio.gather(*map(allowed, verbs)), strict=True) if yes}


@pytest.mark.slow
async def test_viewers_editors_and_admins_get_these_rights_and_no_more(own_cluster, helm, tmp_path):
    cluster = own_cluster
    # Bound in the whole cluster, so that a right to a cluster-scoped kind would show.
    clients = {
        role: await cluster.connect(account=await account_with(cluster, role, "ClusterRoleBinding"))
        for role in ("view", "edit", "admin")
    }

    async def rights(subresource=""):
        return {
            plural: tuple([await verbs_of(client, plural, subresource) for client in clients.values()])
            for plural in GROUPS
        }

    async def until_snapshots_allow(*wanted):
        async def aggregated():
            return tuple([await verbs_of(client, "volumesnapshots") for client in clients.values()]) == wanted

        await cluster.eventually(aggregated)

    nothing = dict.fromkeys(GROUPS, (NONE, NONE, NONE))
    opted_in = {"backup": True, "rollback": True}
    everything = {"controllers": opted_in, "enableRules": True, "localDriver": {"enabled": True}}
    assert "aggregate-to" not in str(helm.render(**everything))
    await helm.run("install", "snapctl", CHART, values={**everything, **ON})
    await until_snapshots_allow(READ, WRITE, WRITE)
    assert await rights() == {plural: (view, edit, edit) for plural, (view, edit) in ALLOWED.items()}
    assert await rights("status") == nothing

    viewer, editor = [await cluster.connect(account=await account_with(cluster, role)) for role in ("view", "edit")]
    site = Site(cluster, tmp_path)
    site.client = editor
    await cluster.eventually(lambda: may_list(viewer, cluster.namespace))
    await cluster.eventually(lambda: may_list(editor, cluster.namespace))
    await site.add_snapshot()
    await site.add_location(encryptionV2Key="a secret")
    assert await viewer.get(SNAPSHOT, "snap")
    with pytest.raises(ForbiddenError):
        await viewer.get(LOCATION, "store")
    assert not await may_list(editor, "default")

    await helm.run("upgrade", "snapctl", CHART, values=everything)
    await until_snapshots_allow(NONE, NONE, NONE)
    assert await rights() == nothing


async def may_list(client, namespace):
    try:
        await client.list(SNAPSHOT, namespace)
    except ForbiddenError:
        return False
    return True
