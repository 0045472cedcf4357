"""Without the group CRDs or the rights, with the feature gate off, and under our own CRDs and RBAC."""

import pytest
import yaml
from structlog.testing import capture_logs

from snapctl import ConfigError, crd
from snapctl.deploy.rbac import rbac
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api.groups import (
    GROUP_SNAPSHOTS,
    VolumeGroupSnapshot,
    VolumeGroupSnapshotClass,
    VolumeGroupSnapshotContent,
)
from snapctl_controllers.common.kinds import Catalog
from tests.support import upstream
from tests.support.groups import Groups
from tests.support.storage import Storage, built_in

KINDS = (VolumeGroupSnapshot, VolumeGroupSnapshotContent, VolumeGroupSnapshotClass)


def said_of_groups(logs):
    return [each["event"] for each in logs if each["log_level"] != "debug" and "volumegroupsnapshot" in each["event"]]


async def snapshot_works(storage, name):
    await storage.add_snapshot(name)
    await storage.ready(name)
    await storage.claim_protected(False)


@pytest.mark.slow
async def test_without_crds_or_rights_it_says_so_once_and_starts_when_they_come():
    controllers = built_in("snapshot", "content", "group")
    manifests = rbac(controllers, "ours", "default", ["lease"])
    (role,) = (each for each in manifests if each["kind"] == "ClusterRole")
    older = role | {
        "rules": [each for each in role["rules"] if "groupsnapshot.storage.k8s.io" not in each["apiGroups"]]
    }
    with ControlPlane() as plane:
        async with Cluster(plane) as cluster:
            storage = Storage(cluster)
            groups = Groups(storage)
            await cluster.install(*built_in("snapshot"), *manifests)
            await cluster.client.apply(older, force=True)
            await storage.add_class()
            await groups.add_claims(["data"])
            storage.controllers_client = await cluster.connect(account="default/ours")
            with capture_logs() as logs:
                async with groups.running(), storage.running_sidecar():
                    await snapshot_works(storage, "forbidden")
                    (said,) = said_of_groups(logs)
                    assert "forbidden" in said

                    await cluster.client.apply(role, force=True)
                    await cluster.eventually(lambda: len(said_of_groups(logs)) > 1)
                    await snapshot_works(storage, "no-crds")
                    assert ["install its CRD" in each for each in said_of_groups(logs)] == [False, True]

                    await cluster.install(*built_in("group"))
                    async with cluster.running(groups.sidecar.controller):
                        await groups.add_class()
                        await groups.add_group()
                        await cluster.client.delete(await groups.ready())
                        await cluster.wait_gone(VolumeGroupSnapshot, "group")
            assert groups.sidecar.cuts and not groups.sidecar.stored


@pytest.mark.parametrize(
    ("gates", "on"),
    [
        ("", True),
        ("Other=false", True),
        ("CSIVolumeGroupSnapshot=true", True),
        ("A=t, CSIVolumeGroupSnapshot=F", False),
    ],
)
def test_the_feature_gate_decides_whether_anything_watches_groups(gates, on):
    controllers = built_in("snapshot", "content", "group", feature_gates=gates)
    assert ("group" in {each.name for each in controllers}) == on
    assert any(kind.group.startswith("groupsnapshot") for each in controllers for kind in each.kinds) == on


def test_a_feature_gate_without_a_value_is_refused():
    with pytest.raises(ConfigError, match="Name=true"):
        built_in("group", feature_gates="CSIVolumeGroupSnapshot")


def shape(schema):
    """A schema's fields, types and required fields, and how many CEL rules each field has."""
    own = schema.get("type"), sorted(schema.get("required", ())), len(schema.get("x-kubernetes-validations", ()))
    inner = {**schema.get("properties", {}), **({"[]": schema["items"]} if "items" in schema else {})}
    return own, {name: shape(each) for name, each in inner.items()}


@upstream.required
@pytest.mark.parametrize("kind", KINDS)
def test_our_crds_have_the_shape_of_the_official_ones(kind):
    ours = crd(kind)["spec"]
    (path,) = (each for each in upstream.GROUP_CRDS if each.stem.endswith(f"_{ours['names']['plural']}"))
    theirs = yaml.safe_load(path.read_text())["spec"]
    assert (ours["names"], ours["scope"]) == (theirs["names"], theirs["scope"])
    official = {each["name"]: each["schema"]["openAPIV3Schema"] for each in theirs["versions"]}
    for version in ours["versions"]:
        assert shape(version["schema"]["openAPIV3Schema"]) == shape(official[version["name"]])


async def test_no_backup_holds_a_group_which_its_restore_would_take_anew(groups, cluster):
    catalog = await Catalog.discover(cluster.client)
    assert GROUP_SNAPSHOTS in catalog.custom_groups
    assert [kind for kind in catalog.namespaced if kind.group == GROUP_SNAPSHOTS] == []
