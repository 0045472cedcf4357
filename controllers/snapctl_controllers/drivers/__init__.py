"""Storage drivers that run in the controller's process, for volumes that have no CSI sidecar."""

from snapctl_controllers.api.storage import Volume
from snapctl_controllers.drivers.plugin import DriverPlugin, installed_drivers
from snapctl_controllers.drivers.protocol import Driver, DriverError, Snapshot

__all__ = ["Driver", "DriverError", "DriverPlugin", "Snapshot", "Volume", "installed_drivers"]
