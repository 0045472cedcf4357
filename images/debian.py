"""Programs from Debian's packages, unpacked into the cache so that nothing is installed on the machine."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from images import CACHE, BuildError


def unpacked(*packages: str) -> Path:
    """Return a folder with the files of these packages, without their dependencies. Fetch them the first time."""
    target = CACHE / "debian" / "+".join(packages)
    if target.exists():
        return target
    if not shutil.which("apt-get"):
        raise BuildError(f"{', '.join(packages)} can only be fetched on Debian; elsewhere, use `docker build`")
    print(f"Fetching {', '.join(packages)} from Debian into {target.parent} (only this once)", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        folder = Path(scratch)
        (folder / "lists" / "partial").mkdir(parents=True)
        options = [f"Dir::State::lists={folder}/lists", f"Dir::Cache={folder}", "Acquire::Retries=3"]
        apt = ["apt-get", "-qq", *(f"--option={each}" for each in options)]
        # An update fails if any source does, even one that has none of these packages.
        subprocess.run([*apt, "update"], capture_output=True, check=False)
        download = subprocess.run([*apt, "download", *packages], cwd=folder, capture_output=True, text=True)
        if download.returncode:
            raise BuildError(f"cannot fetch {', '.join(packages)}: {download.stderr.strip()}; check apt's sources")
        for archive in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, folder / "files"], check=True)
        (folder / "files").rename(target)
    return target
