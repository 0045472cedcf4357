"""What a storage driver implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from snapctl import Flag, SnapctlError
from snapctl_controllers.api.storage import Volume


class DriverError(SnapctlError):
    """A call failed and surely made nothing. After any other exception a snapshot may exist. Both are retried."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A snapshot in storage. `size` is the bytes that a restore needs, or 0 if that is not known."""

    handle: str
    created_ns: int
    ready: bool
    size: int = 0


class Driver(ABC):
    """Every call may be repeated, also after a crash, and must then do nothing twice.

    `secrets` is the data of the Secret that the snapshot's class names, if `needs_secrets` is set.
    """

    name: ClassVar[str]
    """The `driver` of its snapshot classes, and the `provisioner` of its StorageClasses."""
    flags: ClassVar[Sequence[Flag]] = ()
    node_local: ClassVar[bool] = False
    """Whether it runs on each node, outside the election, and serves only that node's storage."""
    needs_secrets: ClassVar[bool] = False

    def __init__(self, flags: Mapping[str, Any], node: str) -> None:
        self.node = node

    @staticmethod
    @abstractmethod
    def volume_handle(volume: Volume) -> str | None:
        """Its name for a volume that has no CSI driver, or None if it cannot snapshot that kind."""

    def is_here(self, snapshot_handle: str) -> bool:
        """For a node-local driver: whether the snapshot is on this node."""
        return True

    async def open(self) -> None:  # noqa: B027
        """Called before any other call."""

    async def close(self) -> None:  # noqa: B027
        """Called after the last."""

    @abstractmethod
    async def create_snapshot(
        self, name: str, volume_handle: str, parameters: Mapping[str, str], secrets: Mapping[str, bytes]
    ) -> Snapshot:
        """Cut a snapshot. It need not be ready yet."""

    @abstractmethod
    async def find_snapshot(self, name: str, secrets: Mapping[str, bytes]) -> Snapshot | None:
        """The snapshot made under `name`, whose handle a crash may have lost."""

    @abstractmethod
    async def describe_snapshot(self, handle: str, secrets: Mapping[str, bytes]) -> Snapshot:
        """Polled until the snapshot is ready. Raises if there is none."""

    @abstractmethod
    async def delete_snapshot(self, handle: str, secrets: Mapping[str, bytes]) -> None:
        """That it is gone already is no error."""

    @abstractmethod
    async def create_volume(
        self, name: str, size: int, parameters: Mapping[str, str], snapshot_handle: str | None
    ) -> Mapping[str, Any]:
        """Make a volume, empty or from a snapshot. Returns its source for a PersistentVolume's spec."""

    @abstractmethod
    async def delete_volume(self, name: str) -> None:
        """That it is gone already is no error."""
