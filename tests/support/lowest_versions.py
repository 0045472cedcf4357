"""Prints pip constraints that pin each dependency to its lower bound in pyproject.toml.

With --check, it fails unless those are the versions that this interpreter has.
"""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
_OUR_OWN_EXTRAS = ("dev", "bench")


def lower_bounds(project):
    """The lowest allowed version of all that a user can install, by name."""
    extras = [
        each
        for name, extra in project["optional-dependencies"].items()
        if name not in _OUR_OWN_EXTRAS
        for each in extra
    ]
    bounds = {}
    for requirement in map(Requirement, [*project["dependencies"], *extras]):
        found = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        if not found:
            raise SystemExit(f"{requirement.name} has no lower bound; give it one with >= in pyproject.toml")
        bounds[requirement.name] = max(map(Version, found))
    return bounds


def check_installed(bounds):
    if wrong := [
        f"{name} is {version(name)}, not {bound}" for name, bound in bounds.items() if Version(version(name)) != bound
    ]:
        raise SystemExit(f"not at the lower bound: {'; '.join(wrong)}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        check_installed(lower_bounds(PROJECT))
    else:
        print(*(f"{name}=={bound}" for name, bound in lower_bounds(PROJECT).items()), sep="\n")
