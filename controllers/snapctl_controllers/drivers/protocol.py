"""The interface that a storage driver implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from snapctl import Flag, SnapctlError
from snapctl_controllers.api.storage import Volume

FLAWED = "SnapshotFlawed"
"""The reason of the event that carries a `Snapshot.warning`."""


class DriverError(SnapctlError):
    """Raised by a driver when a call failed and certainly created nothing.

    After any other exception, a snapshot may exist. Both are retried.
    """


class DamagedSnapshotError(DriverError):
    """Raised by `create_volume` when the snapshot's data is damaged or gone, with a message that names the damage.

    The snapshot then stops being ready, until `describe_snapshot` says that it is.
    """


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A driver's description of a snapshot in storage. `size` is the bytes that a restore needs, or 0 if unknown.

    `warning` tells of a flaw in a snapshot that is usable all the same. It becomes a Warning event. `folder` is a path
    on the driver's node that holds the snapshot's files, if there is one. Backups then need no clone.
    """

    handle: str
    created_ns: int
    ready: bool
    size: int = 0
    warning: str = ""
    folder: str = ""


class Driver(ABC):
    """The base class of a storage driver, which creates and deletes snapshots and volumes.

    Every call must be idempotent: it may be repeated, also after a crash. If `needs_secrets` is set, `secrets` is the
    data of the Secret that the snapshot's class names.

        class NasDriver(Driver):
            name = "nas.example.com"

            @staticmethod
            def volume_handle(volume):
                return volume.spec.nfs["path"] if volume.spec.nfs else None

            async def create_snapshot(self, name, volume_handle, parameters, secrets):
                made = await nas.snapshot(volume_handle, name, exist_ok=True)
                return Snapshot(handle=made.id, created_ns=made.time_ns, ready=True)

            ...  # the other abstract methods

        plugin = DriverPlugin(NasDriver)
    """

    name: ClassVar[str]
    """The `driver` of its snapshot classes, and the `provisioner` of its StorageClasses."""
    flags: ClassVar[Sequence[Flag]] = ()
    """The flags that it adds to `snapctl run`. Their values are passed to the constructor."""
    node_local: ClassVar[bool] = False
    """Whether it runs on each node, without leader election, and serves only that node's storage."""
    needs_secrets: ClassVar[bool] = False
    """Whether its snapshot calls get the data of the Secret that the snapshot's class names."""

    def __init__(self, flags: Mapping[str, Any], node: str) -> None:
        self.node = node

    @staticmethod
    @abstractmethod
    def volume_handle(volume: Volume) -> str | None:
        """The driver's own name for a volume that has no CSI driver, or None if it cannot snapshot that volume."""

    def is_here(self, snapshot_handle: str) -> bool:
        """Whether the snapshot is stored on this node. Only a node-local driver needs to override it."""
        return True

    async def open(self) -> None:  # noqa: B027
        """Prepare the driver for use. It is called before any other async method."""

    async def close(self) -> None:  # noqa: B027
        """Release what `open` acquired. It is called when the driver's controllers have stopped."""

    @abstractmethod
    async def create_snapshot(
        self, name: str, volume_handle: str, parameters: Mapping[str, str], secrets: Mapping[str, bytes]
    ) -> Snapshot:
        """Take a snapshot of the volume under `name`. It need not be ready yet."""

    @abstractmethod
    async def find_snapshot(self, name: str, secrets: Mapping[str, bytes]) -> Snapshot | None:
        """Return the snapshot that was created under `name`, or None. It recovers a handle that a crash lost."""

    @abstractmethod
    async def describe_snapshot(self, handle: str, secrets: Mapping[str, bytes]) -> Snapshot:
        """Return the snapshot's current state, or raise if there is none. It is polled until the snapshot is ready."""

    @abstractmethod
    async def delete_snapshot(self, handle: str, secrets: Mapping[str, bytes]) -> None:
        """Delete a snapshot. It must succeed if the snapshot is gone already."""

    @abstractmethod
    async def create_volume(
        self, name: str, size: int, parameters: Mapping[str, str], snapshot_handle: str | None
    ) -> Mapping[str, Any]:
        """Create a volume, empty or from a snapshot, and return its source fields for a PersistentVolume's spec."""

    @abstractmethod
    async def delete_volume(self, name: str) -> None:
        """Delete a volume. It must succeed if the volume is gone already."""
