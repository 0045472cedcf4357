"""Sees to it that, at every moment, a claim that is being replaced has its last good data somewhere.

Data goes only when the driver deletes a volume. So the driver's process looks around right before it does.
"""

import hashlib
from pathlib import Path

from snapctl_controllers.drivers.local.driver import LocalDriver


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _digest(files):
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()


def _holds(volume, digest):
    try:
        return _digest(files_in(volume)) == digest
    except FileNotFoundError:  # it is being deleted
        return False


class LastGoodData:
    """The test and the driver's process share a folder."""

    def __init__(self, folder):
        self._guarded, self._findings = Path(folder, "guarded"), Path(folder, "findings")
        self._volumes = Path(folder, "node/snapctl/volumes")

    def guard(self, volume, until_restored):
        """The volume may go only once another one holds these files."""
        self._guarded.mkdir(exist_ok=True)
        (self._guarded / volume.name).write_text(_digest(until_restored))

    def release(self, volume=None):
        """The user lets go of this volume, or of all."""
        for path in self._guarded.glob(volume.name if volume else "*"):
            path.unlink()

    @property
    def problems(self):
        return self._findings.read_text().splitlines() if self._findings.exists() else []

    def install(self):
        delete = LocalDriver.delete_volume

        async def look_and_delete(driver, name):
            if (self._volumes / name).exists() and (self._guarded / name).exists():
                digest = (self._guarded / name).read_text()
                if not any(_holds(volume, digest) for volume in self._volumes.iterdir()):
                    with self._findings.open("a") as findings:
                        print(f"volume {name} was deleted before any other held the restored data", file=findings)
            await delete(driver, name)

        LocalDriver.delete_volume = look_and_delete
