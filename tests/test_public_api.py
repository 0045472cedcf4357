import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import snapctl
from tests.docs.public_api import MODULES, exports, listing

ROOT = Path(__file__).parents[1]
LIBRARY = ("snapctl", "informers", "workqueue")


def sources(*folders):
    return sorted(path for folder in folders for path in (ROOT / folder).rglob("*.py"))


def test_the_api_is_the_committed_listing():
    committed = ROOT / "docs" / "public-api.txt"
    if os.environ.get("UPDATE") == "1":
        committed.write_text(listing())
    assert listing() == committed.read_text(), "if the change is meant, run UPDATE=1 pytest tests/test_public_api.py"


def test_each_lazy_name_is_the_object_that_a_type_checker_sees():
    checked = next(node for node in ast.parse(inspect.getsource(snapctl)).body if isinstance(node, ast.If))
    assert sorted(alias.name for node in checked.body for alias in node.names) == sorted(snapctl.__all__)
    # In a new process, where no name has been loaded yet.
    script = [
        "import snapctl",
        "lazy = {name: getattr(snapctl, name) for name in snapctl.__all__}",
        *map(ast.unparse, checked.body),
        "print([name for name in lazy if lazy[name] is not globals()[name]])",
    ]
    assert subprocess.check_output([sys.executable, "-c", "\n".join(script)], text=True, cwd=ROOT) == "[]\n"


def defined_in(tree):
    """The functions, class variables and attributes of `self` that some code defines."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name
            case ast.Assign([ast.Subscript(slice=ast.Constant(str(name)))]):
                yield name


@pytest.fixture(scope="module")
def hidden():
    """The library's underscore names, without those that are Python's own."""
    names = {name for path in sources(*LIBRARY) for name in defined_in(ast.parse(path.read_text()))}
    pythons = {"_", *dir(object), "__aenter__", "__aexit__", "__enter__", "__exit__"}
    return {name for name in names if name.startswith("_")} - pythons


def is_public(dotted):
    """Whether a dotted name is outside the library, or leads through a name that one of its modules exports."""
    if dotted.partition(".")[0] not in LIBRARY or dotted in MODULES:
        return True
    return any(f"{dotted}.".startswith(f"{module}.{name}.") for module in MODULES for name in exports(module))


def private_uses(source, hidden):
    tree = ast.parse(source)
    nodes, own = list(ast.walk(tree)), set(defined_in(tree))
    imports = [alias for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules = {alias.asname or alias.name.partition(".")[0]: alias for alias in imports}
    found = [alias.name for alias in imports if not is_public(alias.name)]
    for node in nodes:
        match node:
            case ast.ImportFrom(module, names, 0):
                found += [name for alias in names if not is_public(name := f"{module}.{alias.name}")]
            case ast.Attribute(ast.Name("self" | "cls"), name) if name in own:
                pass
            case ast.Attribute(_, name) | ast.Call(args=[_, ast.Constant(str(name)), *_]) if name in hidden:
                found.append(name)
            case ast.Attribute():
                first, _, rest = ast.unparse(node).partition(".")
                if first in modules and rest.replace(".", "_").isidentifier():
                    dotted = f"{modules[first].name if modules[first].asname else first}.{rest}"
                    found += [] if is_public(dotted) else [dotted]
    return found


@pytest.mark.parametrize("folder", ["controllers", "examples"])
def test_controllers_use_only_public_names(folder, hidden):
    uses = {str(path.relative_to(ROOT)): private_uses(path.read_text(), hidden) for path in sources(folder)}
    assert uses
    assert {path: names for path, names in uses.items() if names} == {}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from snapctl import Context; from snapctl.testing import Cluster; from snapctl import testing", []),
        ("import snapctl as s; s.Kind.of(x).name", []),
        ("class Mine:\n def __init__(self, client): self._client = client", []),
        ("from snapctl.runtime.context import Context", ["snapctl.runtime.context.Context"]),
        ("from workqueue import queue", ["workqueue.queue"]),
        ("import informers.store", ["informers.store"]),
        ("import snapctl as s; s.runtime", ["snapctl.runtime"]),
        ("ctx._services", ["_services"]),
        ("getattr(ctx, '_services')", ["_services"]),
        ("Kind.__declaration__", ["__declaration__"]),
        ("class Mine(Manager):\n def peek(self): return self._supervisor", ["_supervisor"]),
    ],
)
def test_a_private_use_is_noticed(source, expected, hidden):
    assert private_uses(source, hidden) == expected


def unexported_types(modules):
    """Our classes that a public signature or field names, and that none of `modules` exports."""
    exported = {name for module in modules for name in exports(module)}
    trees = [ast.parse(path.read_text()) for path in sources(*LIBRARY, "controllers")]
    ours = {node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)}
    lines = (line.partition("#")[0] for line in listing().splitlines() if not line.lstrip().startswith("kind: "))
    named = {word for line in lines for word in re.findall(r"\w+", re.sub(r"'[^']*'", "", line))}
    return sorted((named & ours) - exported)


def test_every_type_that_a_public_signature_names_can_be_imported():
    assert unexported_types(MODULES) == []
    assert "Key" in unexported_types(["workqueue"])
