"""`snapctl import`."""

import ast
import asyncio
import importlib
import json
import secrets
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from snapctl import Kind, Quantity, from_json, to_json, untyped
from snapctl.cli import main
from snapctl.cli.importing.module import module_text
from snapctl.cli.importing.sources import KindSchema
from snapctl.model.builtin_kinds import BUILT_IN_GROUPS
from tests.support.processes import run_async

GROUP = "import.test.snapctl.io"
TEXT = {"type": "string"}
GO_QUANTITY = (
    r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))"
    r"(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$"
)
ODD_NAMES = ["from", "class", "None", "str", "field", "datetime", "self", "$ref", "x-y.z/w", "2fa", "_hidden", "größe"]
ODD_NAMES += ["podIPs", "fooBar", "foo_bar", "FooBar", "on", "__init__", "名前", "metadata"]
SPEC = {
    **dict.fromkeys(ODD_NAMES, TEXT),
    "size": {"x-kubernetes-int-or-string": True, "pattern": GO_QUANTITY},
    "share": {"x-kubernetes-int-or-string": True, "pattern": "^[0-9]+(%|[KMGTPE]i)$"},
    "port": {"x-kubernetes-int-or-string": True},
    "mode": {**TEXT, "enum": ["a", 'b"\\'], "description": 'Ends with """ and \\\x1b[2J "'},
    "since": {**TEXT, "format": "date-time"},
    "ratio": {"type": "number"},
    "key": {**TEXT, "format": "byte"},
    "tags": {"type": "array", "items": {**TEXT, "nullable": True}},
    "empty": {"type": "array", "items": TEXT},
    "rules": {"type": "object", "additionalProperties": {"type": "object", "properties": {"if": {"type": "boolean"}}}},
    "free": {"x-kubernetes-preserve-unknown-fields": True},
}
VALUES = {
    **{name: name for name in ODD_NAMES},
    "size": "1Gi",
    "share": "50%",
    "port": 80,
    "mode": 'b"\\',
    "since": "2030-01-01T00:00:00Z",
    "ratio": 0.5,
    "key": "AAE=",
    "tags": ["", None],
    "empty": [],
    "rules": {"a": {"if": False}},
    "free": [{"any": 1}],
}


def definition(kind, spec, group=GROUP):
    properties = {"spec": {"type": "object", "properties": spec, "required": ["from"] if "from" in spec else []}}
    versions = [
        {"name": name, "served": True, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}}
        for name, schema in (("v1beta1", {"type": "object"}), ("v1", {"type": "object", "properties": properties}))
    ]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{group}"},
        "spec": {"group": group, "names": names, "scope": "Namespaced", "versions": versions},
    }


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def load(text):
        name = f"imported_{secrets.token_hex(4)}"
        (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return load


async def imported(*arguments):
    result = await run_async("import", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


async def test_imported_classes_read_and_write_everything_and_pass_mypy(cluster, tmp_path, load):
    crds = [definition("Model", SPEC), definition("Sequence", SPEC), definition("Model", {"a": TEXT}, f"other.{GROUP}")]
    text = yaml.safe_dump_all([None, {"kind": "Namespace"}, *crds]).replace("'on':", "on:")
    (tmp_path / "crds.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    await cluster.install(*crds)
    served = [kind for group in BUILT_IN_GROUPS for kind in await cluster.client.discover(group, verbs=["list"])]
    resources = sorted({kind.resource for kind in served})
    from_file = load(await imported("-f", str(tmp_path / "crds.yaml")))
    from_cluster = load(await imported(f"--kubeconfig={cluster.kubeconfig}", "po", *resources, f"Model.v1.{GROUP}"))

    for number, cls in enumerate((from_file.Model, from_file.Sequence, from_cluster.Model)):
        obj = from_json(cls, {"metadata": {"name": f"n{number}"}, "spec": VALUES})
        assert (obj.spec.from_, obj.spec.pod_ips, obj.spec.size) == ("from", "podIPs", Quantity("1024Mi"))
        assert to_json(await cluster.client.create(obj))["spec"] == VALUES
    assert Kind.of(from_file.OtherModel).resource == f"models.other.{GROUP}"
    with pytest.raises(AttributeError):
        obj.spec.port = 81

    container = {"name": "a", "image": "b", "resources": {"limits": {"cpu": "500m"}}, "ports": [{"containerPort": 1}]}
    container["readinessProbe"] = {"httpGet": {"port": "http"}}
    spec = {"containers": [container], "volumes": [{"name": "tmp", "emptyDir": {}}], "hostPID": True}
    raw = await cluster.client.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
    pod = to_json(await cluster.client.get(from_cluster.Pod, "a"))
    assert (pod["spec"], pod["status"]) == (raw["spec"], raw["status"])
    classes = [each for each in vars(from_cluster).values() if hasattr(each, "__declaration__")]
    counts = [len(await cluster.client.list(each)) for each in classes if each.__name__ != "ComponentStatus"]
    assert len(classes) > 50 and sum(counts) > 100

    command = [sys.executable, "-m", "mypy", "--strict", from_file.__file__, from_cluster.__file__]
    checked = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=6), max_size=5, unique=True), st.text(max_size=300))
def test_any_names_and_descriptions_give_a_class_that_keeps_its_fields(names, description):
    names = [name for name in names if name.isprintable() and not {'"', "\\"} & set(name)]
    part = {"type": "object", "description": description, "properties": dict.fromkeys(names, TEXT)}
    schema = {"properties": {"spec": {"type": "object", "properties": dict.fromkeys([*names, "a\nb"], part)}}}
    module = {}
    exec(module_text([KindSchema(untyped("example.com/v1", "Thing", plural="things"), schema)]), module)
    spec = {name: dict.fromkeys(names, "text") for name in names}
    assert to_json(from_json(module["Thing"], {"metadata": {}, "spec": spec}))["spec"] == spec


def test_json_with_escapes_that_yaml_lacks_and_code_in_its_texts_gives_only_classes(tmp_path, capsys):
    code = '"""\nraise SystemExit\n"""\'); raise SystemExit #\\'
    spec = {"a": {**TEXT, "description": f"\U0001f680 {code}", "enum": [code]}, code: TEXT, "\ud800": TEXT}
    (tmp_path / "file").write_text(json.dumps(definition(f"A{code}", spec, code), indent="\t"))
    with suppress(SystemExit):
        main(["import", "-f", str(tmp_path / "file")])
    text, module = capsys.readouterr().out, {}
    assert "\U0001f680" in text
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(text)))
    exec(text, module)
    assert from_json(module["ARaiseSystemExitRaiseSystemExit"], {"metadata": {}, "spec": {"a": code}}).spec.a == code


@pytest.mark.parametrize(
    ("content", "arguments", "text"),
    [
        ("kind: Pod", [], "holds no CustomResourceDefinition"),
        ("a: [", [], "is not YAML or JSON"),
        ("kind: CustomResourceDefinition", [], "is incomplete"),
        (
            json.dumps(definition("A", {"a": {"type": "object", "properties": {"b": TEXT}, "required": True}})),
            [],
            "malformed",
        ),
        (json.dumps(definition("A", {"a": {"allOf": None}})), [], "malformed"),
        (
            json.dumps(definition("A", {"a": {"type": "array", "items": "@"}})).replace('"@"', "&a {items: *a}"),
            [],
            "not YAML",
        ),
        (json.dumps({"items": [definition("A", {})]}), ["--api-version=v2"], "has no version v2; choose from v1beta1"),
    ],
)
def test_a_file_that_will_not_do_gets_one_line(tmp_path, capsys, content, arguments, text):
    (tmp_path / "file").write_text(content)
    with pytest.raises(SystemExit, match="1"):
        main(["import", "-f", str(tmp_path / "file"), *arguments])
    (line,) = capsys.readouterr().err.splitlines()
    assert text in line


async def test_a_kind_that_is_not_served_is_named(cluster):
    result = await run_async("import", f"--kubeconfig={cluster.kubeconfig}", "pods.apps")
    assert (result.returncode, "serves no 'pods.apps'" in result.stderr) == (1, True)


async def test_it_waits_for_a_schema_that_is_published_a_moment_after_its_kind(cluster):
    relay = await cluster.relay()
    relay.fail(404, when=lambda request: request.path.startswith("/openapi/"), times=2)
    assert "class Lease(" in await imported(f"--kubeconfig={relay.kubeconfig}", "leases")
