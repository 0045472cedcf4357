"""Storage drivers that run in the controller's process, for volumes that have no CSI sidecar."""

from snapctl_controllers.api.storage import (
    ClaimReference,
    CsiSource,
    NodeAffinity,
    NodeRequirement,
    NodeTerm,
    NodeTerms,
    Phase,
    Volume,
    VolumeSpec,
)
from snapctl_controllers.drivers.plugin import DriverPlugin, installed_drivers
from snapctl_controllers.drivers.protocol import DamagedSnapshotError, Driver, DriverError, Snapshot

__all__ = [
    "ClaimReference",
    "CsiSource",
    "DamagedSnapshotError",
    "Driver",
    "DriverError",
    "DriverPlugin",
    "NodeAffinity",
    "NodeRequirement",
    "NodeTerm",
    "NodeTerms",
    "Phase",
    "Snapshot",
    "Volume",
    "VolumeSpec",
    "installed_drivers",
]
