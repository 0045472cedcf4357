"""Keeping a restore's objects on disk, so that they can be read in any order without filling memory."""

import os
from typing import BinaryIO

import msgspec

from snapctl_controllers.common.kinds import Manifest


class Spool:
    """Stores objects in a temporary file, one on each line."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def add(self, obj: Manifest) -> int:
        """Store the object, and return its position."""
        position = self._file.seek(0, os.SEEK_END)
        self._file.write(msgspec.json.encode(obj) + b"\n")
        return position

    def read(self, position: int) -> Manifest:
        self._file.seek(position)
        return msgspec.json.decode(self._file.readline(), type=Manifest)
