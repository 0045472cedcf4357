"""Each comparison notices a break, and lets an addition pass."""

import itertools
import sys
from importlib.util import module_from_spec, spec_from_file_location

import click
import pytest

from tests.release import listings, python_api, surface
from tests.release.installation import metrics_in

HEAD = """
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol
from snapctl import Model, field
"""
PROPERTY = "class x:\n def __init__(self, a): ...\n @property\n def a(self): ..."
ATTRIBUTE = "class x:\n def __init__(self, a): self.a = a"
ABSTRACT = "class x(ABC):\n @abstractmethod\n def a(self): ..."
PROTOCOL = "class x(Protocol):\n def a(self): ..."
NESTED = "class _Spec(Model):\n {}: str\nclass x(Model):\n specs: list[_Spec] | None"


def check(released, today, complaint):
    found = listings.breaks(released, today)
    assert any(complaint in each for each in found) if complaint else not found, found


@pytest.fixture
def api_of(tmp_path, monkeypatch):
    numbers = itertools.count()

    def api_of(source):
        path = tmp_path / f"module{next(numbers)}.py"
        path.write_text(HEAD + source)
        spec = spec_from_file_location(f"sample.{path.stem}", path)
        monkeypatch.setitem(sys.modules, spec.name, module := module_from_spec(spec))
        spec.loader.exec_module(module)
        return python_api.describe({f"sample.{name}": getattr(module, name) for name in "xy" if hasattr(module, name)})

    return api_of


@pytest.mark.parametrize(
    ("released", "today", "complaint"),
    [
        ("x = 1", "y = 1", "sample.x is gone"),
        ("x = 1", "x = 2", "value was '1'"),
        ("class x: ...", "def x(): ...", "sort was 'class'"),
        ("def x(): ...", "async def x(): ...", "sort was 'function'"),
        ("def x(a, b): ...", "def x(b, a): ...", "parameter a has moved"),
        ("def x(a): ...", "def x(b): ...", "parameter a is gone"),
        ("def x(a): ...", "def x(*, a): ...", "a is now keyword only"),
        ("def x(a): ...", "def x(a, /): ...", "a is now positional only"),
        ("def x(a=1): ...", "def x(a=2): ...", "had the default 1, and has 2"),
        ("def x(a=1): ...", "def x(a): ...", "had the default 1, and has none"),
        ("def x(): ...", "def x(*, a): ...", "a is new and has no default"),
        ("def x(*a): ...", "def x(b=1, *a): ...", "parameter a has moved"),
        ("def x(**a): ...", "def x(): ...", "parameter a is gone"),
        ("class x(KeyError): ...", "class x(Exception): ...", "KeyError is gone from its bases"),
        ("class y: ...\nclass x(y): ...", "class y: ...\nclass x: ...", "sample.y is gone from its bases"),
        ("class x:\n def a(self): ...", "class x: ...", "sample.x.a is gone"),
        ("class x:\n @staticmethod\n def a(): ...", "class x:\n def a(self): ...", "on the class was True"),
        (PROPERTY, PROPERTY.replace(" @property\n", ""), "sort was 'attribute'"),
        (ATTRIBUTE, ATTRIBUTE.replace("self.a", "self._a"), "sample.x.a is gone"),
        (ATTRIBUTE, PROPERTY, "writable was True"),
        (ABSTRACT, f"{ABSTRACT}\n @abstractmethod\n def b(self): ...", "b is now required"),
        (PROTOCOL, f"{PROTOCOL}\n def b(self): ...", "b is now required"),
        ("class x(Model):\n a_b: str", "class x(Model):\n a_b: str = field(name='ab')", "json was 'aB'"),
        (NESTED.format("a"), NESTED.format("b"), "sample.x.specs.a is gone"),
        ("x = 1", "x = y = 1", None),
        ("def x(a: int, *, b, c): ...", "def x(a: float, b=0, d=1, *, c, e=2, **f): ...", None),
        ("def x(a, /): ...", "def x(b): ...", None),
        ("class x:\n def a(self): ...", "class _Base:\n def a(self): ...\nclass x(_Base):\n b = 1", None),
        (PROPERTY, ATTRIBUTE, None),
        (PROPERTY, "@dataclass(frozen=True)\nclass x:\n a: int", None),
        (ABSTRACT, f"{ABSTRACT}\n def b(self): ...", None),
        ("class x(Model):\n a: str", "class x(Model):\n b: list[str] = []\n a: str", None),
    ],
)
def test_python_api(api_of, released, today, complaint):
    check(api_of(released), api_of(today), complaint)


def command(*parameters):
    return surface.flags("c", click.Context(click.Command("c", params=list(parameters))))


def option(*names, **settings):
    return click.Option(names or ["--size", "-s"], **{"default": "a", **settings})


@pytest.mark.parametrize(
    ("released", "today", "complaint"),
    [
        ([option()], [], "c --size is gone"),
        ([option()], [option("--size")], "c -s is gone"),
        ([option()], [option(default="b")], "default was 'a'"),
        ([option(multiple=True, default=None)], [option(default=None)], "repeatable was True"),
        ([option(is_flag=True, default=False)], [option(default=False)], "switch was True"),
        ([option(type=click.Choice("ab"))], [option(type=click.Choice("a"))], "b is gone from its choices"),
        ([], [click.Option(["--to"], required=True)], "--to is now required"),
        ([], [click.Argument(["name"])], "argument 1 is now required"),
        ([click.Argument(["names"], nargs=-1)], [click.Argument(["names"], required=False)], "values was -1"),
        ([click.Argument(["name"])], [click.Argument(["other"], required=False), option()], None),
    ],
)
def test_flags(released, today, complaint):
    check(command(*released), command(*today), complaint)


@pytest.mark.parametrize(
    ("today", "complaint"),
    [
        ('# TYPE b_total counter\nb_total{name="n"} 1\n', "a_total is gone"),
        ('# TYPE a_total gauge\na_total{name="n"} 1\n', "type was 'counter'"),
        ('# TYPE a_total counter\na_total{title="n"} 1\n', "name is gone from its labels"),
        ('# TYPE a_total counter\na_total{name="m",more="o"} 2\n', None),
    ],
)
def test_metrics(today, complaint):
    check(metrics_in('# TYPE a_total counter\na_total{name="n"} 1\n'), metrics_in(today), complaint)


@pytest.mark.parametrize(("today", "complaint"), [({"a": {"c": 1}}, "a.b is gone"), ({"a": {"b": 2, "c": 1}}, None)])
def test_chart_values(today, complaint):
    check(surface.value_keys({"a": {"b": 1}}), surface.value_keys(today), complaint)


def definition(required=(), **types):
    schema = {"properties": {name: {"type": each} for name, each in types.items()}, "required": list(required)}
    versions = [{"name": "v1", "served": True, "schema": {"openAPIV3Schema": schema}}]
    spec = {"group": "g", "scope": "Cluster", "names": {"kind": "K", "plural": "ks"}, "versions": versions}
    return surface.crd_fields([{"spec": spec}])


@pytest.mark.parametrize(
    ("today", "complaint"),
    [
        (definition(b="string"), "K.a is gone"),
        (definition(a="integer"), "type was 'string'"),
        (definition(["a"], a="string"), "a is now required"),
        (definition(a="string", b="string"), None),
    ],
)
def test_crd_fields(today, complaint):
    check(definition(a="string"), today, complaint)


@pytest.mark.parametrize(
    ("section", "name", "change", "complaint"),
    [
        ("entry-points", "console_scripts kubectl-snapctl", None, "kubectl-snapctl is gone"),
        ("routes", "/readyz", {"status": 404}, "status was 200"),
        ("leases", "snapctl run", {"lease": "other"}, "lease was 'snapshot-controller-leader'"),
    ],
)
def test_entry_points_routes_and_leases(release, section, name, change, complaint):
    released = listings.read(release / f"{section}.json")
    today = {key: facts for key, facts in released.items() if key != name}
    check(released, today | ({name: released[name] | change} if change else {}), complaint)
