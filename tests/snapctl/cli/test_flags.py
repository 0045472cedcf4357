import json
import subprocess
import sys
import tomllib

import click
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from snapctl import parse_duration
from snapctl.cli import main
from snapctl.cli.run import run as run_command
from snapctl.cli.selection import select
from tests.support.processes import run

USERS_MODULE = """
from snapctl import Controller, Flag, Plugin, Resource
class Thing(Resource, api_version="example.com/v1", plural="things"): pass
async def reconcile(thing, ctx): pass
one, two = Controller(Thing, reconcile, name="one"), Controller(Thing, reconcile, name="Two_2")
flags = [Flag("colour", "red", "Paint."), Flag("is_big", False, ""), Flag("admin-namespace", "mine", "")]
build = lambda given: [Controller(Thing, reconcile, name="-".join(map(str, given.values())).replace(":", "."))]
plugin = Plugin(build, flags=flags)
class OldThing(Resource, api_version="example.com/v1alpha1", kind="Thing", plural="things"): pass
"""


def parsed(*arguments):
    return run_command.make_context("run", list(arguments)).params


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "things.py").write_text(USERS_MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "things", raising=False)
    return tmp_path


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("1m30s", 90), ("1.5h", 5400), ("300ms", 0.3), (".5s", 0.5), ("+2µs", 2e-6), ("0s", 0)],
)
def test_durations_are_gos(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "text", ["", "5", "1d", "-1s", "s", "1 s", "1s1", "1e3s", "9999999h", "1s" * 10**6, "\u0663s"], ids=lambda t: t[:9]
)
def test_other_durations_are_refused_with_an_example(text):
    with pytest.raises(ValueError, match="1m30s"):
        parse_duration(text)


@settings(derandomize=True, max_examples=500)
@given(st.text("0123456789.+-hmsunµ e", max_size=12))
def test_any_text_is_a_duration_or_a_refusal(text):
    try:
        assert 0 <= parse_duration(text) < 1e10
    except ValueError as error:
        assert "no duration" in str(error)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--v=5", "--leader-election=true"], {"v": 5, "leader_election": True}),
        (["-v=5", "-leader-election"], {"v": 5, "leader_election": True}),
        (["-v", "2", "--leader-election", "a:b"], {"v": 2, "leader_election": True, "targets": ("a:b",)}),
        (["-prevent-volume-mode-conversion=F"], {"prevent_volume_mode_conversion": False}),
        (["-resync-period", "1m30s", "-kube-api-qps=2.5"], {"resync_period": 90, "kube_api_qps": 2.5}),
        (["--feature-gates=A=true,B=false"], {"feature_gates": "A=true,B=false"}),
        (["--kubeconfig", "-v", "--http-endpoint="], {"kubeconfig": "-v", "http_endpoint": ""}),
        (["--automaxprocs", "--vmodule=a=1", "-n", "a,b"], {"namespace": ("a,b",)}),
        (
            [],
            {
                "resync_period": 900,
                "worker_threads": 10,
                "retry_interval_start": 1,
                "retry_interval_max": 300,
                "retry_crd_interval_max": 30,
                "kube_api_qps": 0,
                "leader_election": False,
                "leader_election_lease_duration": 15,
                "leader_election_renew_deadline": 10,
                "leader_election_retry_period": 5,
                "enable_distributed_snapshotting": False,
                "prevent_volume_mode_conversion": True,
            },
        ),
    ],
)
def test_flags_are_read_as_go_reads_them(arguments, expected):
    options = parsed(*arguments)
    assert {name: options[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("arguments", "names", "lease"),
    [
        (["things:one"], ["one"], "one-leader"),
        (["things.py:one", "--controllers=content"], ["content", "one"], "content-one-leader"),
        (["things"], ["one", "Two_2"], "two-2-one-"),
        (
            ["--controllers", "content, snapshot"],
            ["content", "snapshot", "snapshot-source"],
            "snapshot-controller-leader",
        ),
    ],
)
def test_which_controllers_run_and_under_which_lease(project, arguments, names, lease):
    selection = select(parsed(*arguments))
    assert [controller.name for controller in selection.controllers] == names
    assert selection.lease.startswith(lease)


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["run", "--leader-elect"], 2, "--leader-election"),
        (["run", "--resync-period=5"], 2, "write one like 30s"),
        (["run", "--leader-election", "false"], 2, "--leader-election=false"),
        (["run", "--shards=8"], 2, "add --leader-election"),
        (["run", "--leader-election", "--shards=1"], 2, "2<=x<=64"),
        (["run", "--controllers=snapshots"], 2, "choose from"),
        (["run", "--controllers="], 2, "no controller is named"),
        (["run", "--feature-gates=Oops"], 1, "Name=true"),
        (["run", "--kubeconfig=nowhere"], 1, "nowhere"),
        (["run", "--leader-election", "--leader-election-lease-duration=1s"], 1, "must exceed the renew deadline"),
        (["-n", "status", "--kubeconfig=nowhere", "run"], 1, "nowhere"),
        (["run", "nothing:here"], 1, "there is no module nothing"),
        (["run", "things:three"], 1, "try things:one"),
        (["run", "things:Thing"], 1, "is no Controller"),
        (["run", "things:plugin", "--color=blue"], 2, "--colour"),
        (["run", "things:one", "--typo", "no:module"], 2, "--typo"),
        (["crds", "things:one", "things:OldThing"], 1, "things.Thing (example.com/v1) and things.OldThing"),
        (["manifests", "things", "-n", "Not Valid"], 2, "no valid name"),
        (["new", "json"], 2, "choose another"),
        (["new", "a b"], 2, "letters, digits"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_fix(project, capsys, monkeypatch, arguments, code, text):
    monkeypatch.setattr("snapctl.configure_logging", lambda *_: None)
    monkeypatch.setenv("KUBECONFIG", str(project / "none"))
    with pytest.raises(SystemExit) as exited:
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert (exited.value.code, text in line) == (code, True), line


def test_crds_prints_a_controllers_or_a_classs(project):
    for target in ("things:one", "things:Thing"):
        (definition,) = yaml.safe_load_all(run("crds", target, cwd=project).stdout)
        assert definition["metadata"]["name"] == "things.example.com"


def test_help_answers_without_the_api_clients():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "snapctl", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "demo" in result.stdout and "click" in imported
    assert not imported & {"aiohttp", "kubernetes", "kubernetes_asyncio", "rattler"}
    assert (
        run("--version", program="kubectl-snapctl").stdout
        == run("-version", program="snapshot-controller").stdout
        != ""
    )


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["things:plugin"], "red-False-mine"),
        (["things:plugin", "--colour=blue", "-is_big"], "blue-True-mine"),
        (["--colour", "a:b", "things:plugin"], "a.b-False-mine"),
        (["--is_big", "things:plugin"], "red-True-mine"),
        (["things:plugin", "--admin-namespace=ops"], "red-False-ops"),
    ],
)
def test_a_plugin_that_is_named_by_its_module_takes_its_flags(project, arguments, name):
    assert [controller.name for controller in select(parsed(*arguments)).controllers] == [name]
    with pytest.raises(click.NoSuchOption):
        parsed("--colour=blue")


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as exited:
        main(arguments)
    assert exited.value.code == 0
    return capsys.readouterr().out


def deployed(capsys, *arguments):
    """The options of `run` in the printed Deployment, and the Leases that its Role names."""
    documents = list(yaml.safe_load_all(printed(capsys, "manifests", *arguments)))
    _, *flags = documents[-1]["spec"]["template"]["spec"]["containers"][0]["args"]
    rules = [rule for each in documents for rule in each.get("rules", ()) if rule["resources"] == ["leases"]]
    return parsed(*flags), [name for rule in rules for name in rule.get("resourceNames", ())]


def test_a_plugins_flags_reach_its_help_its_crds_and_its_deployment(project, capsys):
    assert "Paint." in printed(capsys, "run", "things:plugin", "--help")
    assert "things.example.com" in printed(capsys, "crds", "things:plugin", "--colour=blue")
    options, _ = deployed(capsys, "things:plugin", "--colour=blue", "--is_big")
    assert select(options).controllers[0].name == "blue-True-mine"


@pytest.mark.parametrize(
    ("arguments", "leases"),
    [
        (["things:one"], ["one-leader"]),
        (["things:one", "--name=app"], ["app-leader", "one-leader"]),
        (["things:one", "--controllers=content", "--name=app"], ["app-leader", "content-one-leader"]),
        (["things:one", "--controllers=snapshot", "--name=app"], ["snapshot-controller-leader", "app-leader"]),
        (["--controllers=content"], ["content-leader"]),
        (["--controllers=content", "things:one"], ["content-leader", "content-one-leader"]),
    ],
)
def test_a_deployment_holds_a_lease_of_its_own_name_and_the_default_one(project, capsys, arguments, leases):
    options, permitted = deployed(capsys, *arguments)
    assert [options["leader_election_id"], *options["leader_election_also"]] == permitted == leases
    assert select(options).lease in leases


@pytest.mark.parametrize(
    ("origin", "dependencies"),
    [
        (None, []),
        ({"url": "file:///src/snapctl"}, ["kube-snapctl @ file:///src/snapctl"]),
        (
            {"url": "https://example.com/snapctl", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            ["kube-snapctl @ git+https://example.com/snapctl@abc"],
        ),
    ],
)
def test_a_new_project_never_requires_snapctl_by_name_alone(project, capsys, monkeypatch, origin, dependencies):
    record = project / "kube_snapctl-1.dist-info"  # what an installer would write
    record.mkdir()
    (record / "METADATA").write_text("Name: kube-snapctl\nVersion: 1\n")
    if origin:
        (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(project)
    printed(capsys, "new", "web-site")
    assert tomllib.loads((project / "web-site/pyproject.toml").read_text())["project"]["dependencies"] == dependencies
    assert "in a clone" in (project / "web-site/README.md").read_text()


@pytest.mark.parametrize("command", ["run", "crds", "manifests", "dev"])
def test_help_shows_the_flags_of_an_installed_controller_only_if_it_is_named(capsys, command):
    plain = printed(capsys, command, "--help")
    assert "--controllers=NAME --help" in " ".join(plain.split()) and "--admin-namespace" not in plain
    for named in (["--controllers=schedule,backup"], ["-controllers", "backup"]):
        text = printed(capsys, command, *named, "--help")
        assert "--admin-namespace" in text and "--local-root" not in text


def test_a_sharded_deployment_may_write_only_its_own_leases(project, capsys):
    manifests = list(yaml.safe_load_all(printed(capsys, "manifests", "things:one", "--name=app", "--shards=2")))
    assert "--shards=2" in manifests[-1]["spec"]["template"]["spec"]["containers"][0]["args"]
    rules = [rule for each in manifests for rule in each.get("rules", ()) if rule["resources"] == ["leases"]]
    writable = {name for rule in rules if "update" in rule["verbs"] for name in rule["resourceNames"]}
    own = {f"app-leader{end}" for end in ("", "-shard-0", "-shard-1", "-member-0", "-member-1")}
    assert writable == {*own, "one-leader"}
