"""What the controller tells a mover, and what it hears back.

After an upgrade, the controller may read a pod of the release before. So a field is only ever added, with a default.
"""

from collections.abc import Mapping

import msgspec

# Relative to the container's working directory.
ORDER = "order/order.json"
VOLUME = "data/volume"
"""restic stores the folder `volume` itself, so that the root's owner, mode and attributes come back too."""
STORE = "store"
SCRATCH = "scratch"
REPORT = "report"

PROGRESS = "progress "
"""Starts each line of the log that holds a `Progress`."""


class Order(msgspec.Struct, frozen=True):
    """One operation, with the keys that it needs. It reaches the pod in a Secret."""

    operation: str
    repository: str
    """As restic names it, or "" for the folder `STORE`."""
    password: bytes
    environment: Mapping[str, str]
    secrets: Mapping[str, str]
    """More variables, whose values are never shown."""
    files: Mapping[str, str]
    """Variables that name a file, each with that file's text."""
    tag: str
    snapshot: str
    percent: int
    skip_unchanged_files: bool
    is_retry: bool
    stall_seconds: float


class Progress(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far restic has come. `mark` rises whenever it moves on, also in steps that count no bytes."""

    mark: int = 0
    done: int = 0
    total: int = 0
    note: str = ""


class Report(msgspec.Struct, frozen=True, omit_defaults=True):
    """The result, in the container's termination message."""

    succeeded: bool
    message: str = ""
    permanent: bool = False
    """True if another attempt would fail in the same way."""
    damaged: bool = False
    snapshot: str = ""
    total: int = 0
    uploaded: int = 0
