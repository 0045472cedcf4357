"""The listings that need no cluster. `python -m tests.release.surface EXAMPLES` prints them.

It is a program of its own because it imports a release's examples, whose names and metrics clash with today's.
"""

import contextlib
import io
import itertools
import json
import os
import sys
from importlib.metadata import distribution
from unittest import mock

import click
import yaml

import snapctl
from snapctl.cli.selection import select
from tests.release import python_api
from tests.support.processes import run
from tests.support.upstream import ROOT

CHART = ROOT / "charts" / "snapctl"
SECTIONS = ("api", "chart-values", "commands", "crd-fields", "entry-points", "leases")
_EXAMPLES = ("greeter", "replicator", "website")


def measure(examples):
    """Each listing, by its section."""
    result = run("-m", "tests.release.surface", examples, program="python", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def entry_points():
    return {f"{each.group} {each.name}": {} for each in distribution("kube-snapctl").entry_points}


def value_keys(values, prefix=""):
    found = {}
    for key, value in values.items():
        found |= {prefix + key: {}} | (value_keys(value, f"{prefix}{key}.") if isinstance(value, dict) else {})
    return found


def crd_fields(definitions):
    found = {}
    for spec in (each["spec"] for each in definitions):
        names = spec["names"]
        for version in (each for each in spec["versions"] if each["served"]):
            kind = f"{spec['group']}/{version['name']} {names['kind']}"
            found |= _schema_fields(kind, version["schema"]["openAPIV3Schema"])
            found[kind] |= {
                "scope": spec["scope"],
                "names": [names["plural"], *names.get("shortNames", ())],
                "subresources": sorted(version.get("subresources", ())),
            }
    return found


def _schema_fields(path, schema):
    found = {path: {"type": schema.get("type"), "required": schema.get("required", [])}}
    inner = {f".{name}": each for name, each in schema.get("properties", {}).items()}
    inner |= {"[]": schema.get("items"), ".*": schema.get("additionalProperties")}
    for step, each in inner.items():
        found |= _schema_fields(path + step, each) if isinstance(each, dict) else {}
    return found


def flags(name, context):
    """The listing of one click command."""
    found = {name: {"required": []}}
    places = itertools.count(1)
    for parameter in context.command.get_params(context):
        info = parameter.to_info_dict()
        facts = {"default": info["default"], "values": info["nargs"]}
        facts |= {"choices": list(info["type"]["choices"])} if "choices" in info["type"] else {}
        if isinstance(parameter, click.Argument):
            spellings = [f"argument {next(places)}"]
        else:
            spellings = [*parameter.opts, *parameter.secondary_opts]
            # In Go's syntax a boolean takes no value either, unless it is given with an equals sign.
            facts |= {"switch": info["is_flag"], "boolean": parameter.type.name == "boolean"}
            facts |= {"repeatable": True} if parameter.multiple else {}
        found |= {f"{name} {each}": facts for each in spellings}
        found[name]["required"] += spellings if parameter.required else []
    return found


def _snapctl(*arguments):
    """What the installed command prints."""
    (script,) = distribution("kube-snapctl").entry_points.select(group="console_scripts", name="snapctl")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            script.load()(arguments)
        except SystemExit as end:
            assert not end.code, arguments
    return output.getvalue()


def _commands(*words):
    """`--help` leads to each command wherever it is defined, and with the flags that plugins add."""
    with mock.patch.object(click.Context, "get_help", autospec=True, return_value="") as asked:
        _snapctl(*words, "--help")
    (context,) = asked.call_args.args
    found = flags(" ".join(["snapctl", *words]), context)
    if isinstance(context.command, click.Group):
        for name in context.command.list_commands(context):
            found |= _commands(*words, name)
    return found


def _leases(plugins):
    """An old and a new replica that named their Leases differently would both lead during an upgrade."""
    defaults = {flag.name.replace("-", "_"): flag.default for each in plugins.values() for flag in each.flags}
    flipped = {name: not value if isinstance(value, bool) else value for name, value in defaults.items()}
    subsets = (each for size in range(len(plugins)) for each in itertools.combinations(sorted(plugins), size + 1))
    selections = [(None, ()), *((",".join(each), ()) for each in subsets)]
    selections += [(None, (f"{name}:controller",)) for name in _EXAMPLES]
    selections += [(None, _EXAMPLES), ("schedule", ("greeter",)), ("snapshot", ("greeter",))]
    found = {}
    for controllers, targets in selections:
        chosen = {"controllers": controllers, "targets": targets}
        words = ["snapctl run", *targets, *([f"--controllers={controllers}"] if controllers else [])]
        facts = found[" ".join(words)] = {"lease": select(defaults | chosen).lease}
        if "," not in (controllers or ""):  # a switch can only change the controllers of its own plugin
            facts["lease with every switch flipped"] = select(flipped | chosen).lease
    return found


def _listings():
    plugins = snapctl.installed_plugins()
    crds = _snapctl("crds", f"--controllers={','.join(plugins)}", "--enable-rules")
    defaults = {"the default controllers": {"names": sorted(name for name, each in plugins.items() if each.default)}}
    return {
        "api": python_api.listing(),
        "chart-values": value_keys(yaml.safe_load((CHART / "values.yaml").read_text())),
        "commands": _commands() | defaults,
        "crd-fields": crd_fields(filter(None, yaml.safe_load_all(crds))),
        "entry-points": entry_points(),
        "leases": _leases(plugins),
    }


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    print(json.dumps(_listings()))
