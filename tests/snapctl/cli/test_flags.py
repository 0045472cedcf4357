import subprocess
import sys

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
from snapctl import Controller, Resource
class Thing(Resource, api_version="example.com/v1", plural="things"): pass
async def reconcile(thing, ctx): pass
one, two = Controller(Thing, reconcile, name="one"), Controller(Thing, reconcile, name="Two_2")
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
        (["run", "--controllers=snapshots"], 2, "choose from"),
        (["run", "--controllers="], 2, "no controller is named"),
        (["run", "--feature-gates=Oops"], 1, "Name=true"),
        (["run", "--kubeconfig=nowhere"], 1, "nowhere"),
        (["run", "--leader-election", "--leader-election-lease-duration=1s"], 1, "must exceed the renew deadline"),
        (["-n", "status", "--kubeconfig=nowhere", "run"], 1, "nowhere"),
        (["run", "nothing:here"], 1, "there is no module nothing"),
        (["run", "things:three"], 1, "try things:one"),
        (["run", "things:Thing"], 1, "is no Controller"),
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
