"""What `.ci/run` relies on to test with the lowest version of each dependency."""

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.support.lowest_versions import PROJECT, check_installed, lower_bounds


def test_each_dependency_is_pinned():
    names = {Requirement(each).name for each in PROJECT["dependencies"]}
    assert names | {"obstore", "pytest"} <= lower_bounds(PROJECT).keys()


def test_a_dependency_without_a_lower_bound_is_refused():
    with pytest.raises(SystemExit, match="rich has no lower bound"):
        lower_bounds({"dependencies": ["click>=8"], "optional-dependencies": {"new": ["rich<15"]}})


def test_a_newer_installed_version_fails_the_check():
    check_installed({"pytest": Version(pytest.__version__)})
    with pytest.raises(SystemExit, match=r"pytest is \S+, not 1\.0"):
        check_installed({"pytest": Version("1.0")})
