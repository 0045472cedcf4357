"""`LocalDriver`, which adapts the blocking `LocalStore` to the `Driver` interface."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from snapctl import Flag
from snapctl_controllers.drivers import DamagedSnapshotError, Driver, DriverError, Snapshot, Volume
from snapctl_controllers.drivers.local.errors import DamageError, StoreError
from snapctl_controllers.drivers.local.manifest import StoredSnapshot
from snapctl_controllers.drivers.local.store import LocalStore

T = TypeVar("T")

# A damaged snapshot is read again, in case it was repaired, only after this many times as long as the reading took.
_REST_FACTOR = 10


class LocalDriver(Driver):
    """A node-local driver that snapshots a directory by copying it. A snapshot's handle is `<node>/<name>`."""

    name = "local.snapctl.io"
    flags = (Flag("local-root", "/var/lib/snapctl", "The folder whose volumes local-driver serves."),)
    node_local = True

    def __init__(self, flags: Mapping[str, Any], node: str) -> None:
        super().__init__(flags, node)
        self._store = LocalStore(Path(flags["local-root"]).expanduser())
        self._damaged: dict[str, tuple[float, str]] = {}  # by handle: when to read it again, and the damage

    @staticmethod
    def volume_handle(volume: Volume) -> str | None:
        source = volume.spec.local or volume.spec.host_path
        return source.get("path") if source and volume.spec.volume_mode != "Block" else None

    def is_here(self, snapshot_handle: str) -> bool:
        # Every node accepts a handle that names no node, so that its content gets an error rather than silence.
        return snapshot_handle.rpartition("/")[0] in (self.node, "")

    async def open(self) -> None:
        await _in_thread(lambda _: self._store.open())

    async def close(self) -> None:
        self._store.close()

    async def create_snapshot(
        self, name: str, volume_handle: str, parameters: Mapping[str, str], secrets: Mapping[str, bytes]
    ) -> Snapshot:
        return self._to_snapshot(await _in_thread(lambda stop: self._store.create_snapshot(name, volume_handle, stop)))

    async def find_snapshot(self, name: str, secrets: Mapping[str, bytes]) -> Snapshot | None:
        found = await _in_thread(lambda _: self._store.find_snapshot(name))
        return self._to_snapshot(found) if found else None

    async def describe_snapshot(self, handle: str, secrets: Mapping[str, bytes]) -> Snapshot:
        """Describe a snapshot that is being adopted, or was found damaged. It is ready only if its data is whole."""
        started = time.monotonic()
        read_again_at, damage = self._damaged.get(handle, (started, ""))
        if started < read_again_at:
            raise DamagedSnapshotError(damage)
        try:
            found = await _in_thread(lambda stop: self._store.verify_snapshot(self._name_in(handle), stop))
        except DamagedSnapshotError as error:
            self._damaged[handle] = started + _REST_FACTOR * (time.monotonic() - started), str(error)
            raise
        self._damaged.pop(handle, None)
        if found is None:
            raise DriverError(f"node {self.node} has no snapshot {handle!r}; check the content's snapshotHandle")
        return self._to_snapshot(found)

    async def delete_snapshot(self, handle: str, secrets: Mapping[str, bytes]) -> None:
        await _in_thread(lambda stop: self._store.delete_snapshot(self._name_in(handle), stop))
        self._damaged.pop(handle, None)

    async def create_volume(
        self, name: str, size: int, parameters: Mapping[str, str], snapshot_handle: str | None
    ) -> Mapping[str, Any]:
        snapshot = snapshot_handle and self._name_in(snapshot_handle)
        path = await _in_thread(lambda stop: self._store.create_volume(name, snapshot, stop))
        return {"local": {"path": str(path)}}

    async def delete_volume(self, name: str) -> None:
        await _in_thread(lambda stop: self._store.delete_volume(name, stop))

    def _name_in(self, handle: str) -> str:
        """The snapshot's name within a handle. Raises `DriverError` if the handle is not of this node."""
        node, _, name = handle.rpartition("/")
        if node != self.node or not name:
            raise DriverError(f"{handle!r} is not a handle of {self.name}; write it as NODE/NAME")
        return name

    def _to_snapshot(self, stored: StoredSnapshot) -> Snapshot:
        return Snapshot(
            handle=f"{self.node}/{stored.name}",
            created_ns=stored.created_ns,
            ready=True,
            size=stored.size_bytes,
            warning=stored.warning,
            folder=str(self._store.snapshot_path(stored.name)),
        )


async def _in_thread(call: Callable[[threading.Event], T]) -> T:
    """Run blocking work in a thread of its own, which is told to give up if the pass is cancelled.

    The loop's shared pool has as few as five threads. Long copies would fill it, and hold up all else, even DNS.
    """
    stop, thread = threading.Event(), ThreadPoolExecutor(1, "local-driver")
    try:
        return await asyncio.wrap_future(thread.submit(contextvars.copy_context().run, call, stop))
    except DamageError as error:
        raise DamagedSnapshotError(str(error)) from error
    except StoreError as error:
        raise DriverError(str(error)) from error
    finally:
        stop.set()
        thread.shutdown(wait=False)
