import ast
from pathlib import Path

import pytest

import snapctl_controllers

PACKAGE = Path(snapctl_controllers.__file__).parent


def stored_names(source):
    """The lines that spell out a key of ours, or declare a versioned record."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Constant(str(text)) if "snapctl.io/" in text:
                yield node.lineno
            case ast.AnnAssign(ast.Name("version"), ast.Subscript(ast.Name("Literal"))):
                yield node.lineno


def test_keys_and_versioned_records_are_defined_only_in_api():
    sources = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE / "api"]
    assert sources
    assert [f"{path}:{line}" for path in sources for line in stored_names(path.read_text())] == []


def test_each_key_is_defined_once():
    nodes = [node for path in (PACKAGE / "api").glob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    keys = [text for text in texts if text.startswith("snapctl.io/")]
    assert keys and len(keys) == len(set(keys))


@pytest.mark.parametrize(
    "source", ['KEY = "snapctl.io/new"', 'key = f"snapctl.io/{name}"', "class Record:\n version: Literal[1]"]
)
def test_a_stray_definition_is_noticed(source):
    assert list(stored_names(source))
