import subprocess
import sys
from pathlib import Path

import snapctl_controllers
from snapctl_controllers import locations
from snapctl_controllers.archive import locations as moved

BUILD_ALL_WITHOUT_OBSTORE = """
import sys
sys.modules["obstore"] = None
from snapctl import installed_plugins
print(*sorted(name for name, plugin in installed_plugins().items() if plugin.controllers()))
"""


def test_every_plugin_builds_without_the_optional_dependency():
    built = subprocess.check_output([sys.executable, "-c", BUILD_ALL_WITHOUT_OBSTORE], text=True).split()
    assert built == [
        "backup",
        "class-sync",
        "content",
        "group",
        "local-driver",
        "pvc-watcher",
        "rollback",
        "schedule",
        "snapshot",
    ]


def test_no_message_advises_to_install_our_distribution_by_name():
    """Anyone could take that name on PyPI."""
    sources = list(Path(snapctl_controllers.__file__).parent.rglob("*.py"))
    assert sources and [path for path in sources if "kube-snapctl" in path.read_text()] == []


def test_locations_are_importable_by_their_public_path():
    assert set(locations.__all__) >= set(moved.__all__)
    assert all(getattr(locations, name) is getattr(moved, name) for name in moved.__all__)
