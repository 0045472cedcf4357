import tomllib

import pytest
import yaml

from charts import generate
from snapctl import installed_plugins
from snapctl.deploy.rbac import grants_of, rules_of
from tests.chart.release import CHART, Helm, pod_of
from tests.docs.markdown import ROOT, code_blocks
from tests.support.storage import built_in

VALUES = yaml.safe_load((CHART / "values.yaml").read_text())
DEFAULTS = [name for name, plugin in installed_plugins().items() if plugin.default]
MANAGED = {"snapshot": False, "content": False}
INSTALL_PAGE = ROOT / "docs" / "install.md"


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


def rights(rules):
    return {(*rule["apiGroups"], *rule["resources"], verb) for rule in rules for verb in rule["verbs"]}


def arguments(workload):
    return pod_of(workload)["containers"][0]["args"]


def test_the_generated_files_are_current():
    folder = generate.FOLDER
    committed = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.yaml")}
    assert committed == generate.files(), "run make generate"


def test_the_values_follow_the_code():
    known = yaml.safe_load((generate.FOLDER / "controllers.yaml").read_text())
    assert VALUES["controllers"] == {name: name in DEFAULTS for name in known.keys() - {"local-driver", "group"}}
    flags = {flag for each in known.values() for flag in each["flags"]}
    assert flags == {"enable-rules", "enable-distributed-snapshotting"}, "give each a value, in snapctl.switches"
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "names", "flags"),
    [
        ({}, DEFAULTS, {}),
        ({"controllers": MANAGED}, ["class-sync", "pvc-watcher", "schedule"], {}),
        ({"controllers": {"backup": True}}, [*DEFAULTS, "backup"], {}),
        ({"controllers": {"rollback": True}}, [*DEFAULTS, "rollback"], {}),
        ({"enableRules": True}, DEFAULTS, {"enable-rules": True}),
        ({"enableDistributedSnapshotting": True}, DEFAULTS, {"enable-distributed-snapshotting": True}),
    ],
)
def test_the_account_has_exactly_the_rights_of_what_runs(helm, values, names, flags):
    manifests = helm.render(**values)
    wanted = {f"--controllers={','.join(sorted(names))}", *(f"--{flag}" for flag in flags)}
    assert wanted <= set(arguments(manifests["Deployment"]["snapctl"]))
    needed = rules_of(grants_of(built_in(*names, **flags))[None])
    assert rights(manifests["ClusterRole"]["ops:snapctl"]["rules"]) == rights(needed)


@pytest.mark.parametrize("on", [[], ["backup"], ["rollback"], ["backup", "rollback"]], ids=str)
def test_backups_and_rollbacks_share_the_admin_namespace_and_nothing_else(helm, on):
    manifests = helm.render(controllers=dict.fromkeys(on, True), backup={"adminNamespace": "admins"})
    flags = arguments(manifests["Deployment"]["snapctl"])
    assert [each for each in flags if "admin-namespace" in each] == (["--admin-namespace=admins"] if on else [])
    assert any("--mover-" in each for each in flags) == ("backup" in on)
    crds = manifests["CustomResourceDefinition"]
    assert ("volumesnapshotrestores.stork.libopenstorage.org" in crds) == ("rollback" in on)


def test_a_managed_cluster_keeps_its_lease_and_its_crds(helm):
    manifests = helm.render(controllers=MANAGED, crds={"snapshot": False})
    assert "--leader-election-id=snapctl-leader" in arguments(manifests["Deployment"]["snapctl"])
    assert manifests["Role"]["ops:snapctl"]["rules"][1]["resourceNames"] == ["snapctl-leader"]
    assert {crd["spec"]["group"] for crd in manifests["CustomResourceDefinition"].values()} == {
        "stork.libopenstorage.org"
    }


def test_the_local_driver_has_the_nodes_path_and_no_election(helm):
    root = "/mnt/my disks: #1"
    manifests = helm.render(localDriver={"enabled": True, "root": root})
    driver = manifests["DaemonSet"]["snapctl-local-driver"]
    pod = pod_of(driver)
    assert pod["volumes"][0]["hostPath"]["path"] == pod["containers"][0]["volumeMounts"][0]["mountPath"] == root
    assert pod["securityContext"]["runAsUser"] == 0
    assert f"--local-root={root}" in arguments(driver)
    assert not [each for each in arguments(driver) if "leader" in each]
    assert list(manifests["Role"]) == ["ops:snapctl"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {"repository": ""}}, "no image is published"),
        ({"replicaCount": 3}, "replicaCount"),
        ({"controllers": {"snapshot": False}}, "turn both on, or both off"),
        ({"controllers": dict.fromkeys(VALUES["controllers"], False)}, "no controller is enabled"),
        ({"controllers": {"backup": True}, "backup": {"root": "/backups"}}, "set both, or neither"),
        ({"localDriver": {"root": "/"}}, "/localDriver/root"),
        ({"extraVolumeMounts": [{"name": "keys"}]}, "mountPath"),
        ({"localDriver": {"storageClass": {"name": "Not A Name"}}}, "/localDriver/storageClass/name"),
        ({"localDriver": {"storageClass": {"default": True}}}, "/localDriver/storageClass"),
    ],
)
def test_bad_values_are_refused(helm, values, message):
    result = helm.attempt("template", "snapctl", CHART, values=values)
    assert result.returncode != 0
    assert message in result.stderr


def test_the_values_are_documented_and_the_examples_work(helm):
    for block in (*code_blocks(INSTALL_PAGE, "yaml"), *code_blocks(ROOT / "docs" / "monitoring.md", "yaml")):
        assert "Deployment" in helm.render(**yaml.safe_load(block.text))
    assert "0 chart(s) failed" in helm.succeed("lint", "--strict", CHART, values={})
    assert [name for name in VALUES if f"`{name}" not in INSTALL_PAGE.read_text()] == []


def test_pods_share_a_lease_whichever_controllers_they_run(helm):
    def leases(**values):
        manifests = helm.render(**values)
        flags = [each.partition("=") for each in arguments(manifests["Deployment"]["snapctl"])]
        held = [value for name, _, value in flags if name in ("--leader-election-id", "--leader-election-also")]
        assert manifests["Role"]["ops:snapctl"]["rules"][1]["resourceNames"] == held
        return held

    assert leases() == ["snapshot-controller-leader", "snapctl-leader"]
    assert leases(controllers=MANAGED) == ["snapctl-leader"]
