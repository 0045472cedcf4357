"""`local-driver`: a driver that keeps volumes and snapshots as directories on a node."""

from snapctl_controllers.drivers import DriverPlugin
from snapctl_controllers.drivers.local.driver import LocalDriver

plugin = DriverPlugin(LocalDriver)
