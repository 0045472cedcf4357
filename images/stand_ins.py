"""Stand-ins for the Dockerfile's base images, for a machine that reaches Debian's packages but no image registry."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from images import BuildError, debian
from images.buildah import Buildah
from snapctl.testing import find_program

LABEL = "io.snapctl.stand-in-for"
"""On each stand-in, and so on an image that is built on one."""

_PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
# What mmdebstrap copies from the machine, and the mark that keeps pip from installing as it does in Python's image.
_REMOVED = ("etc/hostname", "etc/resolv.conf", "usr/lib/python3.13/EXTERNALLY-MANAGED")


def make(name: str, buildah: Buildah) -> None:
    """Put a stand-in into the store, under the name of the real image."""
    if name not in _RECIPES:
        raise BuildError(f"there is no stand-in for {name}; add one to images/stand_ins.py")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        steps = _RECIPES[name](folder)
        (folder / "Dockerfile").write_text("\n".join(["FROM scratch", f"LABEL {LABEL}={name}", *steps, ""]))
        buildah.build(folder, name)


def _python(folder: Path) -> list[str]:
    """A minimal Debian 13, whose own Python is 3.13."""
    tools = debian.unpacked("mmdebstrap", "debian-archive-keyring")
    command = [
        *("unshare", "--mount"),  # its mounts stay out of the machine's sight
        *("env", f"PATH={tools}/usr/bin:{_PATH}", "mmdebstrap"),
        "--variant=minbase",
        "--include=ca-certificates,python-is-python3,python3-pip,python3-venv",
        f"--keyring={tools}/usr/share/keyrings/debian-archive-keyring.gpg",
        '--aptopt=Acquire::Retries "3"',
        *(f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "locale", "man")),
        *(f'--customize-hook=rm -f "$1/{each}"' for each in _REMOVED),
        "trixie",
        str(folder / "debian.tar"),
    ]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise BuildError(f"mmdebstrap cannot make a Debian system: {result.stderr[-2000:]}")
    return ["ADD debian.tar /", f"ENV PATH={_PATH}", 'CMD ["python3"]']


def _restic(folder: Path) -> list[str]:
    """conda-forge's build of the same release, which is one static program too."""
    with mock.patch.dict(os.environ, PATH=""):  # not an older one of this machine's
        shutil.copy(find_program("restic", "restic==0.18.1"), folder)
    return ["COPY restic /usr/bin/restic"]


_RECIPES: dict[str, Callable[[Path], list[str]]] = {"python:3.13-slim": _python, "restic/restic:0.18.1": _restic}
